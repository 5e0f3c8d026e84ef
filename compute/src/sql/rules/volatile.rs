//! Makes a column of each call of a volatile function, so that it is evaluated once for each row. Later on, expressions
//! are copied freely: `BETWEEN` and `coalesce` name an operand twice, and a key is computed on both sides of a shuffle.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{BinaryExpr, Expr, Join, LogicalPlan, LogicalPlanBuilder, Operator, ident, lit};

use super::{extended, narrowed, rewrite_expressions};

pub(super) fn evaluate_once(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    rewrite_expressions(plan, |expr, _| rename_volatile_subquery(expr))?.transform_data(extract_calls)
}

/// Gives a volatile scalar subquery a unique column name, since DataFusion evaluates identical subqueries only once.
fn rename_volatile_subquery(expr: Expr) -> Result<Transformed<Expr>> {
    let Expr::ScalarSubquery(query) = &expr else { return Ok(Transformed::no(expr)) };
    let is_volatile = query.subquery.exists(|node| Ok(node.expressions().iter().any(Expr::is_volatile)))?;
    if !is_volatile || !query.outer_ref_columns.is_empty() {
        return Ok(Transformed::no(expr));
    }
    let value = query.subquery.schema().columns().into_iter().map(|column| Expr::Column(column).alias(new_name()));
    let renamed = LogicalPlanBuilder::from(query.subquery.clone()).project(value)?.build()?;
    Ok(Transformed::yes(Expr::ScalarSubquery(query.with_plan(Arc::new(renamed)))))
}

/// Moves volatile calls above an `unnest`. DataFusion evaluates the rest of a SELECT list first, so all the new rows
/// would share one value.
pub(super) fn evaluate_after_unnest(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Unnest(unnest) = &plan else { return Ok(Transformed::no(plan)) };
    let LogicalPlan::Projection(select) = &*unnest.input else { return Ok(Transformed::no(plan)) };
    let mut before = Vec::new();
    let mut after = HashMap::new();
    for (expr, column) in select.expr.iter().zip(select.schema.columns()) {
        if !expr.is_volatile() || unnest.exec_columns.contains(&column) {
            before.push(expr.clone());
            continue;
        }
        before.push(lit(true).alias(&column.name));
        let passed_through = expr.clone().unalias().transform_up(|part| {
            let Expr::Column(_) = part else { return Ok(Transformed::no(part)) };
            let name = new_name();
            before.push(part.alias(&name));
            Ok(Transformed::yes(ident(name)))
        });
        after.insert(column.clone(), passed_through?.data.alias(column.name));
    }
    if after.is_empty() {
        return Ok(Transformed::no(plan));
    }
    let columns = unnest.schema.columns().into_iter().map(|it| after.remove(&it).unwrap_or(Expr::Column(it)));
    let rows = LogicalPlanBuilder::from(select.input.clone()).project(before)?;
    let rows = rows.unnest_columns_with_options(unnest.exec_columns.clone(), unnest.options.clone())?;
    rows.project(columns)?.build().map(Transformed::yes)
}

fn extract_calls(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let mut is_volatile = false;
    plan.apply_expressions(|expr| {
        is_volatile |= expr.is_volatile();
        Ok(TreeNodeRecursion::Continue)
    })?;
    let schema = plan.schema().clone();
    let plan = match plan {
        LogicalPlan::Join(join) if is_volatile => extract_from_join_keys(join)?,
        // The rows of VALUES are computed while the query is planned.
        _ if is_volatile && plan.inputs().len() == 1 => extract_into_input(plan)?,
        _ => return Ok(Transformed::no(plan)),
    };
    narrowed(plan, &schema).map(Transformed::yes)
}

/// Moves a node's volatile calls into columns of its input. The columns are added first, since a node checks its
/// expressions against its input.
fn extract_into_input(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut calls = Vec::new();
    for expr in plan.expressions() {
        expr.transform_up(|part| Ok(as_column(part, &mut calls)))?;
    }
    let plan = plan.map_children(|input| extended(&input, calls.clone()).map(Transformed::yes))?.data;
    let replaced = rewrite_expressions(plan, |expr, _| {
        let index = calls.iter().position(|call| matches!(call, Expr::Alias(alias) if *alias.expr == expr));
        let Some(index) = index else { return Ok(Transformed::no(expr)) };
        let (_, name) = calls.remove(index).qualified_name();
        Ok(Transformed::yes(ident(name)))
    });
    Ok(replaced?.data)
}

/// Moves a volatile call to `calls`, and gives the column that will hold its value.
fn as_column(expr: Expr, calls: &mut Vec<Expr>) -> Transformed<Expr> {
    if !expr.is_volatile_node() {
        return Transformed::no(expr);
    }
    let name = new_name();
    calls.push(expr.alias(&name));
    Transformed::yes(ident(name))
}

fn new_name() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("__volatile_{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// Moves the volatile calls in join keys, such as a salt against skew, into columns of their side. Other conditions are
/// still evaluated for each pair of rows.
fn extract_from_join_keys(mut join: Join) -> Result<LogicalPlan> {
    let mut left_calls = Vec::new();
    let mut right_calls = Vec::new();
    let sides = [join.left.schema().clone(), join.right.schema().clone()];
    let extract =
        |key: Box<Expr>, calls: &mut Vec<Expr>| key.transform_up(|part| Ok(as_column(part, calls))).map(|it| it.data);
    let conditions =
        join.filter.take().into_iter().flat_map(split_conjunction_owned).map(|condition| match condition {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => match (&left, &right) {
                (one, other) if uses_only(one, &sides[0]) && uses_only(other, &sides[1]) => {
                    Result::<_>::Ok(Expr::eq(extract(left, &mut left_calls)?, extract(right, &mut right_calls)?))
                }
                (one, other) if uses_only(one, &sides[1]) && uses_only(other, &sides[0]) => {
                    Ok(Expr::eq(extract(left, &mut right_calls)?, extract(right, &mut left_calls)?))
                }
                _ => Ok(Expr::eq(*left, *right)),
            },
            other => Ok(other),
        });
    join.filter = conjunction(conditions.collect::<Result<Vec<_>>>()?);
    join.left = Arc::new(extended(&join.left, left_calls)?);
    join.right = Arc::new(extended(&join.right, right_calls)?);
    Ok(LogicalPlan::Join(join))
}

fn uses_only(expr: &Expr, side: &DFSchema) -> bool {
    expr.column_refs().iter().all(|column| side.has_column(column))
}
