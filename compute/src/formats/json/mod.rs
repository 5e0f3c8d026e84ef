//! JSON Lines: one object on each line, and one column for each key. A nested object or array is read as JSON text,
//! unless a job recorded its type.

mod keys;
mod nested;
mod non_finite;
mod read;
mod write;

pub(super) use keys::{Keys, Value};
pub(super) use nested::parse_nested;
pub(super) use non_finite::quote_non_finite;
pub(super) use read::Objects;
pub(super) use write::JsonEncoder;
