//! `INTERSECT ALL` and `EXCEPT ALL` match each row with at most one on the other side. DataFusion plans them as plain
//! semi and anti joins, in which one row matches all its duplicates, so the duplicates are numbered first.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, JoinType, NullEquality};
use datafusion::error::Result;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{Distinct, Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder};

use super::narrowed;

pub(super) fn count_duplicates(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let mut join = match plan {
        // Before the optimiser runs, only set operations give joins in which NULL equals NULL.
        LogicalPlan::Join(join)
            if join.null_equality == NullEquality::NullEqualsNull
                && matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
                && !matches!(*join.left, LogicalPlan::Distinct(Distinct::All(_))) =>
        {
            join
        }
        other => return Ok(Transformed::no(other)),
    };
    let (left_keys, right_keys) = join.on.iter().cloned().unzip();
    let (left, left_number) = numbered(&join.left, left_keys, "__left_duplicate")?;
    let (right, right_number) = numbered(&join.right, right_keys, "__right_duplicate")?;
    (join.left, join.right) = (left, right);
    join.on.push((left_number, right_number));
    let schema = join.schema.clone();
    narrowed(LogicalPlan::Join(join), &schema).map(Transformed::yes)
}

fn numbered(rows: &Arc<LogicalPlan>, keys: Vec<Expr>, name: &str) -> Result<(Arc<LogicalPlan>, Expr)> {
    let number = row_number().partition_by(keys).build()?.alias(name);
    let rows = LogicalPlanBuilder::from(rows.clone()).window([number])?.build()?;
    Ok((Arc::new(rows), Expr::Column(Column::from_name(name))))
}
