//! A directory of files as one table.
//!
//! `listing` finds its files, and `transactions` those that only a log can vouch for. `record` holds what a job noted of
//! the ones that it wrote. `columns` and `types` give all files one schema, and `nested` and `conform` bring each file's
//! values to it.

pub(super) mod columns;
pub(super) mod conform;
pub(crate) mod listing;
pub(super) mod nested;
pub(crate) mod record;
mod transactions;
pub(super) mod types;
