//! Translates Spark's date patterns, such as `yyyy-MM-dd`, to `strftime` formats. chrono would treat the letters as
//! literal text.

use std::borrow::Cow;
use std::sync::Arc;

use chrono::format::StrftimeItems;
use datafusion::arrow::array::{ArrayRef, AsArray, StringArray};
use datafusion::common::exec_err;
use datafusion::error::Result;

use crate::sql::functions::Compiled;

/// The style names that `to_char` accepts for a duration.
const DURATION_STYLES: [&str; 2] = ["pretty", "ISO8601"];

pub(in crate::sql::functions) fn strftime_format(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let mut compiled = Compiled::new(strftime);
    let patterns = arguments[0].as_string_view().iter();
    let formats =
        patterns.map(|pattern| pattern.map(|it| compiled.get(it).map(|format| format.to_string())).transpose());
    Ok(Arc::new(formats.collect::<Result<StringArray>>()?))
}

/// A pattern with a `%` is a `strftime` format already.
pub(super) fn strftime(pattern: &str) -> Result<Cow<'_, str>> {
    if DURATION_STYLES.iter().any(|style| pattern.eq_ignore_ascii_case(style)) {
        Ok(pattern.into())
    } else if !pattern.contains('%') {
        translate(pattern).map(Cow::Owned)
    } else if StrftimeItems::new(pattern).parse().is_ok() {
        Ok(pattern.into())
    } else {
        exec_err!("`{pattern}` is not a format like `%Y-%m-%d %H:%M:%S %z`")
    }
}

/// Whether text in this pattern identifies an instant, by a zone, an offset or a Unix time.
pub(in crate::sql) fn has_zone(pattern: &str) -> bool {
    let zones = ["%z", "%:z", "%::z", "%:::z", "%#z", "%Z", "%s", "%+"];
    strftime(pattern).is_ok_and(|format| zones.iter().any(|zone| format.contains(zone)))
}

fn translate(pattern: &str) -> Result<String> {
    let mut format = String::new();
    let mut rest = pattern;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\'' => rest[1..].find('\'').map_or(rest.len(), |end| end + 2),
            _ => rest.len() - rest.trim_start_matches(first).len(),
        };
        let (piece, later) = rest.split_at(length);
        format.push_str(match piece {
            "''" => "'",
            _ if first == '\'' => piece.trim_matches('\''),
            _ if !first.is_ascii_alphabetic() => piece,
            _ if let Some(field) = field(piece) => field,
            _ => return exec_err!("`{piece}` in `{pattern}` is no field of a pattern like `yyyy-MM-dd HH:mm:ss.SSS`"),
        });
        rest = later;
    }
    Ok(format)
}

fn field(letters: &str) -> Option<&'static str> {
    Some(match letters {
        "y" | "yyyy" | "uuuu" => "%Y",
        "yy" => "%y",
        "M" | "L" => "%-m",
        "MM" | "LL" => "%m",
        "MMM" | "LLL" => "%b",
        "MMMM" | "LLLL" => "%B",
        "d" => "%-d",
        "dd" => "%d",
        "D" => "%-j",
        "DDD" => "%j",
        "Q" | "q" => "%q",
        "E" | "EE" | "EEE" => "%a",
        "EEEE" => "%A",
        "H" => "%-H",
        "HH" => "%H",
        "h" => "%-I",
        "hh" => "%I",
        "a" => "%p",
        "m" => "%-M",
        "mm" => "%M",
        "s" => "%-S",
        "ss" => "%S",
        "SSS" => "%3f",
        "SSSSSS" => "%6f",
        "SSSSSSSSS" => "%9f",
        "Z" | "ZZ" | "ZZZ" | "xx" | "XX" => "%z",
        "xxx" | "XXX" => "%:z",
        _ => return None,
    })
}
