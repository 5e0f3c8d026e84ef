//! Checks the offsets of a `RANGE` frame. DataFusion parses each as its key's type, which may round it or read it as
//! months.

use datafusion::arrow::compute::kernels::cast_utils::parse_interval_month_day_nano;
use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::common::{DFSchema, ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::expr::WindowFunctionParams;
use datafusion::logical_expr::{ExprSchemable, WindowFrameBound};

use crate::type_names::type_name;

/// Returns whether anything changed.
pub(super) fn coerce(window: &mut WindowFunctionParams, schema: &DFSchema) -> Result<bool> {
    let Some(key) = window.order_by.first() else { return Ok(false) };
    let frame = &mut window.window_frame;
    let mut changed = false;
    for bound in [&mut frame.start_bound, &mut frame.end_bound] {
        if let WindowFrameBound::Preceding(value) | WindowFrameBound::Following(value) = bound
            && let ScalarValue::Utf8(Some(offset)) = value
        {
            changed |= coerce_offset(offset, &key.expr.get_type(schema)?)?;
        }
    }
    Ok(changed)
}

fn coerce_offset(offset: &mut String, key: &DataType) -> Result<bool> {
    let places = offset.split_once('.').map_or(0, |(_, fraction)| fraction.trim_end_matches('0').len());
    let has_hours = || parse_interval_month_day_nano(offset).is_ok_and(|interval| interval.nanoseconds != 0);
    let finer = match key {
        Date32 | Date64 if offset.parse::<u32>().is_ok() => {
            offset.push_str(" days");
            return Ok(true);
        }
        _ if key.is_temporal() && offset.parse::<f64>().is_ok() => {
            return plan_err!("RANGE over a {} takes an interval, such as INTERVAL '{offset} days'", type_name(key));
        }
        Date32 | Date64 if has_hours() => "timestamp",
        Decimal128(_, scale) | Decimal256(_, scale) if places > usize::try_from(*scale).unwrap_or(0) => {
            "a finer decimal"
        }
        _ if key.is_integer() && places > 0 => "a decimal",
        _ => return Ok(false),
    };
    plan_err!("the offset {offset} is finer than the {} that RANGE orders by; cast that to {finer}", type_name(key))
}
