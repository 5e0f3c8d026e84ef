//! Preserves the notation of numbers that a file writes differently from SQL. It is stored in the metadata of the
//! column's field, so that it reaches the output through any query that passes the column on.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, StringViewArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field};
use serde::{Deserialize, Serialize};

use crate::error::Result;

const KEY: &str = "dfs:spelling";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Spelling {
    #[default]
    Plain,
    /// Doubles as a spreadsheet saves them: `7` beside `12.5`, where SQL would print `7.0`.
    IntegersWithoutPoint,
}

impl Spelling {
    /// A cast keeps a field's metadata, so the metadata counts only while the type is still a double.
    pub(crate) fn of(field: &Field) -> Self {
        match (field.metadata().get(KEY).map(String::as_str), field.data_type()) {
            (Some("bare wholes"), DataType::Float64) => Self::IntegersWithoutPoint,
            _ => Self::Plain,
        }
    }

    pub(super) fn mark(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Plain => None,
            Self::IntegersWithoutPoint => Some((KEY, "bare wholes")),
        }
    }

    /// Turns values into text if printing them would otherwise change their spelling.
    pub(super) fn restore(self, values: &ArrayRef) -> Result<ArrayRef> {
        if self != Self::IntegersWithoutPoint {
            return Ok(values.clone());
        }
        let printed = cast(values, &DataType::Utf8View)?;
        let bare = printed.as_string_view().iter().map(|value| value.map(|it| it.strip_suffix(".0").unwrap_or(it)));
        Ok(Arc::new(bare.collect::<StringViewArray>()))
    }
}

/// A column of `batch`, ready to be printed.
pub(crate) fn with_original_spelling(batch: &RecordBatch, index: usize) -> Result<ArrayRef> {
    Spelling::of(batch.schema_ref().field(index)).restore(batch.column(index))
}
