//! Finds a record's start from the middle of a file, where a line may begin inside a quoted value.
//!
//! The following bytes are parsed twice, as if inside and as if outside a quoted value, and the parse with fewer
//! malformed records wins. That is only a guess. So the reader of the previous split, which knows where its last record
//! ends, makes the same guess and fails the job if it is wrong.

use super::Dialect;
use super::dialect::after_line_end;

pub(in crate::formats) const LOOKAHEAD_BYTES: usize = 64 << 10;
pub(in crate::formats) const MAX_LOOKAHEAD_BYTES: usize = 4 << 20;

pub(in crate::formats) enum Guess {
    At(usize),
    /// The lines are not valid records and no quote closes a value among them, so more bytes are needed.
    LookFurther,
}

/// Guesses where the first record starts. `bytes` begin at the start of a line, and records have `width` fields.
pub(in crate::formats) fn first_record(dialect: Dialect, width: usize, bytes: &[u8], at_end: bool) -> Guess {
    let malformed_records = |start: usize| malformed_records(dialect, width, &bytes[start..], at_end);
    let outside = malformed_records(0);
    if outside.is_empty() {
        return Guess::At(0);
    }
    let Some(closing) = dialect.closing_quote(bytes, 0) else {
        return if outside[0] == 0 && !at_end { Guess::LookFurther } else { Guess::At(0) };
    };
    let rest = &bytes[closing + 1..];
    let ends_field = rest.iter().find(|&&byte| byte != b' ' || byte == dialect.delimiter);
    if ends_field.is_some_and(|byte| ![dialect.delimiter, b'\n', b'\r'].contains(byte)) {
        return Guess::At(0);
    }
    match dialect.unquoted_line_end(rest).or(at_end.then_some(rest.len())) {
        Some(length) => {
            let next = after_line_end(bytes, closing + 1 + length);
            Guess::At(if malformed_records(next).len() < outside.len() { next } else { 0 })
        }
        None => Guess::LookFurther,
    }
}

/// The offsets of the records that have bad quoting or the wrong number of fields.
fn malformed_records(dialect: Dialect, width: usize, bytes: &[u8], at_end: bool) -> Vec<usize> {
    let records = dialect.records(bytes, at_end);
    let rest = records.last().map_or(0, |last| after_line_end(bytes, last.end));
    let is_malformed = |record: &std::ops::Range<usize>| {
        let mut fields = 0;
        let mut stray_quote = false;
        let outcome = dialect.split_fields(bytes, record.clone(), |field, quoted| {
            fields += 1;
            stray_quote |= !quoted && dialect.has_quote(&bytes[field]);
        });
        outcome.is_err() || stray_quote || (fields != width && !record.is_empty())
    };
    // An unfinished record that covers most of the bytes suggests that a closing quote was read as an opening one.
    let unfinished = (rest < bytes.len() / 2 && dialect.has_quote(&bytes[rest..])).then_some(rest);
    records.into_iter().filter(is_malformed).map(|record| record.start).chain(unfinished).collect()
}
