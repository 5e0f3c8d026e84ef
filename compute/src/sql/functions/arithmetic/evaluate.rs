//! Evaluates an operator on operands of the types that `types` chose. An error names the values that caused it.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Datum, Float64Array, RecordBatch};
use datafusion::arrow::compute::kernels::numeric::{add, div, mul, neg, rem, sub};
use datafusion::arrow::compute::{cast_with_options, try_binary};
use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, Decimal128Type, Float64Type, TimeUnit};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::common::format::DEFAULT_CAST_OPTIONS;
use datafusion::common::{ScalarValue, exec_datafusion_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::Operator::{self, *};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, Column};

use super::NAMES;
use super::types::digits;
use crate::floats::with_one_nan;
use crate::type_names::type_name;

/// A column, or one value that stands for every row.
#[derive(Clone)]
struct Operand {
    values: ArrayRef,
    is_scalar: bool,
}

impl Datum for Operand {
    fn get(&self) -> (&dyn Array, bool) {
        (&*self.values, self.is_scalar)
    }
}

impl Operand {
    fn new(value: &ColumnarValue) -> Result<Self> {
        Ok(match value {
            ColumnarValue::Array(values) => Self { values: values.clone(), is_scalar: false },
            ColumnarValue::Scalar(value) => Self { values: value.to_array()?, is_scalar: true },
        })
    }

    fn cast(&self, to: &DataType) -> Result<Self> {
        Ok(Self { values: cast(&self.values, to)?, ..*self })
    }

    fn row(&self, row: usize) -> Self {
        Self { values: self.values.slice(if self.is_scalar { 0 } else { row }, 1), is_scalar: true }
    }

    /// The values as an array. A scalar is repeated for each row of `other`.
    fn broadcast_to(&self, other: &Self) -> Result<ArrayRef> {
        match self.is_scalar {
            true => ScalarValue::try_from_array(&self.values, 0)?.to_array_of_size(other.values.len()),
            false => Ok(self.values.clone()),
        }
    }
}

fn cast(values: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(values, to, &DEFAULT_CAST_OPTIONS)?)
}

pub(super) fn invoke(operator: Operator, call: &ScalarFunctionArgs) -> Result<ColumnarValue> {
    let left = Operand::new(&call.args[0])?;
    let right = Operand::new(&call.args[1])?;
    let values = evaluate(operator, &left, &right, call.return_type()).map_err(|error| {
        let mut rows = (0..call.number_rows).map(|row| [left.row(row), right.row(row)]);
        let failing = rows.find(|[left, right]| evaluate(operator, left, right, call.return_type()).is_err());
        failing.and_then(|operands| failure(operator, &operands, call).ok()).unwrap_or(error)
    })?;
    Ok(match left.is_scalar && right.is_scalar {
        true => ColumnarValue::Scalar(ScalarValue::try_from_array(&values, 0)?),
        false => ColumnarValue::Array(values),
    })
}

fn failure(operator: Operator, operands: &[Operand; 2], call: &ScalarFunctionArgs) -> Result<DataFusionError> {
    let [left, right] = [0, 1].map(|side| array_value_to_string(&operands[side].values, 0));
    let left = left?;
    let right = right?;
    let to = call.return_type();
    let names = call.arg_fields.iter().map(|field| field.name()).filter(|name| is_users_name(name));
    let columns = names.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" and ");
    let place = if columns.is_empty() { columns } else { format!(", from {columns}") };
    Ok(match operator {
        Divide | Modulo if right.parse::<f64>() == Ok(0.0) => {
            exec_datafusion_err!("division by zero: {left} {operator} {right}{place}; nullif(x, 0) gives NULL instead")
        }
        _ => {
            let advice = if to.is_integer() { "; cast to decimal(38) or double" } else { "" };
            exec_datafusion_err!("overflow: {left} {operator} {right}{place}, does not fit {}{advice}", type_name(to))
        }
    })
}

/// Whether a field's name is a user's column. DataFusion also names literals, calls, and columns that its optimiser
/// adds.
fn is_users_name(name: &str) -> bool {
    !(name.is_empty() || name == "lit" || name.starts_with("__") || name.contains('('))
        && NAMES.iter().all(|(_, own)| *own != name)
}

fn evaluate(operator: Operator, left: &Operand, right: &Operand, to: &DataType) -> Result<ArrayRef> {
    match (left.values.data_type(), operator, right.values.data_type()) {
        (_, BitwiseShiftLeft | BitwiseShiftRight, _) => shift(operator, left, right, to),
        (UInt64, ..) | (_, _, UInt64) => whole_numbers(left, right, to, checked(operator)),
        (Decimal128(..) | Decimal256(..), Divide, _) => quotient(left, right),
        (Decimal128(..), ..) => decimals(operator, left, right, to),
        (Date32, _, Int64) | (Int64, _, Date32) => {
            let days = kernel(operator, &left.cast(&Int64)?, &right.cast(&Int64)?)?;
            let dates = cast(&cast(&days, &Int32)?, to)?;
            // Fail on a date outside the calendar's range, since it could not be printed.
            cast(&dates, &Timestamp(TimeUnit::Microsecond, None)).map(|_| dates)
        }
        (Date32, _, Time64(_)) | (Time64(_), _, Date32) | (Time64(_), _, Time64(_)) => {
            let microseconds = |side: &Operand| match side.values.data_type() {
                Date32 => side.cast(to)?.cast(&Int64),
                _ => side.cast(&Int64),
            };
            cast(&kernel(operator, &microseconds(left)?, &microseconds(right)?)?, to)
        }
        (Date32 | Date64, _, Date32 | Date64) | (Time32(_) | Time64(_), ..) | (_, _, Time32(_) | Time64(_)) => {
            with_datafusion(operator, left, right)
        }
        _ => kernel(operator, left, right),
    }
}

/// Arrow's kernels, which check for overflow.
fn kernel(operator: Operator, left: &dyn Datum, right: &dyn Datum) -> Result<ArrayRef> {
    let kernel = match operator {
        Plus => add,
        Minus => sub,
        Multiply => mul,
        Divide => div,
        _ => rem,
    };
    Ok(with_one_nan(kernel(left, right)?))
}

/// Evaluates with DataFusion's operator, which handles the days between dates and times of day that wrap at midnight.
fn with_datafusion(operator: Operator, left: &Operand, right: &Operand) -> Result<ArrayRef> {
    let operands =
        RecordBatch::try_from_iter([("left", left.broadcast_to(right)?), ("right", right.broadcast_to(left)?)])?;
    let expr = BinaryExpr::new(Arc::new(Column::new("left", 0)), operator, Arc::new(Column::new("right", 1)));
    expr.evaluate(&operands)?.into_array(operands.num_rows())
}

fn decimals(operator: Operator, left: &Operand, right: &Operand, to: &DataType) -> Result<ArrayRef> {
    let [(_, left_scale), (_, right_scale), (precision, scale)] =
        [left.values.data_type(), right.values.data_type(), to].map(digits);
    let is_rounded = operator == Multiply && scale < left_scale + right_scale;
    if !is_rounded && let Ok(values) = kernel(operator, left, right) {
        // 128 bits hold a little more than 38 digits.
        if precision == DECIMAL128_MAX_PRECISION {
            values.as_primitive::<Decimal128Type>().validate_decimal_precision(precision)?;
        }
        return Ok(values);
    }
    // Retry in 256 bits, since the result may fit even if an intermediate value does not.
    let wide = |side: &Operand, scale| side.cast(&Decimal256(DECIMAL128_MAX_PRECISION, scale));
    cast(&kernel(operator, &wide(left, left_scale)?, &wide(right, right_scale)?)?, to)
}

/// Divides decimals as doubles. Both sides are first scaled to integers, which doubles hold exactly, so 0.3 / 0.1 is 3.
fn quotient(left: &Operand, right: &Operand) -> Result<ArrayRef> {
    let scale = digits(left.values.data_type()).1.max(digits(right.values.data_type()).1);
    let scaled = |side: &Operand| -> Result<Operand> {
        let factor = |from: i8| 10f64.powi((scale - from).into());
        let values: ArrayRef = match side.values.as_primitive_opt::<Decimal128Type>() {
            Some(narrow) => {
                let factor = factor(narrow.scale());
                Arc::new(narrow.unary::<_, Float64Type>(|value| value as f64 * factor))
            }
            None => mul(&side.cast(&Float64)?, &Float64Array::new_scalar(factor(0)))?,
        };
        Ok(Operand { values, ..*side })
    };
    let quotients = div(&scaled(left)?, &scaled(right)?)?;
    match quotients.as_primitive::<Float64Type>().iter().flatten().all(f64::is_finite) {
        true => Ok(quotients),
        false => Err(ArrowError::DivideByZero.into()),
    }
}

/// Shifts by multiplying or dividing by a power of two, so that overflow is an error.
fn shift(operator: Operator, left: &Operand, right: &Operand, to: &DataType) -> Result<ArrayRef> {
    whole_numbers(left, right, to, |value, places| match (operator, u32::try_from(places).ok()?.min(64)) {
        (BitwiseShiftLeft, places) => value.checked_mul(1 << places),
        (_, places) => Some(value >> places),
    })
}

fn checked(operator: Operator) -> fn(i128, i128) -> Option<i128> {
    match operator {
        Plus => i128::checked_add,
        Minus => i128::checked_sub,
        Multiply => i128::checked_mul,
        Divide => i128::checked_div,
        _ => i128::checked_rem,
    }
}

/// Computes in 128 bits, which hold signed and unsigned 64-bit integers alike.
fn whole_numbers(
    left: &Operand,
    right: &Operand,
    to: &DataType,
    operation: impl Fn(i128, i128) -> Option<i128>,
) -> Result<ArrayRef> {
    let wide = Decimal128(DECIMAL128_MAX_PRECISION, 0);
    let (left, right) = (cast(&left.broadcast_to(right)?, &wide)?, cast(&right.broadcast_to(left)?, &wide)?);
    let checked = |left, right| operation(left, right).ok_or_else(|| ArrowError::ArithmeticOverflow(String::new()));
    let values = try_binary::<_, _, _, Decimal128Type>(
        left.as_primitive::<Decimal128Type>(),
        right.as_primitive::<Decimal128Type>(),
        checked,
    )?;
    cast(&values.with_data_type(wide), to)
}

pub(in crate::sql) fn negate(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    neg(&arguments[0]).map_err(|_| exec_datafusion_err!("overflow: -({}) does not fit bigint", i64::MIN))
}
