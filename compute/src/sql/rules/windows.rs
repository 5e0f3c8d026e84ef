//! Moves a window function's `FILTER` and `IGNORE NULLS` into the function itself, where they reach the workers.

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::logical_expr::{Expr, LogicalPlan, WindowFunctionDefinition};

use super::rewrite_expressions;
use crate::sql::{IgnoreNulls, WindowAggregate};

pub(super) fn embed_clauses(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    if !matches!(plan, LogicalPlan::Window(_)) {
        return Ok(Transformed::no(plan));
    }
    rewrite_expressions(plan, |expr, _| {
        let Expr::WindowFunction(call) = expr else { return Ok(Transformed::no(expr)) };
        let WindowFunction { fun, mut params } = *call;
        let fun = match fun {
            WindowFunctionDefinition::AggregateUDF(function) => {
                let condition = params.filter.take();
                let function = WindowAggregate::over(function, condition.is_some());
                params.args.extend(condition.map(|condition| *condition));
                function.into()
            }
            WindowFunctionDefinition::WindowUDF(function) => match params.null_treatment.take() {
                Some(NullTreatment::IgnoreNulls) => IgnoreNulls::over(function).into(),
                _ => function.into(),
            },
        };
        Ok(Transformed::yes(WindowFunction { fun, params }.into()))
    })
}
