//! Column references and projections in a physical plan.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::projection::ProjectionExec;

use super::{Exprs, Plan};

pub(crate) fn column(plan: &Plan, index: usize) -> Arc<dyn PhysicalExpr> {
    Arc::new(Column::new(plan.schema().field(index).name(), index))
}

pub(crate) fn columns(plan: &Plan) -> Exprs {
    (0..plan.schema().fields().len()).map(|index| column(plan, index)).collect()
}

/// Projects the plan to these columns, in this order.
pub(crate) fn pick_columns(plan: &Plan, indexes: &[usize]) -> Result<Plan> {
    let columns = indexes.iter().map(|&index| named_column(plan, index));
    Ok(Arc::new(ProjectionExec::try_new(columns, plan.clone())?))
}

fn named_column(plan: &Plan, index: usize) -> (Arc<dyn PhysicalExpr>, String) {
    (column(plan, index), plan.schema().field(index).name().clone())
}

pub(crate) fn column_index(expr: &Arc<dyn PhysicalExpr>) -> Option<usize> {
    expr.downcast_ref::<Column>().map(Column::index)
}

/// Finds a column for each expression, appending those that have to be computed.
pub(crate) fn with_columns(plan: Plan, exprs: Exprs) -> Result<(Plan, Vec<usize>)> {
    let schema = plan.schema();
    let mut columns: Vec<_> = (0..schema.fields().len()).map(|index| named_column(&plan, index)).collect();
    let mut indexes = Vec::new();
    for expr in exprs {
        indexes.push(column_index(&expr).unwrap_or(columns.len()));
        if !expr.is::<Column>() {
            columns.push((expr, format!("__key_{}", columns.len())));
        }
    }
    let computed = columns.len() > schema.fields().len();
    Ok((if computed { Arc::new(ProjectionExec::try_new(columns, plan)?) } else { plan }, indexes))
}
