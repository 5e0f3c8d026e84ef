//! A Parquet leaf column, and the conversion of its stored values to a canonical type.
//!
//! The `parquet` crate overflows an INT96 timestamp or drops its nanoseconds, and drops an INTERVAL's months. So both
//! are read as twelve raw bytes, and decoded here.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array, IntervalMonthDayNanoArray};
use datafusion::arrow::compute::{CastOptions, cast, cast_with_options};
use datafusion::arrow::datatypes::TimeUnit::{Microsecond, Nanosecond};
use datafusion::arrow::datatypes::{DataType, Date32Type, Int64Type, IntervalMonthDayNano, TimestampMicrosecondType};
use parquet::basic::{ConvertedType, Type as PhysicalType};
use parquet::errors::ParquetError;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{ColumnDescriptor, Type, TypePtr};

use super::calendar::{Calendar, JULIAN_DAY_OF_1970, MICROS_PER_DAY, spark_version};
use crate::error::{Result, TaskError, fatal};
use crate::floats::with_one_nan;
use crate::formats::directory::types::{canonical_type, is_in_nanoseconds, with_unit};

pub(super) const NANOS_PER_MICRO: i64 = 1000;

pub(super) struct Leaf {
    /// The index of its column chunk in a row group.
    pub(super) index: usize,
    stated: DataType,
    storage: Storage,
    calendar: Calendar,
    /// Whether the unit is nanoseconds, and the writer is not Spark, which has only microseconds.
    pub(super) may_hold_nanoseconds: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Storage {
    Plain,
    Int96,
    Interval,
}

impl Storage {
    fn of(leaf: &Type) -> Self {
        match (leaf.get_physical_type(), leaf.get_basic_info().converted_type()) {
            (PhysicalType::INT96, _) => Self::Int96,
            (_, ConvertedType::INTERVAL) => Self::Interval,
            _ => Self::Plain,
        }
    }
}

pub(super) fn is_decoded_here(leaf: &ColumnDescriptor) -> bool {
    Storage::of(leaf.self_type()) != Storage::Plain
}

/// A schema in which the columns that are decoded here are plain bytes.
pub(super) fn with_raw_bytes(node: &TypePtr) -> Result<TypePtr, ParquetError> {
    Ok(Arc::new(match &**node {
        Type::GroupType { basic_info, fields } => {
            let fields = fields.iter().map(with_raw_bytes).collect::<Result<_, _>>()?;
            Type::GroupType { basic_info: basic_info.clone(), fields }
        }
        leaf if Storage::of(leaf) == Storage::Plain => leaf.clone(),
        leaf => Type::primitive_type_builder(leaf.name(), PhysicalType::FIXED_LEN_BYTE_ARRAY)
            .with_repetition(leaf.get_basic_info().repetition())
            .with_length(12)
            .build()?,
    }))
}

impl Leaf {
    /// `stated` is the Arrow type that the `parquet` crate would give the column.
    pub(super) fn new(file: &FileMetaData, index: usize, stated: &DataType) -> Self {
        let storage = Storage::of(file.schema_descr().column(index).self_type());
        let calendar = match (storage, stated) {
            (Storage::Int96, _) => Calendar::of(file, true),
            (_, DataType::Date32 | DataType::Timestamp(_, Some(_))) => Calendar::of(file, false),
            _ => Calendar::Gregorian,
        };
        let is_sparks_int96 = storage == Storage::Int96 && spark_version(file).is_some();
        let may_hold_nanoseconds = is_in_nanoseconds(stated) && !is_sparks_int96;
        // Spark uses INT96 only for instants. Impala and others store local times in it.
        let stated =
            if is_sparks_int96 { DataType::Timestamp(Microsecond, Some("UTC".into())) } else { stated.clone() };
        Self { index, stated, storage, calendar, may_hold_nanoseconds }
    }

    /// Whether the footer's minimum and maximum can be used without conversion.
    pub(super) fn is_plain(&self) -> bool {
        self.storage == Storage::Plain && self.calendar == Calendar::Gregorian
    }

    /// Converts decoded values to their [`canonical_type`]. Times stay in nanoseconds only if some value needs that.
    pub(super) fn restore(&self, decoded: &ArrayRef) -> Result<ArrayRef> {
        let values = match self.storage {
            Storage::Int96 if !decoded.data_type().is_null() => from_int96(decoded, &self.stated)?,
            Storage::Interval if !decoded.data_type().is_null() => from_interval(decoded),
            _ if is_in_nanoseconds(decoded.data_type()) => without_needless_nanoseconds(decoded)?,
            _ => {
                let strictly = CastOptions { safe: false, ..CastOptions::default() };
                let values = cast_with_options(decoded, &canonical_type(decoded.data_type()), &strictly);
                with_one_nan(values.map_err(|_| out_of_range())?)
            }
        };
        if self.calendar == Calendar::Gregorian { Ok(values) } else { rebase(values, self.calendar) }
    }
}

fn out_of_range() -> TaskError {
    fatal!("a value is too large for its type")
}

fn without_needless_nanoseconds(times: &ArrayRef) -> Result<ArrayRef> {
    let nanos = cast(times, &DataType::Int64)?;
    let needed = nanos.as_primitive::<Int64Type>().iter().flatten().any(|nanos| nanos % NANOS_PER_MICRO != 0);
    Ok(cast(times, &with_unit(times.data_type(), if needed { Nanosecond } else { Microsecond }))?)
}

/// Decodes INT96 timestamps: the nanoseconds within the day, and then the Julian day number.
fn from_int96(bytes: &ArrayRef, stated: &DataType) -> Result<ArrayRef> {
    let parts = |value: &[u8]| {
        let nanos = i64::from_le_bytes(*value.first_chunk()?);
        let day = i32::from_le_bytes(*value.last_chunk()?);
        // Spark's conversion overflows in the last 7,000 years of its range, and wrapping here undoes that.
        let midnight = (i64::from(day) - JULIAN_DAY_OF_1970).wrapping_mul(MICROS_PER_DAY);
        Some((midnight.wrapping_add(nanos / NANOS_PER_MICRO), nanos % NANOS_PER_MICRO))
    };
    let values = || bytes.as_fixed_size_binary().iter().map(|value| value.and_then(parts));
    if values().flatten().all(|(_, nanos)| nanos == 0) {
        let micros: Int64Array = values().map(|value| value.map(|(micros, _)| micros)).collect();
        return Ok(cast(&micros, &with_unit(stated, Microsecond))?);
    }
    let in_nanos = |(micros, nanos): (i64, i64)| {
        let sum = i128::from(micros) * i128::from(NANOS_PER_MICRO) + i128::from(nanos);
        i64::try_from(sum).map_err(|_| fatal!("some values have nanoseconds, which hold only the years 1678 to 2261"))
    };
    let nanos: Int64Array = values().map(|value| value.map(in_nanos).transpose()).collect::<Result<_>>()?;
    Ok(cast(&nanos, &with_unit(stated, Nanosecond))?)
}

/// Decodes INTERVAL values: months, days and milliseconds.
fn from_interval(bytes: &ArrayRef) -> ArrayRef {
    let interval = |value: &[u8]| {
        let &[months, days, millis] = value.as_chunks().0 else { return None };
        let nanos = i64::from(u32::from_le_bytes(millis)) * 1_000_000;
        Some(IntervalMonthDayNano::new(i32::from_le_bytes(months), i32::from_le_bytes(days), nanos))
    };
    let values = bytes.as_fixed_size_binary().iter().map(|value| value.and_then(interval));
    Arc::new(values.collect::<IntervalMonthDayNanoArray>())
}

fn rebase(values: ArrayRef, calendar: Calendar) -> Result<ArrayRef> {
    let ambiguous = || {
        fatal!(
            "a time before 1900 is in Spark's legacy calendar, and not in UTC; have Spark write the file again, with \
             `spark.sql.parquet.datetimeRebaseModeInWrite` and `int96RebaseModeInWrite` set to CORRECTED"
        )
    };
    Ok(match values.data_type() {
        DataType::Date32 => {
            let date = |days: i32| calendar.date(days.into()).and_then(|days| days.try_into().ok());
            let dates = values.as_primitive::<Date32Type>();
            Arc::new(dates.try_unary::<_, Date32Type, _>(|days| date(days).ok_or_else(out_of_range))?)
        }
        DataType::Timestamp(Microsecond, zone) => {
            let instant = |micros| calendar.instant(micros).ok_or_else(ambiguous);
            let times = values.as_primitive::<TimestampMicrosecondType>();
            Arc::new(times.try_unary::<_, TimestampMicrosecondType, _>(instant)?.with_timezone_opt(zone.clone()))
        }
        _ => values,
    })
}
