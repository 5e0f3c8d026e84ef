//! Times, in microseconds so that they reach from the year 1 to 9999. DataFusion's nanoseconds end in 2262.

pub(super) mod calendar;
pub(super) mod parse;
pub(super) mod patterns;
pub(super) mod zones;

use std::sync::Arc;

use chrono::Utc;
use datafusion::arrow::array::{ArrayRef, AsArray, Decimal128Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion::arrow::datatypes::{
    DataType, DurationMicrosecondType, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
};
use datafusion::arrow::temporal_conversions::MICROSECONDS_IN_DAY;
use datafusion::common::exec_datafusion_err;
use datafusion::error::Result;

pub(super) const NANOSECONDS: DataType = DataType::Decimal128(38, 0);

/// An interval's length for comparisons, with 30 days to a month as in PostgreSQL. Arrow compares the days before the
/// hours, which makes 48 hours less than one day.
pub(super) fn interval_length(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let length = |IntervalMonthDayNano { months, days, nanoseconds }| {
        let days = (i64::from(months) * 30 + i64::from(days)).checked_mul(MICROSECONDS_IN_DAY);
        days.and_then(|days| days.checked_add(nanoseconds / 1000))
            .ok_or_else(|| exec_datafusion_err!("overflow: an interval of {months} months is too long to compare"))
    };
    let intervals = arguments[0].as_primitive::<IntervalMonthDayNanoType>();
    Ok(Arc::new(intervals.try_unary::<_, DurationMicrosecondType, _>(length)?))
}

/// Converts a timestamp of any unit, or ISO text, to nanoseconds since 1970, in a type wide enough for any year.
pub(super) fn epoch_nanoseconds(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let counts: Decimal128Array = match arguments[0].data_type() {
        DataType::Timestamp(unit, _) => {
            let factor = i128::from(1_000_000_000 / zones::ticks_per_second(*unit));
            cast(&arguments[0], &DataType::Int64)?.as_primitive::<Int64Type>().unary(|ticks| i128::from(ticks) * factor)
        }
        _ => {
            let read = |text| Ok(parse::nanoseconds(string_to_datetime(&Utc, text)?));
            let texts = cast(&arguments[0], &DataType::Utf8View)?;
            texts.as_string_view().iter().map(|text| text.map(read).transpose()).collect::<Result<_>>()?
        }
    };
    Ok(Arc::new(counts.with_data_type(NANOSECONDS)))
}

/// The seconds since 1970 of a timestamp in microseconds.
pub(super) fn epoch_seconds(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let microseconds = cast(&arguments[0], &DataType::Int64)?;
    Ok(Arc::new(microseconds.as_primitive::<Int64Type>().unary::<_, Int64Type>(|it| it.div_euclid(1_000_000))))
}
