//! The ways in which a file may write numbers and dates.

use serde::{Deserialize, Serialize};

/// The notation in which a file writes a column's values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Notation {
    /// SQL's own notation.
    #[default]
    Plain,
    Number {
        mark: DecimalMark,
        grouped: bool,
    },
    /// Dates in this `strftime` pattern.
    Date(String),
    Hexadecimal,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    pub(super) fn byte(self) -> u8 {
        if self == Self::Point { b'.' } else { b',' }
    }

    pub(super) fn groups_thousands(self, mark: char) -> bool {
        matches!((self, mark), (Self::Point, ',') | (Self::Comma, '.') | (_, ' ' | '\u{a0}' | '\u{202f}' | '\'' | '’'))
    }
}
