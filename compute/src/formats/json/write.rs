//! Prints each row as a JSON object on a line of its own.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array, RecordBatch, new_empty_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, FieldRef, Float64Type};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::json::writer::{self, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use serde::de::IgnoredAny;

use crate::error::{Result, fatal};
use crate::formats::column::Column;
use crate::formats::{Encoder, Spelling, values};
use crate::sql::type_name;

pub(in crate::formats) struct JsonEncoder {
    members: Vec<Member>,
    buffer: Vec<u8>,
}

struct Member {
    /// What comes before the value: a brace or a comma, and the key.
    lead: String,
    field: FieldRef,
    holds_json: bool,
    spelling: Spelling,
}

impl JsonEncoder {
    pub(in crate::formats) fn new(columns: &[Column]) -> Result<Self> {
        let mut members = Vec::new();
        for column in columns {
            let (key, field) = (serde_json::Value::from(column.name.as_str()), Arc::new(column.field()));
            if make_encoder(&field, &printable(&new_empty_array(&column.data_type))?, &Default::default()).is_err() {
                return Err(fatal!(
                    "JSON cannot hold `{}`, which is {}; cast it",
                    column.name,
                    type_name(&column.data_type)
                ));
            }
            let lead = format!("{}{key}:", if members.is_empty() { '{' } else { ',' });
            members.push(Member { lead, field, holds_json: column.holds_json, spelling: column.spelling });
        }
        Ok(Self { members, buffer: Vec::new() })
    }
}

impl Encoder for JsonEncoder {
    fn encode(&mut self, batch: &RecordBatch) -> Result<()> {
        let options = options();
        let columns = batch.columns().iter().map(printable).collect::<Result<Vec<_>>>()?;
        let mut cells = Vec::new();
        for (member, column) in self.members.iter().zip(&columns) {
            cells.push((member, column, make_encoder(&member.field, column, &options)?));
        }
        for row in 0..batch.num_rows() {
            for (member, column, encoder) in &mut cells {
                member.print(column, encoder, row, &mut self.buffer);
            }
            self.buffer.extend(b"}\n");
        }
        Ok(())
    }

    fn buffered(&self) -> usize {
        self.buffer.len()
    }

    fn take(&mut self) -> Result<Bytes> {
        Ok(std::mem::take(&mut self.buffer).into())
    }
}

impl Member {
    fn print(&self, column: &ArrayRef, encoder: &mut NullableEncoder, row: usize, line: &mut Vec<u8>) {
        line.extend(self.lead.as_bytes());
        let text = column.as_string_view_opt().filter(|_| self.holds_json).map(|text| text.value(row));
        if encoder.is_null(row) || column.data_type().is_null() {
            line.extend(b"null");
        } else if let Some(nested) = text.filter(|text| is_nested_json(text)) {
            line.extend(nested.as_bytes());
        } else {
            encoder.encode(row, line);
            if self.spelling == Spelling::BareWholes && line.ends_with(b".0") {
                line.truncate(line.len() - b".0".len());
            }
        }
    }
}

pub(super) fn options() -> EncoderOptions {
    EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(Floats))
}

/// JSON has no NaN or infinity, and the library prints null for them. Spark and DuckDB read them from strings.
#[derive(Debug)]
struct Floats;

impl EncoderFactory for Floats {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        static PLAIN: LazyLock<EncoderOptions> = LazyLock::new(EncoderOptions::default);
        if !array.data_type().is_floating() {
            return Ok(None);
        }
        let values = cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone();
        let encoder = FloatEncoder { values, finite: make_encoder(field, array, &PLAIN)? };
        Ok(Some(NullableEncoder::new(Box::new(encoder), array.nulls().cloned())))
    }
}

struct FloatEncoder<'a> {
    values: Float64Array,
    finite: NullableEncoder<'a>,
}

impl writer::Encoder for FloatEncoder<'_> {
    fn encode(&mut self, row: usize, line: &mut Vec<u8>) {
        match self.values.value(row) {
            f64::INFINITY => line.extend(br#""Infinity""#),
            f64::NEG_INFINITY => line.extend(br#""-Infinity""#),
            value if value.is_nan() => line.extend(br#""NaN""#),
            _ => self.finite.encode(row, line),
        }
    }
}

fn is_nested_json(text: &str) -> bool {
    text.starts_with(['{', '[']) && !text.contains(['\n', '\r']) && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn printable(column: &ArrayRef) -> Result<ArrayRef> {
    match column.data_type() {
        DataType::BinaryView => match values::printed(column) {
            Ok(text) => Ok(Arc::new(text)),
            Err(_) => Err(fatal!("output: JSON cannot hold bytes that are not UTF-8; `encode(..., 'base64')` them")),
        },
        DataType::Utf8 => Ok(cast(column, &DataType::Utf8View)?),
        _ => Ok(column.clone()),
    }
}
