//! `to_timestamp` and its relatives, and `try_to_timestamp`, which gives NULL where those would fail the job.
//!
//! A number counts from 1970 in UTC, and so gives an instant. Text gives the time in UTC.

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{DateTime, Utc};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{Decimal128Type, TimeUnit};
use datafusion::common::{exec_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};

use super::patterns::strftime;
use super::zones::{Zone, ticks_per_second};
use crate::printing::shown;
use crate::sql::functions::Compiled;
use crate::sql::types::{UTC, common_time};
use crate::type_names::type_name;

/// A count of seconds or the like, with room for its fraction.
const COUNT: DataType = Decimal128(38, 9);
const BILLION: i128 = 1_000_000_000;
const TRY: &str = "try_to_timestamp";

pub(in crate::sql::functions) fn all() -> impl Iterator<Item = ScalarUDF> {
    use TimeUnit::*;
    let functions = [
        ("to_timestamp", Second, Microsecond),
        (TRY, Second, Microsecond),
        ("to_timestamp_seconds", Second, Second),
        ("to_timestamp_millis", Millisecond, Millisecond),
        ("to_timestamp_micros", Microsecond, Microsecond),
        ("to_timestamp_nanos", Nanosecond, Nanosecond),
    ];
    let signature = || Signature::user_defined(Volatility::Immutable);
    functions
        .into_iter()
        .map(move |(name, counts, precision)| ToTimestamp { name, counts, precision, signature: signature() }.into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct ToTimestamp {
    name: &'static str,
    /// The unit of a numeric argument.
    counts: TimeUnit,
    /// The unit to which the result is truncated.
    precision: TimeUnit,
    signature: Signature,
}

impl ScalarUDFImpl for ToTimestamp {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        Ok(match given {
            [_, ..] if given.iter().all(|it| it.is_string() || it.is_null()) => vec![Utf8View; given.len()],
            [number] if number.is_numeric() => vec![COUNT],
            [time] if let Some(time) = common_time(time, &Timestamp(self.precision, None)) => vec![time],
            _ => {
                let given = given.iter().map(type_name).collect::<Vec<_>>().join(", ");
                return plan_err!("there is no function {}({given})", self.name);
            }
        })
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        let is_instant = given[0].is_numeric() || matches!(given[0], Timestamp(_, Some(_)));
        Ok(Timestamp(self.unit(), is_instant.then(|| UTC.into())))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arguments = ColumnarValue::values_to_arrays(&call.args)?;
        let ticks = match arguments[0].data_type() {
            Utf8View => self.of_text(&arguments[0], &arguments[1..])?,
            Timestamp(unit, _) => self.of_counts(&cast(&cast(&arguments[0], &Int64)?, &COUNT)?, *unit)?,
            _ => self.of_counts(&arguments[0], self.counts)?,
        };
        Ok(ColumnarValue::Array(cast(&ticks, call.return_type())?))
    }
}

impl ToTimestamp {
    fn unit(&self) -> TimeUnit {
        self.precision.max(TimeUnit::Microsecond)
    }

    /// Converts to the result's unit. `None` if the time is outside the calendar's range.
    fn ticks(&self, nanoseconds: i128) -> Option<i64> {
        let [kept, unit] = [self.precision, self.unit()].map(|unit| i128::from(ticks_per_second(unit)));
        DateTime::from_timestamp((nanoseconds / BILLION).try_into().ok()?, 0)?;
        (nanoseconds.div_euclid(BILLION / kept) * (unit / kept)).try_into().ok()
    }

    fn of_counts(&self, counts: &ArrayRef, unit: TimeUnit) -> Result<Int64Array> {
        let counts = counts.as_primitive::<Decimal128Type>();
        let convert = |(row, count): (usize, Option<i128>)| match count {
            // A double's last digits are noise, which rounding to the microsecond removes.
            Some(count) => {
                match self.ticks(rounded(count / i128::from(ticks_per_second(unit)), unit, self.precision)) {
                    None => self.fail(|| format!("overflow: {} is past any timestamp", counts.value_as_string(row))),
                    ticks => Ok(ticks),
                }
            }
            None => Ok(None),
        };
        counts.iter().enumerate().map(convert).collect()
    }

    /// Each text is read by the first of the formats that fits it, or as ISO 8601 if there are none.
    fn of_text(&self, texts: &ArrayRef, formats: &[ArrayRef]) -> Result<Int64Array> {
        let mut formats: Vec<_> = formats.iter().map(|it| (it.as_string_view(), Compiled::new(Format::new))).collect();
        let convert = |(row, text): (usize, Option<&str>)| {
            let Some(text) = text else { return Ok(None) };
            let mut time = formats.is_empty().then(|| string_to_datetime(&Utc, text.trim()).ok());
            for (patterns, compiled) in &mut formats {
                if time.flatten().is_none() && patterns.is_valid(row) {
                    time = Some(compiled.get(patterns.value(row))?.read(text));
                }
            }
            let Some(time) = time else { return Ok(None) };
            match time.and_then(|time| self.ticks(nanoseconds(time))) {
                None => self
                    .fail(|| format!("{} is not a time in that format; {TRY} gives NULL for such text", shown(text))),
                ticks => Ok(ticks),
            }
        };
        texts.as_string_view().iter().enumerate().map(convert).collect()
    }

    fn fail(&self, reason: impl Fn() -> String) -> Result<Option<i64>> {
        if self.name == TRY { Ok(None) } else { Err(exec_datafusion_err!("{}: {}", self.name, reason())) }
    }
}

pub(super) fn nanoseconds(time: DateTime<Utc>) -> i128 {
    i128::from(time.timestamp()) * BILLION + i128::from(time.timestamp_subsec_nanos())
}

fn rounded(nanoseconds: i128, counts: TimeUnit, precision: TimeUnit) -> i128 {
    if counts < precision { nanoseconds.saturating_add(500) } else { nanoseconds }
}

struct Format {
    items: Vec<Item<'static>>,
    /// Whether the pattern ends in `%Z`, a zone name such as `Europe/Oslo`, which chrono would ignore.
    names_zone: bool,
}

impl Format {
    fn new(pattern: &str) -> Result<Self> {
        let format = strftime(pattern)?;
        let local = format.trim_end().strip_suffix(" %Z");
        let items = StrftimeItems::new(local.unwrap_or(&format)).parse_to_owned().ok();
        let items = items.filter(|_| !local.unwrap_or(&format).contains("%Z"));
        let items = items.ok_or_else(|| exec_datafusion_err!("`%Z` in `{pattern}` must come last, after a space"))?;
        Ok(Self { items, names_zone: local.is_some() })
    }

    /// Parses `text`. A time with no offset is in UTC, and missing fields default to the start of the year or the day.
    fn read(&self, text: &str) -> Option<DateTime<Utc>> {
        let (text, zone) = if self.names_zone { text.rsplit_once(' ')? } else { (text, UTC) };
        let mut fields = Parsed::new();
        chrono::format::parse(&mut fields, text, self.items.iter()).ok()?;
        if fields.timestamp().is_none() {
            fill_in(&mut fields).ok()?;
        }
        if self.names_zone {
            let zone = Zone::named(zone).ok()?;
            let local = fields.to_naive_datetime_with_offset(0).ok()?;
            return Some(zone.instant_of(local)?.and_utc());
        } else if fields.offset().is_none() {
            fields.set_offset(0).ok()?;
        }
        Some(fields.to_datetime().ok()?.to_utc())
    }
}

fn fill_in(fields: &mut Parsed) -> chrono::ParseResult<()> {
    if fields.day().is_none() && fields.ordinal().is_none() && fields.weekday().is_none() {
        fields.set_day(1)?;
        fields.set_month(fields.month().unwrap_or(1).into())?;
    }
    if fields.hour_mod_12().is_none() {
        fields.set_hour(0)?;
    }
    fields.set_minute(fields.minute().unwrap_or(0).into())
}
