//! `AT TIME ZONE`, as in PostgreSQL: it converts an instant to the zone's local time, and a local time to an instant.
//! Every instant is shown in UTC.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone};
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::array::{AsArray, Int64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{Int64Type, TimeUnit};
use datafusion::common::{exec_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};

use crate::printing::shown;
use crate::sql::functions::Compiled;
use crate::sql::types::{TIMESTAMP, UTC, common_time};

/// The last year in the time zone database's tables of daylight saving time.
const LAST_TABULATED_YEAR: i32 = 2099;

pub(in crate::sql) fn timezone() -> ScalarUDF {
    AtTimeZone(Signature::user_defined(Volatility::Immutable)).into()
}

pub(super) fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

pub(super) struct Zone(Tz);

impl Zone {
    pub(super) fn named(name: &str) -> Result<Self> {
        let unknown = |_| exec_datafusion_err!("{} is no time zone like `Europe/Oslo` or `+02:00`", shown(name));
        name.parse().or_else(|_| name.to_uppercase().parse()).map(Self).map_err(unknown)
    }

    fn offset_at(&self, instant: NaiveDateTime) -> FixedOffset {
        self.0.offset_from_utc_datetime(&in_tabulated_year(instant).unwrap_or(instant)).fix()
    }

    fn clock_at(&self, instant: NaiveDateTime) -> Option<NaiveDateTime> {
        instant.checked_add_offset(self.offset_at(instant))
    }

    /// The instant of a local time. An ambiguous time means the later instant. A skipped one uses the offset before the
    /// change.
    pub(super) fn instant_of(&self, clock: NaiveDateTime) -> Option<NaiveDateTime> {
        let by_offset_on =
            |days| clock.checked_sub_offset(self.offset_at(clock.checked_add_signed(TimeDelta::days(days))?));
        by_offset_on(1).filter(|&instant| self.clock_at(instant) == Some(clock)).or_else(|| by_offset_on(-1))
    }
}

/// Maps a time after the tables' end to the last tabulated year with the same calendar, whose rules it then follows.
fn in_tabulated_year(time: NaiveDateTime) -> Option<NaiveDateTime> {
    let calendar = |year| NaiveDate::from_ymd_opt(year, 1, 1).map(|first| (first.weekday(), first.leap_year()));
    let own = calendar(time.year()).filter(|_| time.year() > LAST_TABULATED_YEAR)?;
    time.with_year((0..=LAST_TABULATED_YEAR).rev().find(|&year| calendar(year) == Some(own))?)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct AtTimeZone(Signature);

impl ScalarUDFImpl for AtTimeZone {
    fn name(&self) -> &str {
        "timezone"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        match given {
            [_, time] if time.is_string() => plan_err!(
                "AT TIME ZONE cannot tell what text means; cast it to timestamptz if it is an instant, \
                 or to timestamp if it is a time on that zone's clocks"
            ),
            [_, Null] => Ok(vec![Utf8View, TIMESTAMP]),
            [_, time] if let Some(time) = common_time(time, &TIMESTAMP) => Ok(vec![Utf8View, time]),
            _ => plan_err!("AT TIME ZONE takes a timestamp and the name of a zone"),
        }
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        let [_, Timestamp(unit, zone)] = &self.coerce_types(given)?[..] else { return Ok(TIMESTAMP) };
        Ok(Timestamp(*unit, zone.is_none().then(|| UTC.into())))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arguments = ColumnarValue::values_to_arrays(&call.args)?;
        let Timestamp(unit, result_zone) = call.return_type() else { return plan_err!("AT TIME ZONE gives a time") };
        let convert = if result_zone.is_some() { Zone::instant_of } else { Zone::clock_at };
        let per_second = ticks_per_second(*unit);
        let mut zones = Compiled::new(Zone::named);
        let moved = |zone: &Zone, ticks: i64| {
            let time = DateTime::from_timestamp(ticks.div_euclid(per_second), 0)?.naive_utc();
            ticks.checked_add((convert(zone, time)? - time).num_seconds() * per_second)
        };
        let ticks = cast(&arguments[1], &Int64)?;
        let rows = arguments[0].as_string_view().iter().zip(ticks.as_primitive::<Int64Type>()).map(|row| {
            let (Some(zone), Some(ticks)) = row else { return Ok(None) };
            let overflow = || exec_datafusion_err!("overflow: a time in {zone} is past any timestamp");
            moved(zones.get(zone)?, ticks).map(Some).ok_or_else(overflow)
        });
        Ok(ColumnarValue::Array(cast(&rows.collect::<Result<Int64Array>>()?, call.return_type())?))
    }
}
