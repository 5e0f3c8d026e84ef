//! Sources that name no format.

pub(crate) use super::sources::find_tables;
