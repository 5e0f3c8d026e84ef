//! Parses lists, structs and maps from JSON text.

use datafusion::arrow::array::{Array, ArrayRef, StringViewArray, new_empty_array};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::json::ReaderBuilder;

use crate::error::{Result, fatal};
use crate::formats::column::Column;
use crate::type_names::type_name;

/// Parses the JSON that a job wrote for a column of a nested type.
pub(in crate::formats) fn parse_nested(json: &StringViewArray, column: &Column) -> Result<ArrayRef> {
    let parse = || -> Result<_, ArrowError> {
        let reader = ReaderBuilder::new_with_field(column.field()).with_batch_size(json.len() + 1);
        let mut decoder = reader.build_decoder()?;
        for value in json {
            decoder.decode(value.unwrap_or("null").as_bytes())?;
            decoder.decode(b"\n")?;
        }
        Ok(decoder.flush()?.map_or_else(|| new_empty_array(&column.data_type), |rows| rows.column(0).clone()))
    };
    parse().map_err(|_| {
        let name = &column.name;
        let data_type = type_name(&column.data_type);
        fatal!("a value of `{name}` is not the JSON of {data_type}; declare it as `json` in `columns`")
    })
}
