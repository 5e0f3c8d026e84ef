//! `percentile_cont`. DataFusion's truncates the interpolation weight to six places, and so gives 9.099999 for 9.1.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, PrimitiveArray, RecordBatch,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Field, FieldRef, Float64Type, Schema, i256};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::percentile_cont::percentile_cont_udaf;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::format_state_name;
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, ColumnarValue, Signature};

/// The fixed-point scale of a fraction, which holds any of 15 digits exactly.
const WHOLE: i128 = 1_000_000_000_000_000;

pub(super) fn percentile_cont() -> Arc<AggregateUDF> {
    Arc::new(PercentileCont(percentile_cont_udaf()).into())
}

/// Wraps DataFusion's function for its name and signature. The planner has already folded `DESC` into the fraction.
#[derive(Debug, PartialEq, Eq, Hash)]
struct PercentileCont(Arc<AggregateUDF>);

impl AggregateUDFImpl for PercentileCont {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn aliases(&self) -> &[String] {
        self.0.aliases()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(if let DataType::Decimal128(..) = arguments[0] { arguments[0].clone() } else { DataType::Float64 })
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let values = DataType::new_list(args.return_type().clone(), true);
        Ok(vec![Arc::new(Field::new(format_state_name(args.name, "values"), values, true))])
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let fraction = fraction(&args)?;
        let distinct = args.is_distinct;
        let data_type = args.return_type().clone();
        Ok(match data_type {
            DataType::Float64 => {
                Box::new(Values::<Float64Type> { all: VecDeque::new(), fraction, distinct, data_type })
            }
            _ => Box::new(Values::<Decimal128Type> { all: VecDeque::new(), fraction, distinct, data_type }),
        })
    }

    fn supports_within_group_clause(&self) -> bool {
        true
    }
}

fn fraction(args: &AccumulatorArgs) -> Result<i128> {
    match args.exprs[1].evaluate(&RecordBatch::new_empty(Arc::new(Schema::empty()))) {
        Ok(ColumnarValue::Scalar(ScalarValue::Float64(Some(fraction @ 0.0..=1.0)))) => {
            Ok((fraction * WHOLE as f64).round() as i128)
        }
        _ => plan_err!("percentile_cont takes a constant from 0 to 1"),
    }
}

trait Interpolate: ArrowPrimitiveType + Debug {
    /// Interpolates linearly. `weight` is the weight of `high`, out of [`WHOLE`].
    fn between(low: Self::Native, high: Self::Native, weight: i128) -> Self::Native;
}

impl Interpolate for Float64Type {
    fn between(low: f64, high: f64, weight: i128) -> f64 {
        let weight = weight as f64 / WHOLE as f64;
        if (high - low).is_finite() { low + (high - low) * weight } else { low * (1.0 - weight) + high * weight }
    }
}

impl Interpolate for Decimal128Type {
    fn between(low: i128, high: i128, weight: i128) -> i128 {
        let [low, high, weight, whole, half] = [low, high, weight, WHOLE, WHOLE / 2].map(i256::from_i128);
        (low + ((high - low) * weight + half) / whole).as_i128()
    }
}

#[derive(Debug)]
struct Values<T: Interpolate> {
    /// The values in arrival order, which is also the order in which they leave a window.
    all: VecDeque<T::Native>,
    fraction: i128,
    distinct: bool,
    data_type: DataType,
}

impl<T: Interpolate> Accumulator for Values<T> {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        self.all.extend(cast(&arguments[0], &self.data_type)?.as_primitive::<T>().iter().flatten());
        Ok(())
    }

    fn retract_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        self.all.drain(..arguments[0].len() - arguments[0].logical_null_count());
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        states[0].as_list::<i32>().iter().flatten().try_for_each(|values| self.update_batch(&[values]))
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let values =
            PrimitiveArray::<T>::from_iter_values(self.all.iter().copied()).with_data_type(self.data_type.clone());
        Ok(vec![SingleRowListArrayBuilder::new(Arc::new(values)).build_list_scalar()])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut values = Vec::from(self.all.clone());
        let order = |a: &T::Native, b: &T::Native| a.compare(*b);
        if self.distinct {
            values.sort_unstable_by(order);
            values.dedup_by(|a, b| a.is_eq(*b));
        }
        let value = values.len().checked_sub(1).map(|last| {
            let index = self.fraction * last as i128 / WHOLE;
            let weight = self.fraction * last as i128 % WHOLE;
            let (_, &mut low, above) = values.select_nth_unstable_by(index as usize, order);
            match above.iter().copied().min_by(order) {
                Some(high) if weight > 0 => T::between(low, high, weight),
                _ => low,
            }
        });
        ScalarValue::new_primitive::<T>(value, &self.data_type)
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.all.capacity() * size_of::<T::Native>()
    }
}
