//! Formats values as text. Output formats, SQL functions, commands and messages share it, so that they all print alike.

pub(crate) mod json;
pub(crate) mod writable;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::error::Result;

/// Formats values of any type as text output does.
pub(crate) fn printed(values: &ArrayRef) -> Result<StringViewArray> {
    if !values.data_type().is_nested() && *values.data_type() != DataType::Binary {
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        return Ok(cast_with_options(values, &DataType::Utf8View, &strictly)?.as_string_view().clone());
    }
    let formatter = ArrayFormatter::try_new(values, &FormatOptions::new())?;
    let print = |row| Ok(values.is_valid(row).then(|| formatter.value(row).try_to_string()).transpose()?);
    (0..values.len()).map(print).collect()
}

/// Quotes a value for an error message, truncated and with its control characters escaped.
pub(crate) fn shown(value: &str) -> String {
    const SHOWN_CHARS: usize = 60;
    match value.char_indices().nth(SHOWN_CHARS) {
        Some((cut, _)) => format!("{:?}...", &value[..cut]),
        None => format!("{value:?}"),
    }
}
