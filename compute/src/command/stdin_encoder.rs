//! Encodes rows as lines for a command's standard input. Values that would shift later columns or rows are refused.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use crate::error::{Result, TaskError, fatal};
use crate::formats::with_original_spelling;
use crate::printing::writable::writable_text;
use crate::printing::{printed, shown};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) enum StdinEncoder {
    /// Columns joined by tabs, with NULL as empty. Only the last may contain a tab, as a line of text often does.
    Columns,
    /// A key and a value, rejoined by this separator. A NULL value omits the separator.
    Pairs(String),
}

impl StdinEncoder {
    pub(super) fn encode(&self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let columns = (0..batch.num_columns()).map(|index| self.cells(&with_original_spelling(batch, index)?));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let mut lines = Vec::new();
        for row in 0..batch.num_rows() {
            for (index, column) in columns.iter().enumerate() {
                let value = column.is_valid(row).then(|| column.value(row));
                match self {
                    Self::Columns if index > 0 => lines.push(b'\t'),
                    Self::Pairs(separator) if index > 0 && value.is_some() => lines.extend(separator.as_bytes()),
                    _ => {}
                }
                let value = value.unwrap_or_default();
                let forbidden = if matches!(self, Self::Columns) && index + 1 < columns.len() { b'\t' } else { b'\n' };
                if memchr::memchr3(b'\n', b'\r', forbidden, value).is_some() {
                    return Err(would_shift(batch.schema().field(index).name(), value));
                }
                lines.extend_from_slice(value);
            }
            lines.push(b'\n');
        }
        Ok(lines)
    }

    fn cells(&self, column: &ArrayRef) -> Result<BinaryViewArray> {
        match self {
            // Only a SequenceFile yields non-text pairs. Hadoop passes bytes through, and prints other values.
            Self::Pairs(_) if !column.data_type().is_binary() => writable_text(column),
            _ => as_bytes(column),
        }
    }
}

fn would_shift(column: &str, value: &[u8]) -> TaskError {
    fatal!(
        "the value {} in `{column}` holds a tab or a line break, which the command would misread; \
         replace it in a SQL step before",
        shown(&String::from_utf8_lossy(value))
    )
}

/// Text and bytes as they are, and any other value as SQL prints it.
pub(crate) fn as_bytes(column: &ArrayRef) -> Result<BinaryViewArray> {
    match column.data_type() {
        DataType::Dictionary(_, values) => as_bytes(&cast(column, values)?),
        bytes if bytes.is_binary() => Ok(cast(column, &DataType::BinaryView)?.as_binary_view().clone()),
        _ => Ok(printed(column)?.to_binary_view()),
    }
}
