//! Detects a CSV file's dialect from its first lines.

use super::CsvSample;
use super::header::Header;
use crate::formats::csv::{CsvOptions, Dialect};
use crate::formats::head::Head;
use crate::formats::input::InputFormat;
use crate::printing::shown;

/// In the order of preference.
const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

impl CsvSample {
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
}
