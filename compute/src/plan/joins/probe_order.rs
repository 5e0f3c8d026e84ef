//! Preserves probe-side row order through an outer map-side join.
//!
//! DataFusion's hash join moves unmatched rows to the end of their batch, unless the probe side is sorted. So the probe
//! side declares a dummy ordering, which names no real column and so cannot mislead another operator.

use std::fmt;
use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::UnKnownColumn;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties};

use crate::operators::Plan;
use crate::operators::ordering::ascending;

pub(in crate::plan) fn keep_probe_order(plan: Plan) -> Result<Plan> {
    let rewrite = |node: Plan| match node.downcast_ref::<HashJoinExec>() {
        Some(join) if *join.join_type() == JoinType::Right && join.right().output_ordering().is_none() => {
            let children = vec![join.left().clone(), AsReadExec::over(join.right().clone())];
            Ok(Transformed::yes(join.builder().with_new_children(children)?.build_exec()?))
        }
        _ => Ok(Transformed::no(node)),
    };
    Ok(plan.transform_up(rewrite)?.data)
}

#[derive(Debug)]
struct AsReadExec {
    input: Plan,
    properties: Arc<PlanProperties>,
}

impl AsReadExec {
    fn over(input: Plan) -> Plan {
        let mut equivalences = input.equivalence_properties().clone();
        equivalences.add_ordering([ascending(Arc::new(UnKnownColumn::new("as read")))]);
        let properties = Arc::new(PlanProperties::clone(input.properties()).with_eq_properties(equivalences));
        Arc::new(Self { input, properties })
    }
}

impl ExecutionPlan for AsReadExec {
    fn name(&self) -> &str {
        "AsReadExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Self::over(children.remove(0)))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, context)
    }
}

impl DisplayAs for AsReadExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
