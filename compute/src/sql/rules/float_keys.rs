//! Normalizes the keys of sorts, windows and ordered aggregates. Arrow orders floats by their bits, so -0 is less than
//! 0 and a NaN may be least, whereas SQL has one zero and one NaN, which is greatest. Arrow also ranks 25 hours below a
//! day, so intervals are ordered by their length.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::float_semantics::has_float_leaf;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};

use super::common_types::interval_length;
use super::rewrite_expressions;
use crate::sql::call;

pub(super) fn normalize(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    match plan {
        LogicalPlan::Sort(mut sort) => {
            let changed = normalize_each(sort.expr.iter_mut().map(|key| &mut key.expr), sort.input.schema())?;
            Ok(Transformed::new_transformed(LogicalPlan::Sort(sort), changed))
        }
        LogicalPlan::Window(_) => rewrite_expressions(plan, |mut expr, schema| {
            let Expr::WindowFunction(call) = &mut expr else { return Ok(Transformed::no(expr)) };
            let keys = call.params.order_by.iter_mut().map(|key| &mut key.expr).chain(&mut call.params.partition_by);
            let changed = normalize_each(keys, schema)?;
            Ok(Transformed::new_transformed(expr, changed))
        }),
        LogicalPlan::Aggregate(_) => rewrite_expressions(plan, |mut expr, schema| {
            let Expr::AggregateFunction(AggregateFunction { params, .. }) = &mut expr else {
                return Ok(Transformed::no(expr));
            };
            let distinct = params.args.iter_mut().filter(|_| params.distinct);
            let distinct = distinct.filter(|value| value.get_type(schema).is_ok_and(|it| has_float_leaf(&it)));
            let changed = normalize_each(params.order_by.iter_mut().map(|key| &mut key.expr).chain(distinct), schema)?;
            Ok(Transformed::new_transformed(expr, changed))
        }),
        other => Ok(Transformed::no(other)),
    }
}

fn normalize_each<'a>(keys: impl Iterator<Item = &'a mut Expr>, schema: &DFSchema) -> Result<bool> {
    let mut changed = false;
    for key in keys {
        *key = match key.get_type(schema)? {
            floats if has_float_leaf(&floats) => call("normalize_float", vec![std::mem::take(key)]),
            DataType::Interval(_) => interval_length(std::mem::take(key)),
            _ => continue,
        };
        changed = true;
    }
    Ok(changed)
}
