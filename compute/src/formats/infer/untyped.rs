//! Columns that are text only because no type could be inferred. Ordering one as text would silently put 9 after 10.

use std::collections::BTreeSet;
use std::fmt;

use datafusion::arrow::array::StringViewArray;

use super::Kind;
use crate::formats::column::Untyped;
use crate::printing::shown;

/// A column with this many different words is text, whatever comes later.
const MIN_WORDS_OF_TEXT: usize = 8;

impl Untyped {
    /// The first row of an unproven column whose value would sort wrongly as text.
    pub(in crate::formats) fn first_misordered(&self, values: &StringViewArray) -> Option<usize> {
        let Self::Unproven { shape } = self else { return None };
        let is_misordered = |value: &str| match shape {
            Some(shape) => !value.is_empty() && !shape_of(value).eq(shape.chars()),
            None => Kind::of(value).has_own_order(),
        };
        values.iter().position(|value| value.is_some_and(is_misordered))
    }
}

fn shape_of(value: &str) -> impl Iterator<Item = char> {
    value.chars().map(|it| if it.is_ascii_digit() { '9' } else { it })
}

/// A value and its location, for messages.
#[derive(Debug, Clone)]
pub(super) struct Example(String);

impl Example {
    pub(super) fn new(value: &str, place: impl fmt::Display) -> Self {
        Self(format!("{} ({place})", shown(value)))
    }
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The number of a column's values of one kind.
#[derive(Debug, Clone, Default)]
struct Count {
    all: usize,
    /// The first [`MIN_WORDS_OF_TEXT`] distinct values.
    distinct: BTreeSet<String>,
}

impl Count {
    fn add(&mut self, value: &str) {
        self.all += 1;
        if self.distinct.len() < MIN_WORDS_OF_TEXT && !self.distinct.contains(value) {
            self.distinct.insert(value.to_owned());
        }
    }
}

/// Counts values by kind, to distinguish numbers with a few words among them from words with a few numbers.
#[derive(Debug, Clone, Default)]
pub(super) struct ValueCounts {
    /// Numbers and dates.
    numbers_and_dates: Count,
    words: Count,
    pub(super) dates: bool,
    pub(super) first_number_or_date: Option<Example>,
    pub(super) first_other: Option<Example>,
    /// The shape of the first number or date, and whether any other has a different one.
    shape: Option<(String, bool)>,
}

impl ValueCounts {
    pub(super) fn add(&mut self, value: &str, kind: Kind, place: impl fmt::Display) {
        if !kind.has_own_order() {
            self.first_other.get_or_insert_with(|| Example::new(value, place));
            if kind != Kind::Missing {
                self.words.add(value);
            }
            return;
        }
        self.numbers_and_dates.add(value);
        self.dates |= kind == Kind::Date;
        self.first_number_or_date.get_or_insert_with(|| Example::new(value, place));
        let (shape, varies) = self.shape.get_or_insert_with(|| (shape_of(value).collect(), false));
        *varies = *varies || !shape_of(value).eq(shape.chars());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.first_number_or_date.is_none() && self.first_other.is_none()
    }

    pub(super) fn has_few_words(&self) -> bool {
        self.words.distinct.len() < MIN_WORDS_OF_TEXT
    }

    pub(super) fn is_mostly_numbers_or_dates(&self) -> bool {
        let more_kinds = self.has_few_words() && self.numbers_and_dates.distinct.len() >= self.words.distinct.len();
        self.numbers_and_dates.all > 0 && (self.numbers_and_dates.all >= self.words.all || more_kinds)
    }

    /// The shape of all values, if they are digits or times of one width, such as `00501` or `08:30`.
    pub(super) fn ordered_shape(&self) -> Option<String> {
        let (shape, varies) = self.shape.as_ref()?;
        let is_in_order = !varies && self.first_other.is_none() && shape.chars().all(|it| "9:+".contains(it));
        (is_in_order && !shape[1..].contains('+')).then(|| shape.clone())
    }
}
