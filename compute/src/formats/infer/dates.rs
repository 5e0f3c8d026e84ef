//! Parses dates and times: ISO 8601, local orders of day and month, or the spec's `date_format`.

use chrono::format::{Item, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use datafusion::arrow::datatypes::{DataType, TimeUnit};

use crate::error::{Result, fatal};

pub(in crate::formats) const ISO: &str = "%Y-%m-%d";
/// The patterns that are detected. One is used if it is the only one that fits all of a column's values. `%B` accepts
/// short month names too.
pub(super) const DETECTED: [&str; 14] = [
    ISO,
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%m.%d.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%Y/%m/%d",
    "%Y年%m月%d日",
    "%d-%B-%Y",
    "%d %B %Y",
    "%d. %B %Y",
    "%B %d, %Y",
    "%B %d %Y",
];
/// These patterns omit the century or may be version numbers, so they are used only if `date_format` gives them.
const AMBIGUOUS: [&str; 8] =
    ["%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%d-%B-%y", "%d %B %y", "%Y.%m.%d"];

/// A date, perhaps with a time of day, and perhaps with that time's offset from UTC.
pub(in crate::formats) struct ParsedTime {
    date: NaiveDate,
    time: Option<NaiveTime>,
    offset: Option<FixedOffset>,
}

impl ParsedTime {
    /// If `pattern` has no time of day, one may follow the date in any common notation.
    pub(in crate::formats) fn parse(text: &str, pattern: &str) -> Option<Self> {
        if pattern == ISO
            && let Some((date, rest)) = padded_iso_date(text)
        {
            return Self::on(date, rest);
        }
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, text, StrftimeItems::new(pattern)).ok()?;
        // `%Y` would take the `25` of `3/1/25` for a year of the first century.
        if parsed.year().is_some_and(|year| !(1000..=9999).contains(&year)) {
            return None;
        }
        let date = parsed.to_naive_date().ok()?;
        match parsed.hour_mod_12() {
            None => Self::on(date, rest),
            Some(_) => {
                let time = parsed.to_naive_time().ok()?;
                let offset = parsed.to_fixed_offset().ok();
                rest.is_empty().then_some(Self { date, time: Some(time), offset })
            }
        }
    }

    fn on(date: NaiveDate, rest: &str) -> Option<Self> {
        if rest.is_empty() {
            return Some(Self { date, time: None, offset: None });
        }
        let (time, zone) = time_of_day(rest.strip_prefix(['T', ' ', ','])?.trim_start())?;
        let offset = match zone.trim_start() {
            "" => None,
            "Z" | "UTC" | "GMT" => FixedOffset::east_opt(0),
            offset => {
                let mut parsed = Parsed::new();
                chrono::format::parse(&mut parsed, offset, StrftimeItems::new("%#z")).ok()?;
                Some(parsed.to_fixed_offset().ok()?)
            }
        };
        Some(Self { date, time: Some(time), offset })
    }

    fn local(&self) -> NaiveDateTime {
        self.date.and_time(self.time.unwrap_or_default())
    }

    /// The days since 1970. `None` if there is a time of day.
    pub(in crate::formats) fn days(&self) -> Option<i32> {
        self.time.is_none().then(|| (self.date - NaiveDate::default()).num_days() as i32)
    }

    /// The time since 1970 in `unit`. `None` if that would round it, or unless it has an offset exactly when `instant`
    /// is set.
    pub(in crate::formats) fn ticks(&self, unit: TimeUnit, instant: bool) -> Option<i64> {
        let utc = self.local().checked_sub_offset(self.offset.or(FixedOffset::east_opt(0))?)?.and_utc();
        match unit {
            _ if self.offset.is_some() != instant => None,
            TimeUnit::Nanosecond => utc.timestamp_nanos_opt(),
            _ => utc.nanosecond().is_multiple_of(1000).then(|| utc.timestamp_micros()),
        }
    }

    /// The value in SQL's notation.
    pub(in crate::formats) fn plain(&self) -> String {
        match (self.time, self.offset) {
            (None, _) => self.date.to_string(),
            (_, None) => self.local().to_string(),
            (_, Some(offset)) => format!("{}{offset}", self.local()),
        }
    }
}

/// The fast path for `YYYY-MM-DD`, which is also the only notation that accepts a year below 1000.
fn padded_iso_date(text: &str) -> Option<(NaiveDate, &str)> {
    let (date, rest) = text.split_at_checked(10)?;
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = date.as_bytes() else { return None };
    let append = |number: u32, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + u32::from(digit - b'0'));
    let number = |digits: &[u8]| digits.iter().try_fold(0, append);
    let date = NaiveDate::from_ymd_opt(number(&[y1, y2, y3, y4])? as i32, number(&[m1, m2])?, number(&[d1, d2])?)?;
    (date.year() > 0).then_some((date, rest))
}

fn time_of_day(text: &str) -> Option<(NaiveTime, &str)> {
    let patterns = match text.contains(['A', 'P', 'a', 'p']) {
        true => ["%I:%M:%S%.f %p", "%I:%M %p"],
        false => ["%H:%M:%S%.f", "%H:%M"],
    };
    let parsed = patterns.iter().find_map(|pattern| NaiveTime::parse_and_remainder(text, pattern).ok());
    // No type holds a leap second.
    parsed.filter(|(time, _)| time.nanosecond() < 1_000_000_000)
}

/// Whether the text looks like a date or a time of day, in any known pattern.
pub(super) fn looks_like_date(text: &str) -> bool {
    let is_time = time_of_day(text).is_some_and(|(_, zone)| zone.is_empty() || zone.starts_with(['Z', '+', '-']));
    is_time || DETECTED.iter().chain(&AMBIGUOUS).any(|pattern| ParsedTime::parse(text, pattern).is_some())
}

/// Converts a `date_format`, in `strftime` or Spark notation, to a `strftime` pattern.
pub(in crate::formats) fn pattern_of(date_format: &str) -> Result<String> {
    let translated = || {
        let runs = date_format.as_bytes().chunk_by(|a, b| a == b || !(a.is_ascii() || b.is_ascii()));
        runs.map(|run| strftime_field(str::from_utf8(run).ok()?)).collect::<Option<String>>()
    };
    let pattern = if date_format.contains('%') { Some(date_format.to_owned()) } else { translated() };
    let reads_its_own = |pattern: &String| {
        let is_known = StrftimeItems::new(pattern).all(|item| item != Item::Error);
        let mut example = String::new();
        let epoch = NaiveDateTime::default().and_utc().fixed_offset();
        is_known
            && epoch.format(pattern).write_to(&mut example).is_ok()
            && ParsedTime::parse(&example, pattern).is_some()
    };
    pattern.filter(reads_its_own).ok_or_else(|| {
        fatal!("`date_format` {date_format:?} must give a day, a month and a year, as `%d/%m/%Y` or `dd/MM/yyyy` does")
    })
}

fn strftime_field(letters: &str) -> Option<&str> {
    Some(match letters {
        "yyyy" | "YYYY" => "%Y",
        "yy" | "YY" => "%y",
        "MMMM" | "MMM" => "%B",
        "MM" | "M" => "%m",
        "dd" | "d" | "DD" | "D" => "%d",
        "HH" | "H" => "%H",
        "hh" | "h" => "%I",
        "mm" => "%M",
        "ss" => "%S",
        "SSS" => "%3f",
        "SSSSSS" => "%6f",
        "a" => "%p",
        "XXX" | "Z" => "%z",
        "'" => "",
        other if other == "T" || !other.starts_with(|first: char| first.is_ascii_alphabetic()) => other,
        _ => return None,
    })
}

/// Statistics of a column's values, when they are parsed with one date pattern.
#[derive(Debug, Clone, Default)]
pub(super) struct Dates {
    pub(super) pattern: String,
    times: bool,
    instants: bool,
    local: bool,
    exceeds_microseconds: bool,
    exceeds_nanoseconds: bool,
}

impl Dates {
    pub(super) fn with_pattern(pattern: &str) -> Self {
        Self { pattern: pattern.to_owned(), ..Self::default() }
    }

    /// Whether the value fits the pattern.
    pub(super) fn add(&mut self, text: &str) -> bool {
        let Some(parsed) = ParsedTime::parse(text, &self.pattern) else { return false };
        let instant = parsed.offset.is_some();
        self.times |= parsed.time.is_some();
        self.instants |= instant;
        self.local |= !instant;
        self.exceeds_microseconds |= parsed.ticks(TimeUnit::Microsecond, instant).is_none();
        self.exceeds_nanoseconds |= parsed.ticks(TimeUnit::Nanosecond, instant).is_none();
        true
    }

    /// The type that holds all the values. `None` if some have an offset and some do not, since those cannot be
    /// compared.
    pub(super) fn data_type(&self) -> Option<DataType> {
        let zone = self.instants.then(|| "UTC".into());
        match self.exceeds_microseconds {
            _ if self.instants == self.local => None,
            _ if !self.times => Some(DataType::Date32),
            false => Some(DataType::Timestamp(TimeUnit::Microsecond, zone)),
            true => (!self.exceeds_nanoseconds).then_some(DataType::Timestamp(TimeUnit::Nanosecond, zone)),
        }
    }
}
