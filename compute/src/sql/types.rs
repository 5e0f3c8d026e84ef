//! Maps SQL's type names to Arrow's types.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::sql::sqlparser::ast::{self, ExactNumberInfo, TimezoneInfo};

/// Microseconds reach from the year 1 to 9999, and are what Spark and DuckDB keep.
pub(super) const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);
/// The zone in which every instant is shown.
pub(super) const UTC: &str = "UTC";
/// The bits of a `float`'s mantissa.
const FLOAT_BITS: u64 = 24;

pub(super) fn instant() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()))
}

/// The common type of a timestamp and another timestamp, a date or ISO text. It is an instant if either is.
pub(super) fn common_time(left: &DataType, right: &DataType) -> Option<DataType> {
    let parts = |time: &DataType| match time {
        DataType::Timestamp(unit, zone) => Some((*unit.max(&TimeUnit::Microsecond), zone.clone())),
        DataType::Date32 | DataType::Date64 => Some((TimeUnit::Microsecond, None)),
        _ => time.is_string().then_some((TimeUnit::Microsecond, None)),
    };
    let ((left_unit, left_zone), (right_unit, right_zone)) = (parts(left)?, parts(right)?);
    let has_timestamp = matches!(left, DataType::Timestamp(..)) || matches!(right, DataType::Timestamp(..));
    has_timestamp.then(|| DataType::Timestamp(left_unit.max(right_unit), left_zone.or(right_zone)))
}

/// Plans the type names that DataFusion would map differently, or does not know.
#[derive(Debug)]
pub(super) struct Types;

impl TypePlanner for Types {
    fn plan_type_field(&self, name: &ast::DataType) -> datafusion::error::Result<Option<FieldRef>> {
        let data_type = match name {
            ast::DataType::Timestamp(places, zone) => {
                let unit = match places {
                    Some(0) => TimeUnit::Second,
                    Some(3) => TimeUnit::Millisecond,
                    None | Some(6) => TimeUnit::Microsecond,
                    Some(9) => TimeUnit::Nanosecond,
                    Some(_) => return Ok(None),
                };
                DataType::Timestamp(
                    unit,
                    matches!(zone, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone).then(|| UTC.into()),
                )
            }
            ast::DataType::Datetime(None) | ast::DataType::TimestampNtz(None) => TIMESTAMP,
            ast::DataType::Float(ExactNumberInfo::Precision(bits)) if *bits > FLOAT_BITS => DataType::Float64,
            ast::DataType::Map(key, value, _) => {
                let [key, value] = [key, value].map(|part| super::named_type(&part.to_string()));
                // A key is looked up by a literal, whose type it must have.
                let key = key.map(|key| if key.is_string() { DataType::Utf8 } else { key });
                let key = Field::new("key", key?, false);
                let value = Field::new("value", value?, true);
                Field::new_map("", "entries", key, value, false, true).data_type().clone()
            }
            _ => return Ok(None),
        };
        Ok(Some(Arc::new(Field::new("", data_type, true))))
    }
}
