//! Decodes the formats whose records are lines: text, keyvalue, CSV and JSON Lines.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::ArrayRef;
use dfs_client::Traffic;

use super::column::Column;
use super::csv::{Fields, Preamble, read_preamble};
use super::input::Layout;
use super::json::Objects;
use super::reader::{Decoded, Decoder, Scan};
use super::records::{RecordReader, Records};
use super::text::{Charset, Text};
use super::{BadRecord, values};
use crate::fault::Result;
use crate::views::{self, Checked};

pub(super) struct LineDecoder {
    scan: Arc<Scan>,
    charset: Charset,
    records: RecordReader,
    preamble: Preamble,
    /// The field that holds each column.
    positions: Vec<usize>,
}

#[async_trait]
impl Decoder for LineDecoder {
    async fn next(&mut self) -> Result<Option<Decoded>> {
        let Some(mut records) = self.records.next().await? else { return Ok(None) };
        let before_rows =
            records.spans.partition_point(|span| records.offset + (span.start as u64) < self.preamble.end);
        records.spans.drain(..before_rows);
        self.decode(&records).map(Some)
    }

    fn traffic(&self) -> Traffic {
        self.records.traffic()
    }
}

impl LineDecoder {
    pub(super) async fn open(scan: Arc<Scan>, mut records: RecordReader, range: Range<u64>) -> Result<Self> {
        let (format, charset) = (&scan.format, scan.format.charset()?);
        let (mut preamble, mut positions) = (Preamble::default(), (0..format.columns.len()).collect());
        if let Layout::Csv(options) = &format.layout {
            preamble = read_preamble(&mut records, options, charset).await?;
            let header_offset = preamble.end.saturating_sub(1);
            positions =
                preamble.positions(&format.columns, options).map_err(|why| records.fault(header_offset, &why))?;
        }
        records.records_per_batch = format.records_per_batch();
        records.start(range.clone(), range.end);
        Ok(Self { scan, charset, records, preamble, positions })
    }

    fn decode(&self, records: &Records) -> Result<Decoded> {
        let (format, mut bad) = (&self.scan.format, Vec::new());
        let places = records.places();
        let text = Text::decode(records, self.charset, &mut bad);
        let cells = match &format.layout {
            Layout::KeyValue(separator) => Cells::KeyValue(&text, *separator),
            Layout::Csv(options) => {
                let width = self.preamble.names.as_ref().map_or(self.positions.len(), Vec::len);
                let fields = Fields::cut(&text, options, Some(width), &mut bad);
                Cells::Csv(fields.map_err(|(row, reason)| self.records.fault(places[row], &reason))?)
            }
            Layout::Json => Cells::Json(Objects::cut(&text, &format.columns, format.columns_given, &mut bad)),
            _ => Cells::Lines(&text),
        };
        let source = Checked::new(if let Cells::Csv(fields) = &cells { &fields.bytes } else { &text.bytes });
        let columns = self.scan.wanted.iter().map(|&index| self.column(&cells, &source, index, &mut bad));
        let columns = columns.collect::<Result<_>>()?;
        let blank = match cells {
            Cells::Csv(fields) => fields.blank,
            Cells::Json(objects) => objects.blank,
            Cells::Lines(_) | Cells::KeyValue(..) => Vec::new(),
        };
        Ok(Decoded { columns, places, bad, blank })
    }

    fn column(&self, cells: &Cells, source: &Checked, index: usize, bad: &mut Vec<BadRecord>) -> Result<ArrayRef> {
        let (column, position) = (&self.scan.format.columns[index], self.positions[index]);
        match cells {
            Cells::Lines(text) => self.typed(source, text.spans.iter().cloned().map(Some), column, bad),
            Cells::KeyValue(text, separator) => {
                let half = |line: &Range<usize>| Some(halves(&text.bytes, line, *separator)[position].clone());
                self.typed(source, text.spans.iter().map(half), column, bad)
            }
            Cells::Csv(fields) => {
                let raw = fields.column(position).map(|span| span.map(|span| &fields.bytes[span]));
                match values::plain_integers(&column.data_type, raw) {
                    Some(integers) => Ok(integers),
                    None => self.typed(source, fields.column(position), column, bad),
                }
            }
            Cells::Json(objects) => objects.column(position, column, bad),
        }
    }

    fn typed(
        &self,
        source: &Checked,
        spans: impl Iterator<Item = Option<Range<usize>>>,
        column: &Column,
        bad: &mut Vec<BadRecord>,
    ) -> Result<ArrayRef> {
        match self.charset {
            Charset::Text(_) => values::convert(views::text_column(source, spans)?, column, bad),
            Charset::Binary => values::conform(Arc::new(views::binary_column(source.bytes, spans)), column, bad),
        }
    }
}

/// Records cut into cells, which are still text.
enum Cells<'a> {
    Lines(&'a Text),
    KeyValue(&'a Text, u8),
    Csv(Fields),
    Json(Objects<'a>),
}

/// A line's key and value. Without a separator, all of it is the key.
fn halves(bytes: &[u8], line: &Range<usize>, separator: u8) -> [Range<usize>; 2] {
    match memchr::memchr(separator, &bytes[line.clone()]) {
        Some(length) => [line.start..line.start + length, line.start + length + 1..line.end],
        None => [line.clone(), line.end..line.end],
    }
}
