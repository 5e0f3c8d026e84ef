//! The grammar of a CSV record.
//!
//! The usual CSV crates accept any input, so an unclosed quote silently swallows the rest of the file. Here it is an
//! error. Dialect detection and the search for a split's first record both rely on those errors.

use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(in crate::formats) struct Dialect {
    pub(in crate::formats) delimiter: u8,
    pub(in crate::formats) quote: Option<u8>,
    /// Inside quotes, this byte escapes a quote or itself. A doubled quote is always an escaped quote too.
    pub(in crate::formats) escape: Option<u8>,
    /// Whether spaces may come before an opening quote.
    pub(in crate::formats) padded: bool,
}

pub(in crate::formats) enum Malformed {
    UnclosedQuote,
    TextAfterQuote,
}

impl Dialect {
    /// Finds the first line end that is outside quotes. A quote only opens at the start of a field.
    pub(in crate::formats) fn unquoted_line_end(self, bytes: &[u8]) -> Option<usize> {
        let quote = self.quote.unwrap_or(b'\n');
        let mut at = 0;
        loop {
            at += memchr::memchr3(b'\n', b'\r', quote, &bytes[at..])?;
            if matches!(bytes[at], b'\n' | b'\r') {
                return Some(at);
            }
            let before = bytes[..at].iter().rfind(|&&byte| !(self.padded && self.is_padding(byte)));
            let opens = before.is_none_or(|&byte| byte == self.delimiter);
            at = if opens { self.closing_quote(bytes, at + 1)? } else { at } + 1;
        }
    }

    /// The spans of the records in `bytes`. The last is left out if more of it may follow.
    pub(in crate::formats) fn records(self, bytes: &[u8], at_end: bool) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        let mut start = 0;
        while let Some(length) = self.unquoted_line_end(&bytes[start..]) {
            spans.push(start..start + length);
            start = after_line_end(bytes, start + length);
        }
        if at_end && start < bytes.len() {
            spans.push(start..bytes.len());
        }
        spans
    }

    /// The index of the closing quote of the quoted value that contains `at`.
    pub(super) fn closing_quote(self, bytes: &[u8], mut at: usize) -> Option<usize> {
        let quote = self.quote?;
        loop {
            at += memchr::memchr2(quote, self.escape.unwrap_or(quote), bytes.get(at..)?)?;
            if self.escapes_next(&bytes[at..]) {
                at += 1;
            } else if bytes[at] == quote {
                return Some(at);
            }
            at += 1;
        }
    }

    fn escapes_next(self, bytes: &[u8]) -> bool {
        match *bytes {
            [first, next, ..] if Some(first) == self.escape => next == first || Some(next) == self.quote,
            [first, next, ..] => Some(first) == self.quote && next == first,
            _ => false,
        }
    }

    pub(in crate::formats) fn has_quote(self, bytes: &[u8]) -> bool {
        self.quote.is_some_and(|quote| bytes.contains(&quote))
    }

    /// Whether a quoted value may contain escapes, and so needs `unescape`.
    pub(super) fn has_escapes(self, value: &[u8]) -> bool {
        self.quote.is_some_and(|quote| memchr::memchr2(quote, self.escape.unwrap_or(quote), value).is_some())
    }

    pub(in crate::formats) fn unescape(self, mut value: &[u8], plain: &mut Vec<u8>) {
        while let Some((&byte, rest)) = value[usize::from(self.escapes_next(value))..].split_first() {
            plain.push(byte);
            value = rest;
        }
    }

    fn is_padding(self, byte: u8) -> bool {
        byte == b' ' && byte != self.delimiter
    }

    fn after_padding(self, line: &[u8], at: usize) -> usize {
        at + line[at..].iter().take_while(|&&byte| self.is_padding(byte)).count()
    }

    /// Whether a line has nothing but delimiters and spaces.
    pub(in crate::formats) fn is_empty_row(self, line: &[u8]) -> bool {
        line.iter().all(|&byte| byte == self.delimiter || byte.is_ascii_whitespace())
    }

    /// Calls `visit` with each field's span, without its quotes, and with whether the field was quoted.
    #[inline]
    pub(in crate::formats) fn split_fields(
        self,
        bytes: &[u8],
        record: Range<usize>,
        mut visit: impl FnMut(Range<usize>, bool),
    ) -> Result<(), Malformed> {
        let line = &bytes[..record.end];
        let mut start = record.start;
        loop {
            let opening = if self.padded { self.after_padding(line, start) } else { start };
            let end = if line.get(opening).is_some_and(|&byte| Some(byte) == self.quote) {
                let closing = self.closing_quote(line, opening + 1).ok_or(Malformed::UnclosedQuote)?;
                visit(opening + 1..closing, true);
                self.after_padding(line, closing + 1)
            } else {
                // Most fields are a few bytes long, where a plain loop beats memchr.
                let length = line[start..].iter().position(|&byte| byte == self.delimiter);
                let end = length.map_or(line.len(), |length| start + length);
                visit(start..end, false);
                end
            };
            match line.get(end) {
                None => return Ok(()),
                Some(&byte) if byte == self.delimiter => start = end + 1,
                Some(_) => return Err(Malformed::TextAfterQuote),
            }
        }
    }
}

/// Where the next line starts, given where one ends.
pub(in crate::formats) fn after_line_end(bytes: &[u8], at: usize) -> usize {
    (at + if bytes[at..].starts_with(b"\r\n") { 2 } else { 1 }).min(bytes.len())
}
