//! Writes rows as lines of text or CSV. A value that would shift later columns or rows is quoted, or is an error.

use std::borrow::Cow;

use bytes::Bytes;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, RecordBatch};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int32Type, Int64Type};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use dfs_job_spec::{Format, Output};
use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use super::column::Column;
use super::encoder::Encoder;
use super::text::Charset;
use super::{Spelling, one_byte};
use crate::error::{Result, fatal};
use crate::printing::{printed, shown};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Delimited {
    csv: bool,
    delimiter: u8,
    excel: bool,
    header: bool,
    encoding: Option<String>,
}

impl Delimited {
    pub(super) fn new(output: &Output) -> Result<Self> {
        let csv = output.format == Format::Csv;
        let delimiter = one_byte("delimiter", output.delimiter.as_deref(), if csv { b',' } else { b'\t' })?;
        let encoding = output_encoding(output.encoding.as_deref())?;
        if output.excel && !(csv && encoding == UTF_8) {
            return Err(fatal!("`excel` needs `format: csv`, in UTF-8"));
        } else if encoding.output_encoding() != encoding || !encoding.is_ascii_compatible() {
            return Err(fatal!("`encoding`: {} can be read, but not written", encoding.name()));
        } else if delimiter.is_ascii_alphanumeric() || matches!(delimiter, b'"' | b'-') {
            return Err(fatal!("`delimiter` cannot be a letter, a digit, `-` or a quote"));
        }
        Ok(Self { csv, delimiter, excel: output.excel, header: output.header, encoding: output.encoding.clone() })
    }
}

/// `binary` maps to UTF-8, since UTF-8 output is written without conversion.
fn output_encoding(label: Option<&str>) -> Result<&'static Encoding> {
    Ok(match Charset::named(label)? {
        Charset::Text(encoding) => encoding,
        Charset::Binary => UTF_8,
    })
}

pub(super) struct RowEncoder {
    format: Delimited,
    encoding: &'static Encoding,
    /// The bytes that make a value need quoting: the delimiter, line breaks and, in CSV, the quote.
    special: [bool; 256],
    spellings: Vec<Spelling>,
    buffer: Vec<u8>,
}

impl Encoder for RowEncoder {
    fn encode(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = batch.columns().iter().zip(&self.spellings);
        let columns = columns.map(|(column, &spelling)| Ok((column.logical_nulls(), Cells::of(column, spelling)?)));
        self.print(&columns.collect::<Result<Vec<_>>>()?, batch.num_rows())
    }

    fn buffered(&self) -> usize {
        self.buffer.len()
    }

    fn take(&mut self) -> Result<Bytes> {
        let next = Vec::with_capacity(self.buffer.len() + self.buffer.len() / 8);
        let lines = std::mem::replace(&mut self.buffer, next);
        if self.encoding == UTF_8 {
            return Ok(lines.into());
        }
        let name = self.encoding.name();
        let text = String::from_utf8(lines)
            .map_err(|_| fatal!("output: bytes that are not UTF-8 cannot be turned into `encoding` {name}"))?;
        match self.encoding.encode(&text) {
            (bytes, _, false) => Ok(bytes.into_owned().into()),
            _ => {
                let line = text.lines().find(|line| self.encoding.encode(line).2).unwrap_or_default();
                Err(fatal!("output: {} has a character that `encoding` {name} lacks", shown(line)))
            }
        }
    }
}

impl RowEncoder {
    pub(super) fn new(format: &Delimited, columns: &[Column]) -> Result<Self> {
        let is_special = |byte| [format.delimiter, b'\n', b'\r'].contains(&byte) || (format.csv && byte == b'"');
        let special = std::array::from_fn(|byte| is_special(byte as u8));
        let encoding = output_encoding(format.encoding.as_deref())?;
        let spellings = columns.iter().map(|column| column.spelling).collect();
        let mut encoder = Self { format: format.clone(), encoding, special, spellings, buffer: Vec::new() };
        if format.excel {
            encoder.buffer.extend("\u{feff}".as_bytes());
        }
        if format.header {
            let name = |column: &Column| (None, Cells::Text(BinaryViewArray::from(vec![column.name.as_bytes()])));
            encoder.print(&columns.iter().map(name).collect::<Vec<_>>(), 1)?;
        }
        Ok(encoder)
    }

    fn print(&mut self, columns: &[(Option<NullBuffer>, Cells)], rows: usize) -> Result<()> {
        let mut digits = itoa::Buffer::new();
        let mut scratch = String::new();
        for row in 0..rows {
            for (index, (nulls, cells)) in columns.iter().enumerate() {
                let last = index + 1 == columns.len();
                match cells {
                    _ if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => {}
                    Cells::Int32(values) => self.buffer.extend(digits.format(values[row]).as_bytes()),
                    Cells::Int64(values) => self.buffer.extend(digits.format(values[row]).as_bytes()),
                    Cells::Text(values) if self.format.excel => {
                        self.print_value(&escape_formula(values.value(row)), last)?
                    }
                    Cells::Text(values) | Cells::Numerals(values) => self.print_value(values.value(row), last)?,
                    Cells::Other(formatter) => {
                        scratch.clear();
                        formatter.value(row).write(&mut scratch)?;
                        // Spark cannot read `inf`.
                        if matches!(&*scratch, "inf" | "-inf") {
                            scratch.replace_range(scratch.len() - "inf".len().., "Infinity");
                        }
                        self.print_value(scratch.as_bytes(), last)?;
                    }
                }
                self.buffer.push(if last { b'\n' } else { self.format.delimiter });
            }
        }
        Ok(())
    }

    #[inline]
    fn print_value(&mut self, value: &[u8], last: bool) -> Result<()> {
        if value.is_empty() || value.iter().fold(false, |found, &byte| found | self.special[usize::from(byte)]) {
            return self.print_special(value, last);
        }
        self.buffer.extend(value);
        Ok(())
    }

    fn print_special(&mut self, value: &[u8], last: bool) -> Result<()> {
        if self.format.csv {
            // Empty text is quoted too, to distinguish it from NULL.
            self.buffer.push(b'"');
            for piece in value.split_inclusive(|&byte| byte == b'"') {
                self.buffer.extend(piece);
                self.buffer.extend(piece.ends_with(b"\"").then_some(b'"'));
            }
            self.buffer.push(b'"');
        } else if memchr::memchr2(b'\n', b'\r', value).is_some() || (!last && !value.is_empty()) {
            let value = shown(&String::from_utf8_lossy(value));
            return Err(fatal!("output: {value} holds the delimiter or a line break; set `format: csv`"));
        } else {
            // The last column may hold the delimiter, as a line of text or the value after a key often does.
            self.buffer.extend(value);
        }
        Ok(())
    }
}

/// Keeps a spreadsheet from running text as a formula.
fn escape_formula(value: &[u8]) -> Cow<'_, [u8]> {
    match value {
        [b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r', ..] => [b"'", value].concat().into(),
        _ => value.into(),
    }
}

/// A column's values, with fast paths for printing the most common types.
enum Cells<'a> {
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    Text(BinaryViewArray),
    /// Numbers as text. Unlike other text, they need no formula escaping for a leading minus sign.
    Numerals(BinaryViewArray),
    Other(ArrayFormatter<'a>),
}

impl<'a> Cells<'a> {
    fn of(column: &'a ArrayRef, spelling: Spelling) -> Result<Self> {
        const OPTIONS: FormatOptions = FormatOptions::new().with_display_error(false);
        let is_text =
            |data_type: &DataType| matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View);
        Ok(match column.data_type() {
            _ if spelling == Spelling::IntegersWithoutPoint => {
                Self::Numerals(printed(&spelling.restore(column)?)?.to_binary_view())
            }
            DataType::Int32 => Self::Int32(column.as_primitive::<Int32Type>().values()),
            DataType::Int64 => Self::Int64(column.as_primitive::<Int64Type>().values()),
            data_type
                if is_text(data_type) || matches!(data_type, DataType::Dictionary(_, values) if is_text(values)) =>
            {
                Self::Text(cast(column, &DataType::Utf8View)?.as_string_view().clone().to_binary_view())
            }
            DataType::BinaryView => Self::Text(column.as_binary_view().clone()),
            _ => Self::Other(ArrayFormatter::try_new(column, &OPTIONS)?),
        })
    }
}
