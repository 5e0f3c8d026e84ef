//! Classifies a value by what it looks like, even if no SQL type can hold it.

use std::sync::LazyLock;

use regex::Regex;

use super::dates::looks_like_date;
use super::numbers::looks_like_number;

/// Common placeholders for a missing value.
const PLACEHOLDERS: [&str; 14] =
    ["n/a", "na", "n.a.", "nan", "nat", "<na>", "null", "(null)", "none", "nil", "\\n", "unknown", "missing", "tbd"];

/// Numbers that no type parses: with a unit or a currency, in Indian digit grouping, or with a trailing point.
static OTHER_NUMBERS: LazyLock<Regex> = LazyLock::new(|| {
    whole(&[
        r"[-+]?\d[\d.,\s]*\s(?:\p{Ll}{1,3}\.?|[A-Z]{3}|[KMGT]i?B|Kč)",
        r"(?:USD|EUR|GBP|CHF|JPY|CNY|INR|[SND][EOK]K|[CA][AU]D|R\$|[Kk]r\.?)\s?-?\d[\d.,\s]*",
        r"-?\d{1,2}(?:,\d\d)+,\d{3}(?:\.\d+)?",
        r"-?\d+\.",
    ])
});

/// Dates that no type parses: with a weekday or a zone's name, without a day, or a duration of many hours.
static OTHER_DATES: LazyLock<Regex> = LazyLock::new(|| {
    let month = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?i:uary|ruary|ch|il|e|y|ust|t?(?:ember)?|ober)?";
    whole(&[
        &format!(r"(?:\p{{L}}+,?\s+)?(?:\d\d?\w{{0,2}}[\s./-]+)?{month}[\s.,/-]+\d[\w\s:,./+-]*"),
        r"\d{1,4}[./-]\d\d?[./-]\d{1,4}[ T:]+\d\d?:\d\d.*\s[A-Z]\S+",
        r"\d\d?/\d{4}|\d{4}[/-]\d|\d{4}\. \d\d?\. \d\d?\.?|\d\d?\. \d\d?\. \d{4}",
        r"\d+:\d\d(?::\d\d)?",
    ])
});

fn whole(patterns: &[&str]) -> Regex {
    Regex::new(&format!("^(?:{})$", patterns.join("|"))).expect("they are constants")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::formats) enum Kind {
    /// Empty, or a placeholder such as `n/a`, `-` or a spreadsheet's `#DIV/0!`.
    Missing,
    Number,
    Date,
    Boolean,
    Word,
}

impl Kind {
    pub(in crate::formats) fn of(value: &str) -> Self {
        /// No number or date is longer than this, so longer text skips the parsers.
        const MAX_BYTES: usize = 80;
        let value = value.trim();
        let has_digits = value.len() <= MAX_BYTES && value.bytes().any(|byte| byte.is_ascii_digit());
        if has_digits && (looks_like_number(value) || OTHER_NUMBERS.is_match(value)) {
            Self::Number
        } else if has_digits && (looks_like_date(value) || OTHER_DATES.is_match(value)) {
            Self::Date
        } else if boolean(value).is_some() {
            Self::Boolean
        } else if value.chars().all(|it| "-–—?.".contains(it))
            || (value.starts_with('#') && (value.ends_with(['!', '?']) || value == "#N/A"))
            || PLACEHOLDERS.iter().any(|placeholder| placeholder.eq_ignore_ascii_case(value))
        {
            Self::Missing
        } else {
            Self::Word
        }
    }

    /// Whether such values sort differently from their text.
    pub(in crate::formats) fn has_own_order(self) -> bool {
        matches!(self, Self::Number | Self::Date)
    }
}

pub(in crate::formats) fn boolean(value: &str) -> Option<bool> {
    match value {
        "true" | "True" | "TRUE" => Some(true),
        "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}
