//! An aggregate with no GROUP BY gives one row even for no input. DataFusion forgets that when it turns `EXISTS` or `IN`
//! into a join, but not for a scalar subquery, so they are written as one.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Subquery, lit, not, when};

use super::rewrite_expressions;

pub(super) fn rewrite_ungrouped_aggregates(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    rewrite_expressions(plan, |expr, _| {
        let (test, negated) = match &expr {
            Expr::Exists(Exists { subquery, negated }) => (exists(subquery)?, *negated),
            Expr::InSubquery(InSubquery { expr, subquery, negated }) => (contains(subquery, expr)?, *negated),
            _ => (None, false),
        };
        Ok(match test {
            Some(test) if negated => Transformed::yes(not(test)),
            Some(test) => Transformed::yes(test),
            None => Transformed::no(expr),
        })
    })
}

/// The aggregate's plan and its HAVING, if that is all that the subquery selects from.
fn ungrouped(subquery: &Subquery) -> Option<(&Arc<LogicalPlan>, Option<&Expr>)> {
    let LogicalPlan::Projection(select) = &*subquery.subquery else { return None };
    let (rows, having) = match &*select.input {
        LogicalPlan::Filter(having) => (&having.input, Some(&having.predicate)),
        _ => (&select.input, None),
    };
    let is_one_row = matches!(&**rows, LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty());
    (is_one_row && !subquery.outer_ref_columns.is_empty()).then_some((rows, having))
}

fn exists(subquery: &Subquery) -> Result<Option<Expr>> {
    Ok(match ungrouped(subquery) {
        Some((rows, Some(having))) => Some(scalar(rows, having.clone().is_true(), subquery)?),
        Some((_, None)) => Some(lit(true)),
        None => None,
    })
}

fn contains(subquery: &Subquery, value: &Expr) -> Result<Option<Expr>> {
    let (Some((rows, _)), [selected]) = (ungrouped(subquery), &subquery.subquery.expressions()[..]) else {
        return Ok(None);
    };
    let equal = value.clone().eq(scalar(rows, selected.clone().unalias(), subquery)?);
    exists(subquery)?.map(|exists| when(exists, equal).otherwise(lit(false))).transpose()
}

fn scalar(rows: &Arc<LogicalPlan>, value: Expr, like: &Subquery) -> Result<Expr> {
    let plan = LogicalPlanBuilder::from(rows.clone()).project([value.alias("value")])?.build()?;
    Ok(Expr::ScalarSubquery(like.with_plan(Arc::new(plan))))
}
