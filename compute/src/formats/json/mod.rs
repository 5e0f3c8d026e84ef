//! JSON Lines: one object on each line, and one column for each key. A nested object or array is read as JSON text.

mod keys;
mod read;
mod write;

pub(super) use keys::{Keys, Value};
pub(super) use read::Objects;
pub(super) use write::JsonEncoder;
