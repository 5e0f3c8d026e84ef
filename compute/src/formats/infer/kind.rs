//! What a person would take a value for, whether or not a type can hold it.

use super::dates::looks_like_date;
use super::numbers::looks_like_number;

/// What people and programs write where they have no value.
const PLACEHOLDERS: [&str; 14] =
    ["n/a", "na", "n.a.", "nan", "nat", "<na>", "null", "(null)", "none", "nil", "\\n", "unknown", "missing", "tbd"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::formats) enum Kind {
    /// Nothing, or a stand-in such as `n/a`, `-` or a spreadsheet's `#DIV/0!`.
    Missing,
    Number,
    Date,
    Boolean,
    Word,
}

impl Kind {
    pub(in crate::formats) fn of(value: &str) -> Self {
        /// No number or date is longer, and prose is passed over quickly.
        const MAX_BYTES: usize = 80;
        let value = value.trim();
        let has_digits = value.len() <= MAX_BYTES && value.bytes().any(|byte| byte.is_ascii_digit());
        if has_digits && looks_like_number(value) {
            Self::Number
        } else if has_digits && looks_like_date(value) {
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

    /// Whether the order of such values is not that of their text.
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
