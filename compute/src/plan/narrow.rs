//! Keeps filters and joins from copying columns that nothing above them reads.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::{EmbeddedProjection, ProjectionExec, try_embed_projection};

use super::exchange::Plan;

/// Has each `Operator` that lies under a projection give only the columns that the projection uses.
pub(super) fn narrow<Operator: EmbeddedProjection + ExecutionPlan>(
    plan: Plan,
    is_fit: impl Fn(&Operator) -> bool,
) -> Result<Plan> {
    let rewrite = |node: Plan| {
        let Some(projection) = node.downcast_ref::<ProjectionExec>() else { return Ok(Transformed::no(node)) };
        let operator = projection.input().downcast_ref().filter(|operator| is_fit(operator));
        let narrowed = operator.map(|operator| try_embed_projection(projection, operator)).transpose()?.flatten();
        Ok(narrowed.map_or(Transformed::no(node), Transformed::yes))
    };
    Ok(plan.transform_up(rewrite)?.data)
}
