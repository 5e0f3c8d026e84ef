//! CSV input: its options and dialects, and how lines are cut into records and fields.

mod boundary;
mod dialect;
mod fields;

pub(super) use boundary::{Guess, LOOKAHEAD_BYTES, MAX_LOOKAHEAD_BYTES, first_record};
use dfs_job_spec::Source;
pub(super) use dialect::{Dialect, after_line_end};
pub(super) use fields::Fields;
use serde::{Deserialize, Serialize};

use super::one_byte;
use crate::error::{Result, fatal};

/// The CSV options in a spec. Each overrides what detection would find.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct CsvOptions {
    pub(super) delimiter: Option<u8>,
    pub(super) quote: Option<Quote>,
    pub(super) escape: Option<u8>,
    pub(super) header: Option<bool>,
    pub(super) skip: Option<u32>,
    pub(super) multiline: bool,
    /// Whether a quoted value may contain a line break. False only if the planner read every file in full and found
    /// none.
    pub(super) line_breaks: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Quote {
    None,
    Byte(u8),
}

impl CsvOptions {
    pub(super) fn new(source: &Source) -> Result<Self> {
        let byte = |key, given: &Option<String>| given.as_deref().map(|text| one_byte(key, Some(text), 0)).transpose();
        let quote = match source.quote.as_deref() {
            Some("none") => Some(Quote::None),
            _ => byte("quote", &source.quote)?.map(Quote::Byte),
        };
        let options = Self {
            delimiter: byte("delimiter", &source.delimiter)?,
            quote,
            escape: byte("escape", &source.escape)?,
            header: source.header,
            skip: source.skip,
            multiline: source.multiline,
            line_breaks: true,
        };
        let Dialect { delimiter, quote, escape, .. } = options.dialect(b',');
        if [quote, escape].contains(&Some(delimiter)) {
            return Err(fatal!("`delimiter` must differ from `quote` and `escape`"));
        } else if quote.is_none() && options.escape.is_some() {
            return Err(fatal!("`escape` works inside quotes, so it means nothing beside `quote: none`"));
        }
        Ok(options)
    }

    /// The dialect that the options give. Where they are unset, it is RFC 4180 with this delimiter.
    pub(super) fn dialect(&self, delimiter: u8) -> Dialect {
        let quote = match self.quote.unwrap_or(Quote::Byte(b'"')) {
            Quote::None => None,
            Quote::Byte(quote) => Some(quote),
        };
        let escape = self.escape.filter(|&escape| Some(escape) != quote);
        Dialect { delimiter: self.delimiter.unwrap_or(delimiter), quote, escape, padded: false }
    }
}

/// How one file is parsed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct CsvFile {
    pub(super) dialect: Dialect,
    /// The offset at which the rows start, after any titles and the header.
    pub(super) first_row: u64,
    /// For each field, the index of its column, or `None` if the source does not read it.
    pub(super) columns: Vec<Option<usize>>,
    /// Whether a line of only delimiters is a row of NULLs, as in a job's output, or padding, as in a spreadsheet's.
    pub(super) keeps_empty_rows: bool,
    /// The last field takes the rest of the line, as in a job's text output.
    pub(super) open_ended: bool,
}

impl CsvFile {
    /// The layout of a file with no header, whose fields are the columns in order.
    pub(super) fn plain(dialect: Dialect, width: usize) -> Self {
        Self {
            dialect,
            first_row: 0,
            columns: (0..width).map(Some).collect(),
            keeps_empty_rows: true,
            open_ended: false,
        }
    }
}
