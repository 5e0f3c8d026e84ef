//! Prints each row as a JSON object on a line of its own.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_empty_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::arrow::json::writer::{NullableEncoder, make_encoder};
use serde::de::IgnoredAny;

use crate::error::{Result, fatal};
use crate::formats::column::Column;
use crate::formats::{Encoder, Spelling};
use crate::printing::json::options;
use crate::printing::printed;
use crate::type_names::type_name;

pub(in crate::formats) struct JsonEncoder {
    members: Vec<Member>,
    buffer: Vec<u8>,
}

struct Member {
    /// The text before the value: a brace or a comma, and the key.
    lead: String,
    field: FieldRef,
    holds_json: bool,
    spelling: Spelling,
}

impl JsonEncoder {
    pub(in crate::formats) fn new(columns: &[Column]) -> Result<Self> {
        let mut members = Vec::new();
        for column in columns {
            let key = serde_json::Value::from(column.name.as_str());
            let field = Arc::new(column.field());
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
            if self.spelling == Spelling::IntegersWithoutPoint && line.ends_with(b".0") {
                line.truncate(line.len() - b".0".len());
            }
        }
    }
}

fn is_nested_json(text: &str) -> bool {
    text.starts_with(['{', '[']) && !text.contains(['\n', '\r']) && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn printable(column: &ArrayRef) -> Result<ArrayRef> {
    match column.data_type() {
        DataType::BinaryView => match printed(column) {
            Ok(text) => Ok(Arc::new(text)),
            Err(_) => Err(fatal!("output: JSON cannot hold bytes that are not UTF-8; `encode(..., 'base64')` them")),
        },
        DataType::Utf8 => Ok(cast(column, &DataType::Utf8View)?),
        _ => Ok(column.clone()),
    }
}
