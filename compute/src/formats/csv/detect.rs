//! Detects a CSV file's dialect from its first lines.

use std::collections::BTreeMap;

use super::dialect::after_line_end;
use super::header::Header;
use super::{CsvOptions, Dialect};
use crate::formats::BadRecord;
use crate::formats::head::Head;
use crate::formats::input::InputFormat;
use crate::formats::records::Records;
use crate::formats::text::Text;
use crate::printing::shown;

/// In the order of preference.
const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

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
    padded_quotes: bool,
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
        let text = Text::decode(&records, head.charset, &mut undecodable);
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

    /// Prefers RFC 4180 if the file is consistent in it and has several columns. Otherwise picks the dialect that
    /// leaves the fewest lines unexplained.
    pub(in crate::formats) fn detect(head: &Head, options: &CsvOptions, format: &InputFormat) -> Result<Self, String> {
        let delimiters = options.delimiter.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        let usual = Self::with_best_quoting(head, options, delimiters[0])?;
        let mut best = Header::find(&usual, options, format)
            .unexplained_records(&usual, format)
            .map(|unexplained_records| (unexplained_records, None));
        for &delimiter in &delimiters[1..] {
            if matches!(best, Some((0, None))) || !head.lines.bytes.contains(&delimiter) {
                continue;
            }
            let sample = Self::with_best_quoting(head, options, delimiter)?;
            match (Header::find(&sample, options, format).unexplained_records(&sample, format), &best) {
                (Some(0), Some((0, Some(Self { dialect, .. })))) => {
                    let [one, other] = [dialect.delimiter, delimiter].map(|byte| shown(&char::from(byte).to_string()));
                    return Err(format!("both {one} and {other} cut the lines evenly; set `delimiter`"));
                }
                (Some(unexplained_records), _)
                    if best.as_ref().is_none_or(|(fewest, _)| unexplained_records < *fewest) =>
                {
                    best = Some((unexplained_records, Some(sample)));
                }
                _ => {}
            }
        }
        Ok(best.and_then(|(_, other)| other).unwrap_or(usual))
    }

    /// Uses other quoting than RFC 4180's only if that leaves malformed records and the other leaves none.
    fn with_best_quoting(head: &Head, options: &CsvOptions, delimiter: u8) -> Result<Self, String> {
        let rfc = Self::parse(head, options.dialect(delimiter));
        if !rfc.dialect.has_quote(&head.lines.bytes) {
            return Ok(rfc);
        }
        // Most TSV writers never quote. Those that quote every field start the file with a quote.
        let may_be_unquoted = delimiter == b'\t' && options.quote.is_none() && options.escape.is_none();
        let unquoted = (may_be_unquoted && !head.lines.bytes.starts_with(b"\""))
            .then(|| Self::parse(head, Dialect { quote: None, ..rfc.dialect }))
            .filter(|sample| sample.width > 1 && sample.is_even());
        if rfc.is_even() && !rfc.padded_quotes {
            return match unquoted {
                Some(_) if rfc.has_line_breaks() && !options.multiline => {
                    Err("a quote may hold a line break, or be ordinary text; set `quote` to `\"` or `none`".to_owned())
                }
                _ => Ok(rfc),
            };
        }
        let padded = rfc.padded_quotes.then_some(Dialect { padded: true, ..rfc.dialect });
        let escaped = options.escape.is_none().then_some(Dialect { escape: Some(b'\\'), ..rfc.dialect });
        let mut others = padded.into_iter().chain(escaped.filter(|_| !rfc.is_even())).map(|it| Self::parse(head, it));
        Ok(others.find(Self::is_even).or(unquoted.filter(|_| !rfc.is_even())).unwrap_or(rfc))
    }

    /// Whether every record is well formed and, after any titles, as wide as the others.
    fn is_even(&self) -> bool {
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
