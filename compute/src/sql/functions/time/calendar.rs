//! `date_trunc` to a week or more, and the fields of a duration.

use std::sync::Arc;

use chrono::{Datelike, NaiveDate, TimeDelta};
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Date32Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType};
use datafusion::arrow::temporal_conversions::SECONDS_IN_DAY;
use datafusion::common::{exec_datafusion_err, exec_err};
use datafusion::error::Result;

use super::zones::ticks_per_second;

/// Takes a timestamp with no zone or in UTC, and a unit that is the same in every row.
pub(in crate::sql::functions) fn calendar_trunc(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let times = &arguments[0];
    let units = cast(&arguments[1].slice(0, arguments[1].len().min(1)), &DataType::Utf8View)?;
    let unit = units.as_string_view().iter().flatten().next().unwrap_or_default().to_lowercase();
    let start: fn(NaiveDate) -> Option<NaiveDate> = match unit.trim_end_matches('s') {
        "week" => |day| day.checked_sub_signed(TimeDelta::days(day.weekday().num_days_from_monday().into())),
        "month" => |day| day.with_day(1),
        "quarter" => |day| day.with_day(1)?.with_month0(day.month0() / 3 * 3),
        _ => |day| day.with_ordinal(1),
    };
    let per_day = ticks_per_day(times)?;
    let truncate = |ticks: i64| {
        let day = Date32Type::to_naive_date_opt(ticks.div_euclid(per_day).try_into().ok()?)?;
        i64::from(Date32Type::from_naive_date(start(day)?)).checked_mul(per_day)
    };
    let ticks = cast(times, &DataType::Int64)?;
    let starts = ticks.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(|ticks| {
        truncate(ticks).ok_or_else(|| exec_datafusion_err!("overflow: date_trunc of a time outside the calendar"))
    })?;
    Ok(cast(&starts, times.data_type())?)
}

/// Converts a duration to days plus a time of day, so that extracting its hours gives 0 to 23 and not a total.
pub(in crate::sql::functions) fn days_and_time(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let per_day = ticks_per_day(&arguments[0])?;
    let nanoseconds_per_tick = SECONDS_IN_DAY * 1_000_000_000 / per_day;
    let ticks = cast(&arguments[0], &DataType::Int64)?;
    let intervals = ticks.as_primitive::<Int64Type>().try_unary::<_, IntervalMonthDayNanoType, _>(|ticks| {
        let days = (ticks / per_day).try_into().map_err(|_| exec_datafusion_err!("overflow: an interval is too long"));
        days.map(|days| IntervalMonthDayNano::new(0, days, ticks % per_day * nanoseconds_per_tick))
    })?;
    Ok(Arc::new(intervals))
}

fn ticks_per_day(times: &ArrayRef) -> Result<i64> {
    match times.data_type() {
        DataType::Timestamp(unit, _) | DataType::Duration(unit) => Ok(ticks_per_second(*unit) * SECONDS_IN_DAY),
        other => exec_err!("{other} has no unit of time"),
    }
}
