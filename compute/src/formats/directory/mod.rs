//! The columns of a table of many files.
//!
//! `record` holds what a job recorded about the files that it wrote. `columns` and `types` merge the files' schemas into
//! one, and `nested` and `conform` convert each file's values to it.

pub(super) mod columns;
pub(super) mod conform;
pub(super) mod nested;
pub(crate) mod record;
pub(super) mod types;
