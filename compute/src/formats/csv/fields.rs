//! Splits a batch of CSV records into a grid of fields.

use std::ops::Range;

use bytes::Bytes;

use super::CsvFile;
use super::dialect::{Dialect, Malformed};
use crate::formats::BadRecord;
use crate::formats::text::Text;

/// A span of [`Fields::bytes`]. It is small, since there is one for every field.
#[derive(Debug, Clone, Copy)]
struct Field {
    start: u32,
    end: u32,
}

const NULL: Field = Field { start: u32::MAX, end: u32::MAX };

const TEXT_AFTER_QUOTE: &str = "text follows a closing quote; check `delimiter`, or set `escape` if the file writes a \
                                quote as \\\", or `quote: none` if its quotes are ordinary text";
const NEVER_CLOSED: &str = "a quote is never closed; if the file's quotes are ordinary text, set `quote: none`";

/// A grid with one row for each record. A record that is blank or bad is a row of NULLs.
pub(in crate::formats) struct Fields {
    pub(in crate::formats) bytes: Bytes,
    /// The indexes of the blank records.
    pub(in crate::formats) blank: Vec<usize>,
    width: usize,
    grid: Vec<Field>,
}

impl Fields {
    /// An unclosed quote, or one that is closed badly on a later line, is an error even under `bad_records: skip`,
    /// since it may have swallowed good records.
    pub(in crate::formats) fn parse(
        text: &Text,
        file: &CsvFile,
        null_values: &[String],
        bad: &mut Vec<BadRecord>,
    ) -> Result<Self, BadRecord> {
        let dialect = file.dialect;
        let width = file.columns.len().max(1);
        let grid = Vec::with_capacity(text.spans.len() * width);
        let mut builder = GridBuilder { bytes: &text.bytes, dialect, null_values, grid, unescaped: Vec::new() };
        let mut blank = Vec::new();
        for (index, span) in text.spans.iter().enumerate() {
            let row = builder.grid.len();
            let line = &text.bytes[span.clone()];
            let outcome = dialect.split_fields(&text.bytes, span.clone(), |field, quoted| builder.push(field, quoted));
            let found = builder.grid.len() - row;
            match outcome {
                Ok(()) if found == width && (width == 1 || file.keeps_empty_rows || !dialect.is_empty_row(line)) => {
                    continue;
                }
                Ok(()) if found > width && file.open_ended => {
                    builder.extend_last_field(row + width, span.clone(), width);
                    continue;
                }
                Ok(()) if dialect.is_empty_row(line) => blank.push(index),
                Ok(()) => bad.push((index, wrong_width(found, width))),
                Err(Malformed::UnclosedQuote) => return Err((index, NEVER_CLOSED.to_owned())),
                Err(_) if memchr::memchr2(b'\n', b'\r', line).is_some() => {
                    return Err((index, TEXT_AFTER_QUOTE.to_owned()));
                }
                Err(Malformed::TextAfterQuote) => bad.push((index, TEXT_AFTER_QUOTE.to_owned())),
            }
            builder.grid.truncate(row);
            builder.grid.resize(row + width, NULL);
        }
        let GridBuilder { grid, unescaped, .. } = builder;
        let bytes =
            if unescaped.is_empty() { text.bytes.clone() } else { [&text.bytes, &unescaped[..]].concat().into() };
        Ok(Self { bytes, width, blank, grid })
    }

    pub(in crate::formats) fn column(&self, position: usize) -> impl ExactSizeIterator<Item = Option<Range<usize>>> {
        self.grid.chunks_exact(self.width).map(move |row| {
            let Field { start, end } = row[position];
            (start != NULL.start).then_some(start as usize..end as usize)
        })
    }
}

fn wrong_width(found: usize, expected: usize) -> String {
    let plural = if found == 1 { "" } else { "s" };
    format!("the record has {found} field{plural}, not {expected}; check `delimiter`, and `skip` any title lines")
}

struct GridBuilder<'a> {
    bytes: &'a [u8],
    dialect: Dialect,
    /// The texts that mean NULL. If there are none, an empty field is NULL.
    null_values: &'a [String],
    grid: Vec<Field>,
    /// The unescaped copies of the values that had escapes. Their spans start at `bytes.len()`.
    unescaped: Vec<u8>,
}

impl GridBuilder<'_> {
    #[inline]
    fn push(&mut self, mut span: Range<usize>, quoted: bool) {
        if quoted && self.dialect.has_escapes(&self.bytes[span.clone()]) {
            let start = self.bytes.len() + self.unescaped.len();
            self.dialect.unescape(&self.bytes[span], &mut self.unescaped);
            span = start..self.bytes.len() + self.unescaped.len();
        } else if !quoted && self.is_null(&span) {
            return self.grid.push(NULL);
        }
        self.grid.push(Field { start: span.start as u32, end: span.end as u32 });
    }

    #[inline]
    fn is_null(&self, span: &Range<usize>) -> bool {
        if self.null_values.is_empty() {
            return span.is_empty();
        }
        let value = &self.bytes[span.clone()];
        let is_padded = |null: &[u8]| !null.is_empty() && null == value.trim_ascii();
        self.null_values.iter().map(String::as_bytes).any(|null| null == value || is_padded(null))
    }

    /// Truncates the grid to `length` fields, and extends the last to the end of the line. The line must have no
    /// quotes.
    fn extend_last_field(&mut self, length: usize, line: Range<usize>, width: usize) {
        let fields = self.bytes[line.clone()].splitn(width, |&byte| byte == self.dialect.delimiter);
        let rest = fields.last().map_or(0, <[u8]>::len);
        self.grid.truncate(length - 1);
        self.push(line.end - rest..line.end, false);
    }
}
