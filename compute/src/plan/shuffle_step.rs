//! The spec's `shuffle` key, as a node that survives DataFusion's planning until `distribute` makes it an exchange.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Column, DFSchema, DFSchemaRef, internal_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    Expr, ExprSchemable, Extension, LogicalPlan, SortExpr, UserDefinedLogicalNode, UserDefinedLogicalNodeCore,
};
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};
use dfs_job_spec::{Shuffle, suggestion};

use crate::error::{self, fatal};
use crate::operators::ordering::ascending;
use crate::operators::{Exprs, Plan};
use crate::sql::{self, match_name};

pub(super) fn node(shuffle: &Shuffle, input: LogicalPlan) -> error::Result<ShuffleNode> {
    let schema = input.schema();
    let mut by: Vec<Column> = shuffle.by.iter().map(|name| column(name, schema)).collect::<error::Result<_>>()?;
    if by.is_empty() {
        by.extend(schema.columns().into_iter().take(1));
    }
    let sort = shuffle.sort.iter().map(|entry| sort_entry(entry, schema)).collect::<error::Result<_>>()?;
    let partition = shuffle.partition.as_ref().map(|sql| partitioner(sql, &by, schema).map_err(|e| e.at("partition")));
    let by = by.into_iter().map(Expr::Column).collect();
    Ok(ShuffleNode { by, sort, partition: partition.transpose()?, input })
}

fn column(name: &str, schema: &DFSchema) -> error::Result<Column> {
    let names = || schema.fields().iter().map(|field| field.name().as_str());
    let name = name.trim_matches('"');
    let found =
        match_name(name, names()).ok_or_else(|| fatal!("unknown column `{name}`{}", suggestion(name, names())))?;
    Ok(schema.qualified_field_with_unqualified_name(found)?.into())
}

fn sort_entry(entry: &str, schema: &DFSchema) -> error::Result<SortExpr> {
    let (name, ascending) = match entry.rsplit_once(' ') {
        Some((name, direction)) if direction.eq_ignore_ascii_case("desc") => (name, false),
        Some((name, direction)) if direction.eq_ignore_ascii_case("asc") => (name, true),
        _ => (entry, true),
    };
    Ok(Expr::Column(column(name.trim(), schema)?).sort(ascending, !ascending))
}

fn partitioner(text: &str, by: &[Column], schema: &DFSchema) -> error::Result<Expr> {
    let expr = sql::session().build().create_logical_expr(text, schema)?;
    // Anything else could send one key's rows to two partitions.
    if expr.is_volatile() || expr.column_refs().iter().any(|used| by.iter().all(|key| key.name != used.name)) {
        return Err(fatal!("it may depend on nothing but the columns in `by`"));
    }
    match expr.get_type(schema)? {
        data_type if data_type.is_integer() => Ok(expr.cast_to(&DataType::Int64, schema)?),
        data_type => Err(fatal!("it must give an integer, not {data_type}")),
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Hash)]
pub(super) struct ShuffleNode {
    pub(super) by: Vec<Expr>,
    pub(super) sort: Vec<SortExpr>,
    pub(super) partition: Option<Expr>,
    pub(super) input: LogicalPlan,
}

impl ShuffleNode {
    /// The order of the rows in each partition.
    pub(super) fn order(&self) -> Vec<SortExpr> {
        self.by.iter().map(|key| key.clone().sort(true, false)).chain(self.sort.iter().cloned()).collect()
    }

    pub(super) fn into_plan(self) -> LogicalPlan {
        LogicalPlan::Extension(Extension { node: Arc::new(self) })
    }
}

impl UserDefinedLogicalNodeCore for ShuffleNode {
    fn name(&self) -> &str {
        "Shuffle"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        self.input.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        self.by.iter().chain(self.sort.iter().map(|sort| &sort.expr)).chain(&self.partition).cloned().collect()
    }

    fn with_exprs_and_inputs(&self, exprs: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        let mut exprs = exprs.into_iter();
        let by = exprs.by_ref().take(self.by.len()).collect();
        let sort = self.sort.iter().zip(exprs.by_ref()).map(|(sort, expr)| sort.with_expr(expr)).collect();
        Ok(Self { by, sort, partition: exprs.next(), input: inputs.remove(0) })
    }

    /// Filters may run before the shuffle.
    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        HashSet::new()
    }

    /// Columns that nothing uses are not shuffled.
    fn necessary_children_exprs(&self, output_columns: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![output_columns.to_vec()])
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Shuffle")
    }
}

pub(super) struct ShufflePlanner;

#[async_trait]
impl ExtensionPlanner for ShufflePlanner {
    async fn plan_extension(
        &self,
        planner: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Plan],
        session: &dyn Session,
        context: &PhysicalPlanningContext,
    ) -> Result<Option<Plan>> {
        let Some(node) = node.as_any().downcast_ref::<ShuffleNode>() else { return Ok(None) };
        let physical = |expr: &Expr| planner.create_physical_expr(expr, node.input.schema(), session, context);
        let keys = ShuffleKeys {
            by: node.by.iter().map(physical).collect::<Result<_>>()?,
            sort: physical_order(&node.sort, physical)?,
            partition: node.partition.as_ref().map(physical).transpose()?,
        };
        Ok(Some(Arc::new(ShuffleMarker { keys, input: inputs[0].clone() })))
    }
}

pub(super) fn physical_order(
    order: &[SortExpr],
    physical: impl Fn(&Expr) -> Result<Arc<dyn PhysicalExpr>>,
) -> Result<Vec<PhysicalSortExpr>> {
    let directed = |sort: &SortExpr, key: PhysicalSortExpr| if sort.asc { key } else { key.reverse() };
    order.iter().map(|sort| Ok(directed(sort, ascending(physical(&sort.expr)?)))).collect()
}

#[derive(Debug, Clone)]
pub(super) struct ShuffleKeys {
    pub(super) by: Exprs,
    pub(super) sort: Vec<PhysicalSortExpr>,
    pub(super) partition: Option<Arc<dyn PhysicalExpr>>,
}

/// Marks the place of the shuffle in the physical plan. It never runs.
#[derive(Debug)]
pub(super) struct ShuffleMarker {
    pub(super) keys: ShuffleKeys,
    pub(super) input: Plan,
}

impl ExecutionPlan for ShuffleMarker {
    fn name(&self) -> &str {
        "ShuffleMark"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { keys: self.keys.clone(), input: children.remove(0) }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("a shuffle was left in a stage")
    }
}

impl DisplayAs for ShuffleMarker {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Shuffle")
    }
}
