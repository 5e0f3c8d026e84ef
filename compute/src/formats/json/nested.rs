//! Lists, structs and maps, to and from the JSON text of one value.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, StringViewArray, new_empty_array};
use datafusion::arrow::datatypes::Field;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::json::ReaderBuilder;
use datafusion::arrow::json::writer::make_encoder;

use super::write::options;
use crate::error::{Result, fatal};
use crate::formats::column::Column;
use crate::sql::type_name;

pub(crate) fn json_text(values: &ArrayRef) -> Result<StringViewArray> {
    let (field, options) = (Arc::new(Field::new("", values.data_type().clone(), true)), options());
    let mut encoder = make_encoder(&field, values, &options)?;
    let mut print = |row| {
        let mut json = Vec::new();
        encoder.encode(row, &mut json);
        String::from_utf8_lossy(&json).into_owned()
    };
    Ok((0..values.len()).map(|row| values.is_valid(row).then(|| print(row))).collect())
}

/// Reads what a job wrote for a column of this type.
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
        let (name, data_type) = (&column.name, type_name(&column.data_type));
        fatal!("a value of `{name}` is not the JSON of {data_type}; declare it as `json` in `columns`")
    })
}
