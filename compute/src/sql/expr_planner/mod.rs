//! Substitutes our operators and functions for DataFusion's while a query is planned, and corrects a few result types.

mod aggregates;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawAggregateExpr, RawBinaryExpr, RawScalarExpr, RawWindowExpr,
};
use datafusion::logical_expr::{Expr, ExprSchemable, Operator, cast, lit};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use crate::sql::call;
use crate::sql::functions::{Arithmetic, has_zone, timezone};
use crate::sql::rules::arguments;
use crate::sql::types::instant;

/// The functions that return unsigned integers. They are cast to `bigint`, since Spark reads unsigned values as
/// decimals, and `/` and `-` treat them so too.
const UNSIGNED: [&str; 4] = ["cardinality", "array_length", "array_ndims", "array_position"];

#[derive(Debug)]
pub(super) struct Planner;

impl ExprPlanner for Planner {
    fn plan_binary_op(&self, expr: RawBinaryExpr, _: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let operator = match expr.op {
            // DataFusion's operator keeps a date a date, which is right only for whole days.
            BinaryOperator::Plus | BinaryOperator::Minus if is_whole_days(&expr.left) || is_whole_days(&expr.right) => {
                return Ok(PlannerResult::Original(expr));
            }
            BinaryOperator::Plus => Operator::Plus,
            BinaryOperator::Minus => Operator::Minus,
            BinaryOperator::Multiply => Operator::Multiply,
            BinaryOperator::Divide => Operator::Divide,
            BinaryOperator::Modulo => Operator::Modulo,
            BinaryOperator::PGBitwiseShiftLeft => Operator::BitwiseShiftLeft,
            BinaryOperator::PGBitwiseShiftRight => Operator::BitwiseShiftRight,
            _ => return Ok(PlannerResult::Original(expr)),
        };
        Ok(PlannerResult::Planned(Arithmetic::call(operator, expr.left, expr.right)))
    }

    fn plan_at_time_zone(&self, arguments: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        Ok(PlannerResult::Planned(timezone().call(arguments)))
    }

    /// DataFusion's `substring` refuses a position type narrower than `int`. Adding 0 makes any integer a `bigint`.
    fn plan_substring(&self, mut arguments: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        for number in arguments.iter_mut().skip(1).filter(|number| number.as_literal().is_none()) {
            *number = Arithmetic::call(Operator::Plus, std::mem::take(number), lit(0i64));
        }
        Ok(PlannerResult::Original(arguments))
    }

    fn plan_scalar(&self, expr: RawScalarExpr, schema: &DFSchema) -> Result<PlannerResult<RawScalarExpr>> {
        let mut function = ScalarFunction::new_udf(expr.func, expr.args);
        if function.name().starts_with("array") {
            // Coerce now, since DataFusion checks the call at once. If an argument has no type yet, DataFusion reports
            // that.
            let _ = arguments::coerce(&mut function, schema);
        }
        let ScalarFunction { func, mut args } = function;
        let original_call = |args| Expr::ScalarFunction(ScalarFunction::new_udf(func.clone(), args));
        Ok(PlannerResult::Planned(match (func.name(), args.len()) {
            ("now", _) => cast(original_call(args), instant()),
            // DataFusion leaves out the padding, without which most decoders refuse the text.
            ("encode", 2) if text_of(&args[1]) == Some("base64") => {
                original_call(vec![args.remove(0), lit("base64pad")])
            }
            ("json_extract", 2) if args[0].get_type(schema).is_ok_and(|it| it.is_nested()) => {
                original_call(vec![call("json_text", vec![args.remove(0)]), args.remove(0)])
            }
            ("range" | "generate_series", 3) if let Ok(time @ DataType::Timestamp(..)) = args[0].get_type(schema) => {
                series_of_times(ScalarFunction::new_udf(func.clone(), args), time)
            }
            ("from_unixtime", 1) => call("to_timestamp_seconds", args),
            ("to_unixtime", _) => call("epoch_seconds", vec![call("to_timestamp_seconds", args)]),
            ("to_char" | "to_date" | "to_time", 2..) => {
                let formats = args.split_off(1).into_iter().map(|pattern| call("strftime_format", vec![pattern]));
                original_call(args.into_iter().chain(formats).collect())
            }
            ("to_timestamp_nanos", _) => original_call(args),
            (name, 2..) if name.contains("to_timestamp") && args[1..].iter().any(is_format_of_instants) => {
                cast(original_call(args), instant())
            }
            ("array_dims" | "array_positions", _) => {
                cast(original_call(args), DataType::new_list(DataType::Int64, true))
            }
            (name, _) if UNSIGNED.contains(&name) => cast(original_call(args), DataType::Int64),
            _ => return Ok(PlannerResult::Original(RawScalarExpr { func, args })),
        }))
    }

    fn plan_aggregate(&self, expr: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
        Ok(aggregates::aggregate(expr))
    }

    fn plan_window(&self, expr: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        Ok(aggregates::window(expr))
    }
}

/// DataFusion counts a series in nanoseconds, and gives NULL for a time that those cannot hold.
fn series_of_times(series: ScalarFunction, time: DataType) -> Expr {
    let DataType::Timestamp(_, zone) = &time else { return Expr::ScalarFunction(series) };
    let ScalarFunction { func, mut args } = series;
    for bound in args.iter_mut().take(2) {
        *bound = cast(std::mem::take(bound), DataType::Timestamp(TimeUnit::Nanosecond, zone.clone()));
    }
    cast(func.call(args), DataType::new_list(time, true))
}

fn is_whole_days(expr: &Expr) -> bool {
    matches!(expr.as_literal(), Some(ScalarValue::IntervalMonthDayNano(Some(interval))) if interval.nanoseconds == 0)
}

fn is_format_of_instants(pattern: &Expr) -> bool {
    text_of(pattern).is_some_and(has_zone)
}

fn text_of(literal: &Expr) -> Option<&str> {
    literal.as_literal()?.try_as_str()?
}
