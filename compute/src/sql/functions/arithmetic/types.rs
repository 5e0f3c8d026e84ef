//! The operand types and the result type of each arithmetic operator.

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, IntervalUnit, TimeUnit};
use datafusion::common::utils::take_function_args;
use datafusion::common::{plan_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::Operator::{self, *};
use datafusion::logical_expr::binary::BinaryTypeCoercer;

use crate::sql::types::{TIMESTAMP, common_time};
use crate::type_names::type_name;

/// A product that would need more than 38 digits is rounded, but never to fewer places than this.
const MIN_ROUNDED_SCALE: i8 = 18;
const INTERVAL: DataType = Interval(IntervalUnit::MonthDayNano);

pub(super) fn operands(operator: Operator, given: &[DataType]) -> Result<[DataType; 2]> {
    let [left, right] = take_function_args(&operator.to_string(), given)?;
    let both = match (left, right) {
        (Null, Null) => Some([Int64, Int64]),
        (Null, other) | (other, Null) if other.is_numeric() => numbers(operator, other, other),
        _ if left.is_numeric() && right.is_numeric() => numbers(operator, left, right),
        _ => times(operator, left, right),
    };
    both.filter(|both| result(operator, both).is_ok()).ok_or_else(|| {
        plan_datafusion_err!("there is no operator for {} {operator} {}", type_name(left), type_name(right))
    })
}

fn numbers(operator: Operator, left: &DataType, right: &DataType) -> Option<[DataType; 2]> {
    let either = |test: fn(&DataType) -> bool| test(left) || test(right);
    let integers = left.is_integer() && right.is_integer();
    Some(match operator {
        BitwiseShiftLeft | BitwiseShiftRight if integers => [if *left == UInt64 { UInt64 } else { Int64 }, Int64],
        BitwiseShiftLeft | BitwiseShiftRight => return None,
        _ if *left == Float32 && *right == Float32 => [Float32, Float32],
        _ if either(DataType::is_floating) => [Float64, Float64],
        _ if integers => [left, right].map(|it| if *it == UInt64 { UInt64 } else { Int64 }),
        _ => {
            let is_wide = either(|it| matches!(it, Decimal256(..)));
            [left, right]
                .map(digits)
                .map(|(all, scale)| if is_wide { Decimal256(all, scale) } else { Decimal128(all, scale) })
        }
    })
}

/// The precision and scale of an exact number.
pub(super) fn digits(number: &DataType) -> (u8, i8) {
    match *number {
        Decimal32(all, scale) | Decimal64(all, scale) | Decimal128(all, scale) | Decimal256(all, scale) => (all, scale),
        Int8 | UInt8 => (3, 0),
        Int16 | UInt16 => (5, 0),
        Int32 | UInt32 => (10, 0),
        Int64 => (19, 0),
        _ => (20, 0),
    }
}

fn times(operator: Operator, left: &DataType, right: &DataType) -> Option<[DataType; 2]> {
    let flipped = || time_and_amount(operator, right, left).map(|[right, left]| [left, right]);
    let own =
        time_and_amount(operator, left, right).or_else(|| flipped().filter(|_| matches!(operator, Plus | Multiply)));
    let native = || BinaryTypeCoercer::new(left, &operator, right).get_input_types().ok().map(<[_; 2]>::from);
    let is_time = |it: &DataType| it.is_temporal() || it.is_null();
    own.or_else(|| native().filter(|_| is_time(left) && is_time(right)))
}

/// The operand types of time arithmetic, where DataFusion would drop the hours or use nanoseconds, which end in 2262.
fn time_and_amount(operator: Operator, time: &DataType, amount: &DataType) -> Option<[DataType; 2]> {
    Some(match (time, operator, amount) {
        (Date32 | Date64, Plus | Minus, days) if days.is_integer() => [Date32, Int64],
        (Date32 | Date64 | Timestamp(..), Plus | Minus, Interval(_)) => [common_time(time, &TIMESTAMP)?, INTERVAL],
        (Date32 | Date64 | Timestamp(..), Plus | Minus, Duration(unit)) => {
            let time = common_time(time, &Timestamp(*unit, None))?;
            let Timestamp(unit, _) = time else { return None };
            [time, Duration(unit)]
        }
        (Date32 | Date64, Plus, Time32(_) | Time64(_)) => [Date32, Time64(TimeUnit::Microsecond)],
        (Time32(_) | Time64(_), Minus, Time32(_) | Time64(_)) => [0; 2].map(|_| Time64(TimeUnit::Microsecond)),
        (_, Minus, _) if let Some(both) = common_time(time, amount).filter(|_| !time.is_string()) => {
            [both.clone(), both]
        }
        (Interval(_), Multiply, factor) if factor.is_integer() => [INTERVAL, Int64],
        (Interval(_), Multiply | Divide, factor) if factor.is_numeric() => [INTERVAL, Float64],
        _ => return None,
    })
}

pub(super) fn result(operator: Operator, [left, right]: &[DataType; 2]) -> Result<DataType> {
    Ok(match (left, operator, right) {
        (_, BitwiseShiftLeft | BitwiseShiftRight, _) if left.is_integer() => left.clone(),
        (_, BitwiseShiftLeft | BitwiseShiftRight, _) => return plan_err!("only integers can be shifted"),
        (UInt64, ..) | (_, _, UInt64) => Int64,
        (Decimal128(..) | Decimal256(..), Divide, _) => Float64,
        (Decimal128(..), Multiply, _) => product(left, right),
        (Date32, _, Int64) | (Int64, _, Date32) => Date32,
        (Date32, _, Time64(_)) | (Time64(_), _, Date32) => TIMESTAMP,
        (Interval(_), Multiply | Divide, Int64 | Float64) | (Int64 | Float64, Multiply, Interval(_)) => INTERVAL,
        (Time64(unit), Minus, Time64(_)) => Duration(*unit),
        _ => BinaryTypeCoercer::new(left, &operator, right).get_result_type()?,
    })
}

fn product(left: &DataType, right: &DataType) -> DataType {
    let ((left_digits, left_scale), (right_digits, right_scale)) = (digits(left), digits(right));
    let all = left_digits + right_digits + 1;
    let scale = left_scale + right_scale;
    let excess = all.min(DECIMAL256_MAX_PRECISION).saturating_sub(DECIMAL128_MAX_PRECISION) as i8;
    let least = MIN_ROUNDED_SCALE.max(left_scale).max(right_scale).min(scale);
    Decimal128(all.min(DECIMAL128_MAX_PRECISION), (scale - excess).max(least))
}
