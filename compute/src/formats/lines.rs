//! Decodes the formats whose records are lines: text, keyvalue, CSV and JSON Lines.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, AsArray};
use dfs_client::Traffic;
use dfs_types::DfsPath;

use super::column::Column;
use super::csv::{CsvFile, Fields};
use super::decoder::{Decoded, Decoder};
use super::directory::conform::conform;
use super::head::MAX_HEAD_BYTES;
use super::json::{Objects, parse_nested, quote_non_finite};
use super::options::Layout;
use super::records::{Framing, RecordReader, Records};
use super::scan::Scan;
use super::text::{Charset, Text};
use super::{BadRecord, ByteSource, partitions, values};
use crate::error::Result;
use crate::printing::shown;
use crate::views::{self, Utf8Checked};

pub(super) struct LineDecoder {
    scan: Arc<Scan>,
    path: DfsPath,
    charset: Charset,
    records: RecordReader,
    csv: Option<CsvFile>,
    /// For each column, the index of its field, if the file has it.
    positions: Vec<Option<usize>>,
}

#[async_trait]
impl Decoder for LineDecoder {
    async fn next(&mut self) -> Result<Option<Decoded>> {
        self.records.next().await?.map(|records| self.decode(&records)).transpose()
    }

    fn traffic(&self) -> Traffic {
        self.records.traffic()
    }
}

impl LineDecoder {
    pub(super) fn open(
        scan: Arc<Scan>,
        source: Box<dyn ByteSource>,
        path: &DfsPath,
        range: Range<u64>,
    ) -> Result<Self> {
        let format = &scan.format;
        let length = source.length();
        let (charset, csv) = format.file_layout(path)?;
        let framing = match (&format.layout, &csv) {
            (Layout::Csv(options), Some(file)) if options.line_breaks && file.dialect.quote.is_some() => {
                Framing::Quoted { dialect: file.dialect, width: file.columns.len() }
            }
            _ => Framing::Lines,
        };
        // The first split reads all of a small quoted file, since finding record boundaries would take longer.
        let is_small = matches!(framing, Framing::Quoted { .. }) && length <= MAX_HEAD_BYTES;
        let range = match range.start {
            _ if !is_small && charset.needs_transcoding().is_none() => range,
            0 => 0..u64::MAX,
            _ => 0..0,
        };
        let mut records = format.record_reader(source, path, framing, charset)?;
        let mut positions: Vec<_> = (0..format.columns.len()).map(Some).collect();
        if let Some(file) = &csv {
            records.first_row = file.first_row;
            positions.fill(None);
            for (field, column) in file.columns.iter().enumerate() {
                if let Some(column) = *column {
                    positions[column] = Some(field);
                }
            }
        }
        records.records_per_batch = format.records_per_batch();
        records.start(range.clone(), range.end);
        Ok(Self { scan, path: path.clone(), charset, records, csv, positions })
    }

    fn decode(&self, records: &Records) -> Result<Decoded> {
        let format = &self.scan.format;
        let mut bad = Vec::new();
        let offsets = records.offsets();
        let error_at = |(row, reason): BadRecord| self.records.error_at(offsets[row], &reason);
        let text = records.decode(self.charset, &mut bad);
        let text = if matches!(format.layout, Layout::Json) { quote_non_finite(text) } else { text };
        let cells = match (&format.layout, &self.csv) {
            (_, Some(file)) => Cells::Csv(Fields::parse(&text, file, &format.null_values, &mut bad).map_err(error_at)?),
            (Layout::KeyValue(separator), _) => Cells::KeyValue(&text, *separator),
            (Layout::Json, _) => {
                let wants_every_key = format.wants_every_key && !format.columns_given && self.scan.takes_values();
                Cells::Json(Objects::parse(&text, &format.columns, wants_every_key, &mut bad).map_err(error_at)?)
            }
            _ => Cells::Lines(&text),
        };
        let source = Utf8Checked::new(if let Cells::Csv(fields) = &cells { &fields.bytes } else { &text.bytes });
        let mut columns = Vec::with_capacity(self.scan.wanted.len());
        for &index in &self.scan.wanted {
            let column = &format.columns[index];
            let values = match self.positions[index] {
                Some(position) => self.column(&cells, &source, position, column, &mut bad)?,
                // A column that the file lacks may come from its `key=value` directories.
                None => partitions::value(column, &self.path)?.to_array_of_size(offsets.len())?,
            };
            check_order(column, &values).map_err(error_at)?;
            columns.push(values);
        }
        let blank = match cells {
            Cells::Csv(fields) => fields.blank,
            Cells::Json(objects) => objects.blank,
            Cells::Lines(_) | Cells::KeyValue(..) => Vec::new(),
        };
        Ok(Decoded { columns, offsets, bad, blank })
    }

    fn column(
        &self,
        cells: &Cells,
        source: &Utf8Checked,
        position: usize,
        column: &Column,
        bad: &mut Vec<BadRecord>,
    ) -> Result<ArrayRef> {
        match cells {
            Cells::Lines(text) => self.typed(source, text.spans.iter().cloned().map(Some), column, bad),
            Cells::KeyValue(text, separator) => {
                let half = |line: &Range<usize>| Some(key_and_value(&text.bytes, line, *separator)[position].clone());
                self.typed(source, text.spans.iter().map(half), column, bad)
            }
            Cells::Csv(fields) => {
                let raw = fields.column(position).map(|span| span.map(|span| &fields.bytes[span]));
                match values::plain_integers(&column.data_type, raw) {
                    Some(integers) => Ok(integers),
                    None => self.typed(source, fields.column(position), column, bad),
                }
            }
            Cells::Json(objects) => {
                let null_values = &self.scan.format.null_values;
                let in_path = partitions::text(column, &self.path);
                let text = values::replace_null_values(
                    objects.column(position, column, in_path.as_deref(), null_values, bad),
                    null_values,
                );
                if column.data_type.is_nested() {
                    parse_nested(&text, column)
                } else {
                    values::convert(text, column, bad)
                }
            }
        }
    }

    fn typed(
        &self,
        source: &Utf8Checked,
        spans: impl Iterator<Item = Option<Range<usize>>>,
        column: &Column,
        bad: &mut Vec<BadRecord>,
    ) -> Result<ArrayRef> {
        if self.charset == Charset::Binary {
            return conform(Arc::new(views::binary_column(source.bytes, spans)), column, bad);
        }
        // The CSV parser has already applied `null_value`, to unquoted values only.
        let null_values = if self.csv.is_some() { &[][..] } else { &self.scan.format.null_values };
        values::convert(values::replace_null_values(views::text_column(source, spans)?, null_values), column, bad)
    }
}

/// Fails on a value that would sort wrongly as text. The query may order the column only because its sample had none.
fn check_order(column: &Column, values: &ArrayRef) -> Result<(), BadRecord> {
    let (Some(untyped), Some(text), true) = (&column.untyped, values.as_string_view_opt(), column.ordered) else {
        return Ok(());
    };
    let Some(row) = untyped.first_misordered(text) else { return Ok(()) };
    let value = shown(text.value(row));
    let name = &column.name;
    let reason = format!("`{name}` began as text, and {value} would be compared as text; give its type in `columns`");
    Err((row, reason))
}

/// Records that are split into cells, before any type is applied.
enum Cells<'a> {
    Lines(&'a Text),
    KeyValue(&'a Text, u8),
    Csv(Fields),
    Json(Objects<'a>),
}

/// The spans of a line's key and value. A line without a separator is all key.
pub(super) fn key_and_value(bytes: &[u8], line: &Range<usize>, separator: u8) -> [Range<usize>; 2] {
    match memchr::memchr(separator, &bytes[line.clone()]) {
        Some(length) => [line.start..line.start + length, line.start + length + 1..line.end],
        None => [line.clone(), line.end..line.end],
    }
}
