//! Materializes non-deterministic CTEs and steps that are read more than once, so that all readers see the same rows.
//!
//! DataFusion plans a copy for each reader. The copies are marked here, and `distribute` runs only the first.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::common::{DFSchemaRef, internal_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};

use super::determinism;
use crate::operators::Plan;
use crate::sql::shared_name;

pub(super) fn mark(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut readers = HashMap::<String, usize>::new();
    plan.apply_with_subqueries(|node| {
        let Some(name) = shared_name(node) else { return Ok(TreeNodeRecursion::Continue) };
        let count = readers.entry(name.to_owned()).or_default();
        *count += 1;
        // Count nested subqueries only inside the first copy.
        Ok(if *count == 1 { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Jump })
    })?;
    readers.retain(|_, count| *count > 1);
    if readers.is_empty() {
        return Ok(plan);
    }
    let marked = plan.transform_up_with_subqueries(|node| match shared_name(&node) {
        // A correlated subquery is evaluated per outer row, so it cannot be shared.
        Some(name) if readers.contains_key(name) && !determinism::of_query(&node)? && !is_correlated(&node) => {
            let node = Arc::new(MaterializeNode { name: name.to_owned(), input: node });
            Ok(Transformed::yes(LogicalPlan::Extension(Extension { node })))
        }
        _ => Ok(Transformed::no(node)),
    });
    Ok(marked?.data)
}

fn is_correlated(plan: &LogicalPlan) -> bool {
    !plan.all_out_ref_exprs().is_empty()
}

/// No filter, limit or projection is pushed through it, so all the copies keep the same rows and columns.
#[derive(Debug, PartialEq, Eq, PartialOrd, Hash)]
struct MaterializeNode {
    name: String,
    input: LogicalPlan,
}

impl UserDefinedLogicalNodeCore for MaterializeNode {
    fn name(&self) -> &str {
        "Materialize"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        self.input.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self { name: self.name.clone(), input: inputs.remove(0) })
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Materialize: {}", self.name)
    }
}

pub(super) struct MaterializePlanner;

#[async_trait]
impl ExtensionPlanner for MaterializePlanner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Plan],
        _: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Plan>> {
        let node = node.as_any().downcast_ref::<MaterializeNode>();
        Ok(node.map(|node| Arc::new(MaterializeMarker { name: node.name.clone(), input: inputs[0].clone() }) as Plan))
    }
}

/// Marks a copy in the physical plan. It never runs.
#[derive(Debug)]
pub(super) struct MaterializeMarker {
    pub(super) name: String,
    pub(super) input: Plan,
}

impl ExecutionPlan for MaterializeMarker {
    fn name(&self) -> &str {
        "MaterializeMark"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { name: self.name.clone(), input: children.remove(0) }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("a shared subquery was left in a stage")
    }
}

impl DisplayAs for MaterializeMarker {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Materialize: {}", self.name)
    }
}
