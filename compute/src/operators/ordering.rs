//! Sort orders in a physical plan.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::physical_expr::{LexOrdering, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::sorts::sort::SortExec;

use super::Plan;

/// Sorts each partition, unless it is sorted already.
pub(crate) fn sort_each(plan: Plan, order: Option<LexOrdering>) -> Result<Plan> {
    Ok(match order {
        Some(order) if !plan.equivalence_properties().ordering_satisfy(order.clone())? => {
            Arc::new(SortExec::new(order, plan).with_preserve_partitioning(true))
        }
        _ => plan,
    })
}

/// SQL's default order, with NULLs last.
pub(crate) fn ascending(expr: Arc<dyn PhysicalExpr>) -> PhysicalSortExpr {
    PhysicalSortExpr::new_default(expr).nulls_last()
}
