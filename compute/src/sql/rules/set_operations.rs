//! Corrects the cases in which DataFusion's `UNION`, `INTERSECT` and `EXCEPT` differ from standard SQL.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, DFSchema, JoinType, NullEquality, ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{Distinct, Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder};

use super::narrowed;
use crate::sql::match_name;

/// `UNION BY NAME` would make two columns of `id` and `ID`, and fill each with NULL where an input has the other.
pub(super) fn refuse_two_spellings(inputs: &[Arc<LogicalPlan>], union: &DFSchema) -> Result<()> {
    for input in inputs {
        let LogicalPlan::Projection(select) = &**input else { continue };
        let own = || select.input.schema().fields().iter().map(|field| field.name().as_str());
        for (field, value) in union.fields().iter().zip(&select.expr) {
            if let Expr::Alias(filler) = value
                && filler.expr.as_literal() == Some(&ScalarValue::Null)
                && let Some(other) = match_name(field.name(), own()).filter(|other| other != field.name())
                && union.has_column_with_unqualified_name(other)
            {
                return plan_err!("a union has both `{}` and `{other}`; give them one spelling with AS", field.name());
            }
        }
    }
    Ok(())
}

/// `INTERSECT ALL` and `EXCEPT ALL` match each row with at most one on the other side. DataFusion plans them as plain
/// semi and anti joins, in which one row matches all its duplicates, so the duplicates are numbered first.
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
    join.left = left;
    join.right = right;
    join.on.push((left_number, right_number));
    let schema = join.schema.clone();
    narrowed(LogicalPlan::Join(join), &schema).map(Transformed::yes)
}

fn numbered(rows: &Arc<LogicalPlan>, keys: Vec<Expr>, name: &str) -> Result<(Arc<LogicalPlan>, Expr)> {
    let number = row_number().partition_by(keys).build()?.alias(name);
    let rows = LogicalPlanBuilder::from(rows.clone()).window([number])?.build()?;
    Ok((Arc::new(rows), Expr::Column(Column::from_name(name))))
}
