//! Keeps filters and joins from copying columns that nothing above them reads.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::{EmbeddedProjection, ProjectionExec, try_embed_projection};

use crate::operators::Plan;

/// Embeds each projection into the `Operator` below it, which then outputs only the columns that are used.
pub(super) fn embed_projections<Operator: EmbeddedProjection + ExecutionPlan>(
    plan: Plan,
    can_embed: impl Fn(&Operator) -> bool,
) -> Result<Plan> {
    let rewrite = |node: Plan| {
        let Some(projection) = node.downcast_ref::<ProjectionExec>() else { return Ok(Transformed::no(node)) };
        let operator = projection.input().downcast_ref().filter(|operator| can_embed(operator));
        let embedded = operator.map(|operator| try_embed_projection(projection, operator)).transpose()?.flatten();
        Ok(embedded.map_or(Transformed::no(node), Transformed::yes))
    };
    Ok(plan.transform_up(rewrite)?.data)
}
