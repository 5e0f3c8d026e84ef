//! `sum` with overflow checks, for the types that do not fit 128 bits: intervals, and decimals of more than 38 digits.

use datafusion::arrow::array::{Array, ArrayRef, ArrowNativeTypeOp, ArrowNumericType, AsArray};
use datafusion::arrow::compute::sum_checked;
use datafusion::arrow::datatypes::{DataType, Decimal256Type, IntervalMonthDayNanoType};
use datafusion::common::{ScalarValue, exec_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::Accumulator;

use crate::type_names::type_name;

pub(super) fn checked_sum(result: &DataType) -> Option<Box<dyn Accumulator>> {
    let result = result.clone();
    match result {
        DataType::Interval(_) => Some(Box::new(CheckedSum::<IntervalMonthDayNanoType> { sum: None, result })),
        DataType::Decimal256(..) => Some(Box::new(CheckedSum::<Decimal256Type> { sum: None, result })),
        _ => None,
    }
}

#[derive(Debug)]
struct CheckedSum<T: ArrowNumericType> {
    sum: Option<T::Native>,
    result: DataType,
}

impl<T: ArrowNumericType + std::fmt::Debug> Accumulator for CheckedSum<T> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let overflow = |_| exec_datafusion_err!("overflow: a sum does not fit {}", type_name(values[0].data_type()));
        if let Some(more) = sum_checked(values[0].as_primitive::<T>()).map_err(overflow)? {
            self.sum = Some(self.sum.unwrap_or_default().add_checked(more).map_err(overflow)?);
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(states)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::new_primitive::<T>(self.sum, &self.result)
    }

    fn size(&self) -> usize {
        size_of_val(self)
    }
}
