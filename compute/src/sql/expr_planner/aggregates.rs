//! Adjusts each call of an aggregate or a window function as it is planned.

use datafusion::arrow::datatypes::DataType;
use datafusion::functions_aggregate::array_agg::array_agg_udaf;
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::logical_expr::expr::{AggregateFunction, NullTreatment, WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::planner::{PlannerResult, RawAggregateExpr, RawWindowExpr};
use datafusion::logical_expr::{Expr, cast, lit};

use super::text_of;
use crate::sql::call;

/// The functions that return unsigned integers. They are cast to `bigint`, which Spark reads and which can go below
/// zero.
const UNSIGNED: [&str; 6] = ["row_number", "rank", "dense_rank", "ntile", "approx_distinct", "regr_count"];
/// The name prefixes of the aggregates that do arithmetic, and so can produce a NaN from infinities.
const MAY_GIVE_NAN: [&str; 9] = ["sum", "avg", "var", "stddev", "covar", "corr", "regr_", "median", "percentile_cont"];

pub(super) fn aggregate(mut expr: RawAggregateExpr) -> PlannerResult<RawAggregateExpr> {
    let name = expr.func.name().to_owned();
    if name == "count" && is_count_of_rows(&expr.args) || name == "grouping" {
        return PlannerResult::Original(expr);
    }
    widen_for_interpolation(&name, &mut expr.args);
    let separator = expr.args.get(1).and_then(text_of).map(lit).filter(|_| name == "string_agg");
    let mut joined_by = None;
    if let ("percentile_cont", [_, fraction]) = (&*name, &mut expr.args[..]) {
        if std::mem::take(&mut expr.order_by).first().is_some_and(|key| !key.asc) {
            *fraction = call("subtract", vec![lit(1i64), std::mem::take(fraction)]);
        }
    } else if !expr.order_by.is_empty() && name == "any_value" {
        // DataFusion's `any_value` ignores its ORDER BY.
        expr.func = first_value_udaf();
        expr.null_treatment = Some(NullTreatment::IgnoreNulls);
    } else if !expr.order_by.is_empty() && separator.is_some() {
        // Each `array_agg` sorts its own values, whereas all the `string_agg`s of a query must share one order.
        expr.func = array_agg_udaf();
        expr.null_treatment = Some(NullTreatment::IgnoreNulls);
        joined_by = separator;
        expr.args.truncate(1);
    }
    let RawAggregateExpr { func, args, distinct, filter, order_by, null_treatment } = expr;
    let value = AggregateFunction::new_udf(func, args, distinct, filter, order_by, null_treatment);
    PlannerResult::Planned(match joined_by {
        Some(separator) => call("array_to_string", vec![Expr::AggregateFunction(value), separator]),
        None => finish(&name, Expr::AggregateFunction(value)),
    })
}

pub(super) fn window(mut expr: RawWindowExpr) -> PlannerResult<RawWindowExpr> {
    let name = expr.func_def.name().to_owned();
    if name == "count" && is_count_of_rows(&expr.args) {
        return PlannerResult::Original(expr);
    }
    widen_for_interpolation(&name, &mut expr.args);
    let RawWindowExpr { func_def, args, partition_by, order_by, window_frame, filter, null_treatment, distinct } = expr;
    let params = WindowFunctionParams { args, partition_by, order_by, window_frame, filter, null_treatment, distinct };
    PlannerResult::Planned(finish(&name, WindowFunction { fun: func_def, params }.into()))
}

/// `count(*)` and `count()`, which DataFusion's own planner expands.
fn is_count_of_rows(arguments: &[Expr]) -> bool {
    arguments.iter().all(|argument| argument.variant_name() == "Wildcard")
}

/// Adds decimal places to the argument, since the median of 0.01 and 0.02 needs more than they have.
fn widen_for_interpolation(function: &str, arguments: &mut [Expr]) {
    if let ("median" | "percentile_cont", Some(values)) = (function, arguments.first_mut()) {
        *values = call("more_places", vec![std::mem::take(values)]);
    }
}

fn finish(function: &str, value: Expr) -> Expr {
    match function {
        _ if UNSIGNED.contains(&function) => cast(value, DataType::Int64),
        _ if MAY_GIVE_NAN.iter().any(|start| function.starts_with(start)) => call("one_nan", vec![value]),
        _ => value,
    }
}
