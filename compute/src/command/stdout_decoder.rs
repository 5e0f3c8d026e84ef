//! Decodes a command's standard output into rows. Lines end in LF, CRLF or CR.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BinaryViewArray, NullBufferBuilder, RecordBatch, make_view};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, SchemaRef};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use crate::error::{Result, fatal};
use crate::formats::MAX_RECORD_BYTES;
use crate::printing::shown;

/// Lines are buffered up to this size: large enough for a useful batch, small enough for a small worker to sort.
const BATCH_BYTES: usize = 32 << 10;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub(crate) enum StdoutDecoder {
    /// One field for each column. If `open_ended`, the last may hold tabs.
    Columns { open_ended: bool },
    /// A key of `key_fields` fields, and a value. A line with only a key has a NULL value, or an empty one if `padded`.
    Pairs { separator: String, key_fields: NonZeroUsize, padded: bool },
}

/// Command output that has not been decoded yet.
#[derive(Default)]
pub(super) struct LineBuffer {
    pub(super) bytes: Vec<u8>,
    /// No line ends before this offset.
    searched: usize,
}

impl LineBuffer {
    /// Takes the complete lines, once there are enough for a batch.
    pub(super) fn take_lines(&mut self) -> Result<Option<Vec<u8>>> {
        if self.bytes.len() < BATCH_BYTES {
            return Ok(None);
        }
        // A final CR may be half of a CRLF.
        let settled = self.bytes.strip_suffix(b"\r").unwrap_or(&self.bytes).len();
        let from = std::mem::replace(&mut self.searched, settled);
        match memchr::memrchr2(b'\n', b'\r', &self.bytes[from..settled]) {
            Some(last) => {
                let rest = Self { bytes: self.bytes.split_off(from + last + 1), searched: 0 };
                Ok(Some(std::mem::replace(self, rest).bytes))
            }
            None if settled > MAX_RECORD_BYTES => Err(fatal!("it wrote a line of over {} MiB", MAX_RECORD_BYTES >> 20)),
            None => Ok(None),
        }
    }
}

impl StdoutDecoder {
    /// The last line needs no terminator.
    pub(super) fn decode(&self, mut lines: Vec<u8>, schema: &SchemaRef) -> Result<RecordBatch> {
        // A sort counts spare capacity against its memory.
        lines.shrink_to_fit();
        let bytes = Buffer::from_vec(lines);
        let mut columns: Vec<ColumnBuilder> =
            schema.fields().iter().map(|field| ColumnBuilder::new(field, &bytes)).collect();
        match (self, &mut columns[..]) {
            (Self::Pairs { separator, key_fields, padded }, [keys, values]) => {
                let finder = Finder::new(separator);
                for Range { start, end } in line_spans(&bytes) {
                    let at = finder.find_iter(&bytes[start..end]).nth(key_fields.get() - 1).map(|at| start + at);
                    keys.push(Some(start..at.unwrap_or(end)));
                    values.push(at.map(|at| at + separator.len()..end).or(padded.then_some(end..end)));
                }
            }
            (_, columns) => {
                let open_ended = *self == Self::Columns { open_ended: true };
                line_spans(&bytes).try_for_each(|line| split_fields(&bytes, line, columns, open_ended))?;
            }
        }
        Ok(RecordBatch::try_new(
            schema.clone(),
            columns.into_iter().map(ColumnBuilder::finish).collect::<Result<_>>()?,
        )?)
    }
}

fn line_spans(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = next;
        let rest = bytes.get(next..).filter(|rest| !rest.is_empty())?;
        let length = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        next += length + if rest[length..].starts_with(b"\r\n") { 2 } else { 1 };
        Some(start..start + length)
    })
}

fn split_fields(bytes: &[u8], line: Range<usize>, columns: &mut [ColumnBuilder], open_ended: bool) -> Result<()> {
    let text = &bytes[line.clone()];
    let expected = columns.len();
    let mut start = line.start;
    let mut tabs = memchr::memchr_iter(b'\t', text).map(|at| line.start + at);
    for (index, builder) in columns.iter_mut().enumerate() {
        let end = match (tabs.next(), index + 1 == expected) {
            (Some(tab), false) => tab,
            (tab, true) if tab.is_none() || open_ended => line.end,
            _ => {
                let found = text.split(|&byte| byte == b'\t').count();
                let text = shown_bytes(text);
                return Err(fatal!("its line {text} has {found} tab-separated fields, and `columns` has {expected}"));
            }
        };
        builder.push(Some(start..end));
        start = end + 1;
    }
    Ok(())
}

/// Builds one column from views into the lines.
struct ColumnBuilder<'a> {
    field: &'a Field,
    bytes: &'a Buffer,
    views: Vec<u128>,
    nulls: NullBufferBuilder,
    /// In a non-text column, an empty field is NULL.
    is_text: bool,
}

impl<'a> ColumnBuilder<'a> {
    fn new(field: &'a Field, bytes: &'a Buffer) -> Self {
        let is_text = field.data_type().is_string() || field.data_type().is_binary();
        Self { field, bytes, views: Vec::new(), nulls: NullBufferBuilder::new(0), is_text }
    }

    fn push(&mut self, span: Option<Range<usize>>) {
        let span = span.filter(|span| self.is_text || !span.is_empty());
        self.nulls.append(span.is_some());
        self.views.push(span.map_or(0, |span| make_view(&self.bytes[span.clone()], 0, span.start as u32)));
    }

    fn finish(mut self) -> Result<ArrayRef> {
        let name = self.field.name();
        let data_type = self.field.data_type();
        let raw = BinaryViewArray::try_new(self.views.into(), vec![self.bytes.clone()], self.nulls.finish())?;
        if data_type.is_binary() {
            return Ok(cast(&raw, data_type)?);
        }
        let text: ArrayRef = Arc::new(raw.clone().to_string_view().map_err(|_| {
            let value = raw.iter().flatten().find(|value| str::from_utf8(value).is_err()).unwrap_or_default();
            fatal!("it wrote {} as `{name}`, which is not valid UTF-8, as SQL needs", shown_bytes(value))
        })?);
        if *data_type == DataType::Utf8View {
            return Ok(text);
        }
        let values = cast(&text, data_type)?;
        match (0..raw.len()).find(|&row| values.is_null(row) && raw.is_valid(row)) {
            Some(row) => Err(fatal!(
                "it wrote {} as `{name}`, which `columns` declares as {data_type}",
                shown_bytes(raw.value(row))
            )),
            None => Ok(values),
        }
    }
}

fn shown_bytes(bytes: &[u8]) -> String {
    shown(&String::from_utf8_lossy(bytes))
}
