//! Where a table's files come from.

pub(crate) mod directory;
pub(crate) mod splits;
