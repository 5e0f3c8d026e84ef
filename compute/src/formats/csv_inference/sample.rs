//! The first lines of a CSV file, cut into records and fields under one dialect.

use std::collections::BTreeMap;

use crate::formats::BadRecord;
use crate::formats::csv::{Dialect, after_line_end};
use crate::formats::head::Head;
use crate::formats::records::Records;
use crate::formats::text::Text;

/// The first lines of a file, parsed in one dialect.
pub(in crate::formats) struct CsvSample {
    pub(in crate::formats) dialect: Dialect,
    pub(in crate::formats) records: Records,
    pub(super) text: Text,
    pub(super) undecodable: Vec<BadRecord>,
    pub(super) shapes: Vec<Shape>,
    /// How many fields most records have.
    pub(super) width: usize,
    /// Whether some field has spaces before a quote. This dialect then treats that quote as text.
    pub(super) padded_quotes: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Blank,
    Fields(usize),
    Malformed,
}

impl CsvSample {
    pub(in crate::formats) fn parse(head: &Head, dialect: Dialect) -> Self {
        let spans = dialect.records(&head.lines.bytes, head.is_whole);
        let records = Records { bytes: head.lines.bytes.clone(), spans, ..head.lines };
        let mut undecodable = Vec::new();
        let mut padded_quotes = false;
        let text = records.decode(head.charset, &mut undecodable);
        let shape = |record: &std::ops::Range<usize>| {
            let mut fields = 0;
            let outcome = dialect.split_fields(&text.bytes, record.clone(), |field, quoted| {
                fields += 1;
                padded_quotes |= !quoted
                    && text.bytes[field].trim_ascii_start().first().is_some_and(|&it| Some(it) == dialect.quote);
            });
            match outcome {
                _ if dialect.is_empty_row(&text.bytes[record.clone()]) => Shape::Blank,
                Ok(()) => Shape::Fields(fields),
                Err(_) => Shape::Malformed,
            }
        };
        let mut shapes: Vec<Shape> = text.spans.iter().map(shape).collect();
        // A quote that stays open for most of the sample suggests a wrong dialect rather than a long value.
        let rest = records.spans.last().map_or(0, |last| after_line_end(&records.bytes, last.end));
        if rest < records.bytes.len() / 2 {
            shapes.push(Shape::Malformed);
        }
        Self { dialect, width: commonest_width(&shapes), records, text, undecodable, shapes, padded_quotes }
    }

    /// Whether every record is well formed and, after any titles, as wide as the others.
    pub(super) fn is_even(&self) -> bool {
        let mut rows = self.shapes.iter().skip_while(|&&shape| shape != Shape::Fields(self.width));
        !self.shapes.contains(&Shape::Malformed)
            && rows.all(|&shape| shape == Shape::Blank || shape == Shape::Fields(self.width))
    }

    pub(in crate::formats) fn has_line_breaks(&self) -> bool {
        let has_one = |span: &std::ops::Range<usize>| memchr::memchr2(b'\n', b'\r', &self.records.bytes[span.clone()]);
        self.records.spans.iter().any(|span| has_one(span).is_some())
    }

    /// The records from `first` on.
    pub(in crate::formats) fn rows(&self, first: usize) -> Text {
        Text { bytes: self.text.bytes.clone(), spans: self.text.spans.get(first..).unwrap_or_default().to_vec() }
    }

    /// A record's values without the spaces around them, or none if it is malformed.
    pub(super) fn cells(&self, record: usize) -> Vec<String> {
        let Some(span) = self.text.spans.get(record) else { return Vec::new() };
        let mut cells = Vec::new();
        let outcome = self.dialect.split_fields(&self.text.bytes, span.clone(), |field, quoted| {
            let mut value = Vec::new();
            match quoted {
                true => self.dialect.unescape(&self.text.bytes[field], &mut value),
                false => value.extend(&self.text.bytes[field]),
            }
            cells.push(String::from_utf8_lossy(&value).trim().to_owned());
        });
        if outcome.is_ok() { cells } else { Vec::new() }
    }

    /// The offset of a record in the file, or of the end of the last one.
    pub(in crate::formats) fn offset_of(&self, record: usize) -> u64 {
        let Records { bytes, offset, spans, bom_length } = &self.records;
        let before = record.min(spans.len()).checked_sub(1);
        let start = offset + before.map_or(0, |before| after_line_end(bytes, spans[before].end)) as u64;
        if start == *bom_length { 0 } else { start }
    }
}

/// The most common number of fields. A tie goes to a width above 1, and then to the width that appears first.
fn commonest_width(shapes: &[Shape]) -> usize {
    let mut widths = BTreeMap::new();
    for (index, shape) in shapes.iter().enumerate() {
        if let Shape::Fields(width) = shape {
            widths.entry(*width).or_insert((0, *width > 1, std::cmp::Reverse(index))).0 += 1;
        }
    }
    widths.into_iter().max_by_key(|(_, rank)| *rank).map_or(1, |(width, _)| width)
}
