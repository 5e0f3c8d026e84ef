//! `sum` and `avg` of integers, decimals and durations, which neither wrap around nor truncate. Floating-point numbers
//! use DataFusion's.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{Field, FieldRef, IntervalUnit};
use datafusion::common::{not_impl_err, plan_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::average::avg_udaf;
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, ReversedUDAF, Signature, Volatility,
};

use super::checked::checked_sum;
use super::totals::{Finalizer, GroupTotals, Total, state_types};
use crate::sql::functions::numbers::with_more_places;
use crate::type_names::type_name;

pub(super) fn sum_and_avg() -> [Arc<AggregateUDF>; 2] {
    let signature = Signature::user_defined(Volatility::Immutable);
    [(sum_udaf(), false), (avg_udaf(), true)].map(|(native, is_average)| {
        Arc::new(ExactAggregate { native, is_average, signature: signature.clone() }.into())
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct ExactAggregate {
    native: Arc<AggregateUDF>,
    is_average: bool,
    signature: Signature,
}

fn is_exact(argument: &DataType) -> bool {
    matches!(argument, Int64 | UInt64 | Decimal128(..) | Duration(_))
}

impl ExactAggregate {
    fn finalizer(&self, args: &AccumulatorArgs) -> Option<Finalizer> {
        let argument = args.expr_fields[0].clone();
        let is_average = self.is_average;
        let result = args.return_type().clone();
        is_exact(argument.data_type()).then_some(Finalizer { is_average, argument, result })
    }

    fn total(&self, args: &AccumulatorArgs) -> Option<Result<Box<dyn Accumulator>>> {
        match (self.finalizer(args), checked_sum(args.return_type())) {
            (Some(finalizer), _) => Some(Ok(Box::new(Total::new(finalizer, args.is_distinct)))),
            (_, Some(_)) if args.is_distinct => Some(not_impl_err!("sum(DISTINCT {})", type_name(args.return_type()))),
            (_, checked) => checked.map(Ok),
        }
    }
}

impl AggregateUDFImpl for ExactAggregate {
    fn name(&self) -> &str {
        self.native.name()
    }

    fn aliases(&self) -> &[String] {
        self.native.aliases()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        Ok(vec![match given {
            [UInt64] => UInt64,
            [whole] if whole.is_integer() || whole.is_null() => Int64,
            [float] if float.is_floating() => Float64,
            [Decimal32(digits, scale) | Decimal64(digits, scale)] => Decimal128(*digits, *scale),
            [Decimal256(..)] if self.is_average => Float64,
            [same @ (Decimal128(..) | Decimal256(..) | Duration(_))] => same.clone(),
            [Interval(_)] if !self.is_average => Interval(IntervalUnit::MonthDayNano),
            _ => {
                let given = given.iter().map(type_name).collect::<Vec<_>>().join(", ");
                return plan_err!("there is no function {}({given})", self.name());
            }
        }])
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        match self.coerce_types(arguments)?[..] {
            [ref decimal @ Decimal128(..)] if self.is_average => Ok(with_more_places(decimal)),
            ref coerced => self.native.return_type(coerced),
        }
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        if !is_exact(args.input_fields[0].data_type()) {
            return self.native.state_fields(args);
        }
        let field = |(name, data_type)| Arc::new(Field::new(format_state_name(args.name, name), data_type, true));
        Ok(state_types(args.is_distinct).into_iter().map(field).collect())
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.total(&args).unwrap_or_else(|| self.native.accumulator(args))
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.total(&args).unwrap_or_else(|| self.native.create_sliding_accumulator(args))
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        !args.is_distinct && checked_sum(args.return_type()).is_none()
    }

    fn create_groups_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        match self.finalizer(&args) {
            Some(finalizer) => Ok(Box::new(GroupTotals::new(finalizer))),
            None => self.native.create_groups_accumulator(args),
        }
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }
}
