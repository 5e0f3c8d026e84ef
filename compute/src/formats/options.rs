//! Checks a source's options against its format, which gives the layout and the locale of its files.

use dfs_job_spec::{Format, Source};
use serde::{Deserialize, Serialize};

use super::csv::CsvOptions;
use super::infer::{Locale, pattern_of};
use super::notation::DecimalMark;
use super::one_byte;
use crate::error::{Result, fatal};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Layout {
    Lines,
    /// Each line is split at the first occurrence of this byte.
    KeyValue(u8),
    Csv(CsvOptions),
    Json,
    Parquet,
    Sequence,
}

pub(super) fn layout(source: &Source) -> Result<Layout> {
    use Format::{Csv, Jsonl, KeyValue, Text};
    let format = source.format.unwrap_or_default();
    let keys: [(&str, bool, &[Format]); 9] = [
        ("delimiter", source.delimiter.is_some(), &[Csv, KeyValue]),
        ("header", source.header.is_some(), &[Csv]),
        ("quote", source.quote.is_some(), &[Csv]),
        ("escape", source.escape.is_some(), &[Csv]),
        ("skip", source.skip.is_some_and(|lines| lines > 0), &[Csv]),
        ("multiline", source.multiline, &[Csv]),
        ("null_value", !source.null_value.is_empty(), &[Csv, Jsonl]),
        ("decimal", source.decimal.is_some(), &[Csv]),
        ("date_format", source.date_format.is_some(), &[Csv, Jsonl]),
    ];
    // The notation options apply to text and keyvalue only if `columns` can give them types.
    let has_types = matches!(format, Text | KeyValue) && !source.columns.is_empty();
    let is_allowed = |key: &str| has_types && ["null_value", "decimal", "date_format"].contains(&key);
    if let Some((key, ..)) =
        keys.iter().find(|(key, given, formats)| *given && !formats.contains(&format) && !is_allowed(key))
    {
        return Err(fatal!("`{key}` needs `format: csv`"));
    }
    Ok(match format {
        Csv => Layout::Csv(CsvOptions::new(source)?),
        KeyValue => Layout::KeyValue(one_byte("delimiter", source.delimiter.as_deref(), b'\t')?),
        Text | Format::Auto => Layout::Lines,
        Jsonl => Layout::Json,
        Format::Parquet => Layout::Parquet,
        Format::Sequence | Format::MapFile => Layout::Sequence,
    })
}

pub(super) fn locale(source: &Source) -> Result<Locale> {
    let decimal = match source.decimal.as_deref() {
        None => None,
        Some(".") => Some(DecimalMark::Point),
        Some(",") => Some(DecimalMark::Comma),
        Some(_) => return Err(fatal!("`decimal` must be \".\" or \",\"")),
    };
    Ok(Locale { decimal, date_format: source.date_format.as_deref().map(pattern_of).transpose()? })
}
