//! Infers a column's type from a sample of its text. A type is chosen only if it changes no value, and only if the
//! values are unambiguous.

mod dates;
mod kind;
mod numbers;
mod untyped;

use std::fmt::Display;

use datafusion::arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use self::dates::{DETECTED, Dates};
pub(super) use self::dates::{ISO, ParsedTime, pattern_of};
pub(super) use self::kind::{Kind, boolean};
use self::numbers::Numbers;
pub(super) use self::numbers::{Numeral, non_finite};
use self::untyped::{Example, ValueCounts};
use super::Spelling;
use super::column::{Column, Origin, Untyped};
use super::notation::{DecimalMark, Notation};
use crate::error::{Result, fatal};

/// The spec's `decimal` and `date_format` options.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Locale {
    pub(super) decimal: Option<DecimalMark>,
    pub(super) date_format: Option<String>,
}

/// Evidence from the rest of a source, for resolving an ambiguous column.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Context {
    /// Whether `1,5` may be a number. If not, it may be a list.
    pub(super) comma_may_be_decimal: bool,
    /// Whether the point in `1.234` may group thousands. If not, it is the decimal mark.
    pub(super) point_may_group: bool,
    /// Whether the sample was the whole source.
    pub(super) is_complete: bool,
}

/// The interpretations that still fit all of a column's values so far.
#[derive(Debug, Clone)]
pub(super) struct Inference {
    locale: Locale,
    /// Whether the values come from JSON, in which `2.50` is certainly a number.
    json: bool,
    point: Option<Numbers>,
    comma: Option<Numbers>,
    dates: Vec<Dates>,
    booleans: bool,
    counts: ValueCounts,
    /// The value from which on no type has fitted, for messages.
    first_untypable: Option<Example>,
    /// The first value that has a decimal mark or groups its thousands.
    first_with_separator: Option<Example>,
}

enum Interpretation {
    Unique(DataType, Notation),
    /// Holds the advice that tells the user how to resolve it.
    Ambiguous(String),
    None,
}

impl Inference {
    pub(super) fn new(locale: &Locale, json: bool) -> Self {
        let numbers = |mark| locale.decimal.is_none_or(|given| given == mark).then(Numbers::default);
        let dates = match &locale.date_format {
            Some(given) => vec![Dates::with_pattern(given), Dates::with_pattern(ISO)],
            None => DETECTED.map(Dates::with_pattern).into(),
        };
        let point = numbers(DecimalMark::Point);
        let comma = numbers(DecimalMark::Comma);

        Self {
            locale: locale.clone(),
            json,
            point,
            comma,
            dates,
            booleans: true,
            counts: ValueCounts::default(),
            first_untypable: None,
            first_with_separator: None,
        }
    }

    pub(super) fn add(&mut self, value: &str, place: impl Display) {
        let value = value.trim();
        if value.is_empty() {
            return;
        }
        self.point = self.point.take().and_then(|numbers| numbers.add(value, DecimalMark::Point));
        self.comma = self.comma.take().and_then(|numbers| numbers.add(value, DecimalMark::Comma));
        self.dates.retain_mut(|dates| dates.add(value));
        self.booleans &= boolean(value).is_some();
        let kind = match self.point.is_some() && non_finite(value).is_none() {
            true => Kind::Number,
            false if !self.dates.is_empty() => Kind::Date,
            false => Kind::of(value),
        };
        self.counts.add(value, kind, &place);
        if self.first_with_separator.is_none() && value.contains(|it: char| !it.is_ascii_digit() && it != '-') {
            self.first_with_separator = Some(Example::new(value, &place));
        }
        let mut numbers = self.point.iter().chain(&self.comma).map(|numbers| numbers.data_type(self.json));
        if numbers.any(|found| found.is_some()) || self.dates.iter().any(|dates| dates.data_type().is_some()) {
            self.first_untypable = None;
        } else {
            self.first_untypable.get_or_insert_with(|| Example::new(value, place));
        }
    }

    /// Adds a value that its format marks as text, such as a JSON string. It may still be a date, NaN or an infinity.
    pub(super) fn add_string(&mut self, value: &str, place: impl Display) {
        if !value.is_empty() && non_finite(value).is_none() {
            self.point = None;
            self.comma = None;
            self.booleans = false;
        }
        self.add(value, place);
    }

    /// The decimal mark, if the values fit only one.
    pub(super) fn decimal_mark(&self) -> Option<DecimalMark> {
        match (&self.point, &self.comma) {
            (Some(numbers), None) if numbers.has_fractions() => Some(DecimalMark::Point),
            (None, Some(numbers)) if numbers.has_fractions() => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    /// Sets the inferred type of an undeclared column, or the notation of a declared one.
    pub(super) fn complete(&self, column: &mut Column, context: Context) -> Result<()> {
        if column.origin == Origin::Spec {
            column.notation = self.declared_notation(column, context)?;
            return Ok(());
        }
        match self.interpretation(context) {
            Interpretation::Unique(data_type, notation) => {
                let is_bare = self.point.iter().chain(&self.comma).any(Numbers::has_integers_without_point);
                if data_type == DataType::Float64 && is_bare && !self.json {
                    column.spelling = Spelling::IntegersWithoutPoint;
                }
                column.data_type = data_type;
                column.notation = notation;
            }
            Interpretation::Ambiguous(advice) => column.untyped = Some(self.mixed(advice)),
            Interpretation::None => column.untyped = self.as_text(context),
        }
        Ok(())
    }

    /// Describes the column if it stays text. `None` if it is safe to order as text.
    pub(super) fn as_text(&self, context: Context) -> Option<Untyped> {
        let counts = &self.counts;
        let shape = self.counts.ordered_shape();
        if counts.is_mostly_numbers_or_dates() && shape.is_none() {
            let advice = if counts.dates { "; check `date_format`" } else { "" };
            Some(self.mixed(match (&counts.first_other, &self.first_untypable) {
                (Some(word), _) => format!("it also holds {word}; if that stands for no value, put it in `null_value`"),
                (None, Some(value)) => format!("a type would change {value}, or not fit it{advice}"),
                (None, None) => "that is how it was stored".to_owned(),
            }))
        } else if context.is_complete {
            counts.is_empty().then_some(Untyped::Empty)
        } else {
            counts.has_few_words().then_some(Untyped::Unproven { shape })
        }
    }

    fn mixed(&self, cause: String) -> Untyped {
        let ValueCounts { dates, first_number_or_date, .. } = &self.counts;
        let example = first_number_or_date.as_ref().map(|value| format!(" such as {value}")).unwrap_or_default();
        let reason =
            format!("holds {}{example}, but is read as text: {cause}", if *dates { "dates" } else { "numbers" });
        Untyped::Mixed { dates: *dates, reason }
    }

    fn declared_notation(&self, column: &Column, context: Context) -> Result<Notation> {
        let interpretation = match (&column.data_type, &self.locale) {
            (number, Locale { decimal: Some(mark), .. }) if number.is_numeric() => {
                return Ok(Notation::Number { mark: *mark, grouped: true });
            }
            (number, _) if number.is_numeric() => self.interpret_numbers(context, |_| Some(number.clone())),
            (DataType::Date32 | DataType::Timestamp(..), Locale { date_format, .. }) => match date_format {
                Some(given) if self.dates.is_empty() => return Ok(Notation::Date(given.clone())),
                _ => self.interpret_dates(|_| Some(column.data_type.clone())),
            },
            _ => Interpretation::None,
        };
        match interpretation {
            Interpretation::Unique(_, notation) => Ok(notation),
            Interpretation::Ambiguous(advice) => Err(fatal!("`{}`: {advice}", column.name)),
            Interpretation::None => Ok(Notation::Plain),
        }
    }

    fn interpretation(&self, context: Context) -> Interpretation {
        if self.counts.is_empty() {
            Interpretation::None
        } else if self.booleans {
            Interpretation::Unique(DataType::Boolean, Notation::Plain)
        } else if self.dates.is_empty() {
            self.interpret_numbers(context, |numbers| numbers.data_type(self.json))
        } else {
            self.interpret_dates(Dates::data_type)
        }
    }

    fn interpret_numbers(&self, context: Context, type_of: impl Fn(&Numbers) -> Option<DataType>) -> Interpretation {
        let is_given = self.locale.decimal.is_some();
        let (mark, numbers, is_ambiguous) = match (&self.point, &self.comma) {
            (Some(point), comma) => {
                (DecimalMark::Point, point, context.point_may_group && comma.as_ref().is_some_and(|it| it.grouped))
            }
            (None, Some(comma)) => (DecimalMark::Comma, comma, !context.comma_may_be_decimal && !comma.grouped),
            (None, None) => return Interpretation::None,
        };
        // Without a fraction, `1,234` may be one, `100,200,300` a list, and `192.168.100.200` an address.
        let is_ambiguous = is_ambiguous || (numbers.grouped && !numbers.has_fractions());
        let grouped = numbers.grouped || is_given;
        let has_type = self.point.iter().chain(&self.comma).any(|numbers| type_of(numbers).is_some());
        match (type_of(numbers), &self.first_with_separator) {
            (_, Some(value)) if has_type && is_ambiguous && !is_given => {
                Interpretation::Ambiguous(format!("{value} can be read in two ways; set `decimal` to `,` or `.`"))
            }
            (Some(found), _) if mark == DecimalMark::Point && !grouped => {
                Interpretation::Unique(found, Notation::Plain)
            }
            (Some(found), _) => Interpretation::Unique(found, Notation::Number { mark, grouped }),
            (None, _) => Interpretation::None,
        }
    }

    fn interpret_dates(&self, type_of: impl Fn(&Dates) -> Option<DataType>) -> Interpretation {
        match (&self.dates[..], &self.counts.first_number_or_date) {
            ([one, other, ..], Some(value)) if self.locale.date_format.is_none() => Interpretation::Ambiguous(format!(
                "in {value}, day and month could be either; set `date_format` to `{}` or `{}`",
                one.pattern, other.pattern
            )),
            ([first, ..], _) => match type_of(first) {
                Some(found) if first.pattern == ISO => Interpretation::Unique(found, Notation::Plain),
                Some(found) => Interpretation::Unique(found, Notation::Date(first.pattern.clone())),
                None => Interpretation::None,
            },
            ([], _) => Interpretation::None,
        }
    }
}
