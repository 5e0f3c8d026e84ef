//! The leaf of every stage: rows that come from outside the task.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::{LexOrdering, Partitioning, PhysicalExpr};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use serde::{Deserialize, Serialize};

use super::Table;
use super::estimate::Estimate;
use super::exchange::{Plan, sort_each};
use crate::formats::Filter;
use crate::shuffle::Partitioner;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Input {
    /// A cached table has one partition, which any task can read.
    Table {
        name: String,
        columns: Vec<usize>,
        cached: bool,
        /// The query's conditions, by which a reader may pass over files and row groups.
        filter: Option<String>,
        /// The split that each partition reads. A worker is told only its own.
        #[serde(skip)]
        splits: Arc<[usize]>,
    },
    /// Partition `n` is part `n` of an earlier stage's output.
    Stage { stage: usize, partitioner: Partitioner },
}

/// Supplies the rows of one task's leaves.
pub(crate) trait OpenInput: Send + Sync {
    fn open(&self, input: &Input, shape: &PlanProperties, context: &TaskContext) -> Result<SendableRecordBatchStream>;
}

/// Travels in the task's context, so that all the tasks of a stage can share one plan.
pub(crate) struct TaskInputs(pub(crate) Box<dyn OpenInput>);

#[derive(Debug, Clone)]
pub(super) struct InputExec {
    pub(super) input: Input,
    /// A plan with the same schema, partitioning and order. It never runs; DataFusion's codec carries it for us.
    pub(super) shape: Plan,
    /// This and `split_bytes` are for the planner, and do not reach the workers.
    pub(super) estimate: Estimate,
    /// About how much its splits hold of the wanted columns, as text.
    pub(super) split_bytes: u64,
}

impl InputExec {
    pub(super) fn new(
        input: Input,
        schema: SchemaRef,
        partitioning: Partitioning,
        order: Option<LexOrdering>,
    ) -> Result<Self> {
        let unsorted = Arc::new(RepartitionExec::try_new(Arc::new(EmptyExec::new(schema)), partitioning)?);
        Ok(Self::shaped(input, sort_each(unsorted, order)?))
    }

    pub(super) fn shaped(input: Input, shape: Plan) -> Self {
        Self { input, shape, estimate: Estimate::all(1.0), split_bytes: 0 }
    }

    /// Tells a shuffle's leaf what was expected to go into it.
    pub(super) fn estimated(plan: Plan, estimate: Estimate) -> Plan {
        plan.downcast_ref::<Self>().map_or(plan.clone(), |leaf| Arc::new(Self { estimate, ..leaf.clone() }))
    }
}

impl ExecutionPlan for InputExec {
    fn name(&self) -> &str {
        "InputExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.shape.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.shape]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { shape: children.remove(0), ..Self::clone(&self) }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let inputs = context.session_config().get_extension::<TaskInputs>();
        let inputs = inputs.ok_or_else(|| internal_datafusion_err!("a stage was run outside a task"))?;
        inputs.0.open(&self.input, self.properties(), &context)
    }
}

impl DisplayAs for InputExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.input {
            Input::Table { name, cached: false, .. } => write!(f, "Split: {name}")?,
            Input::Table { name, cached: true, .. } => write!(f, "Cache: {name}")?,
            Input::Stage { stage, .. } => write!(f, "Shuffle: from stage {stage}")?,
        }
        let schema = self.schema();
        write!(f, " [{}]", schema.fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>().join(", "))?;
        self.properties().output_ordering().map_or(Ok(()), |order| write!(f, ", merged by [{order}]"))
    }
}

/// A source, as SQL sees it.
#[derive(Debug)]
pub(super) struct SourceTable {
    name: String,
    table: Table,
}

impl SourceTable {
    pub(super) fn new(name: &str, table: &Table) -> Self {
        Self { name: name.to_owned(), table: table.clone() }
    }

    /// The splits with a file that `filter` admits. There is always one, so that a job over no rows still runs.
    fn splits(&self, filter: &Filter) -> Arc<[usize]> {
        let Table { splits, format, .. } = &self.table;
        let is_needed = |&number: &usize| splits[number].ranges.iter().any(|range| filter.admits(format, &range.path));
        let needed: Arc<[usize]> = (0..splits.len()).filter(|n| splits[*n].ranges.is_empty() || is_needed(n)).collect();
        if needed.is_empty() { Arc::new([0]) } else { needed }
    }
}

#[async_trait]
impl TableProvider for SourceTable {
    fn schema(&self) -> SchemaRef {
        self.table.format.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, conditions: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |condition: &&Expr| match Filter::can_use(&self.table.format, condition) {
            true => TableProviderFilterPushDown::Inexact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(conditions.iter().map(support).collect())
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        conditions: &[Expr],
        _: Option<usize>,
    ) -> Result<Plan> {
        let (schema, condition) = (self.schema(), conjunction(conditions.iter().cloned()));
        let columns = projection.map_or_else(|| (0..schema.fields().len()).collect(), <[usize]>::to_vec);
        let filter = condition.as_ref().map(|condition| Filter::new(&self.table.format, condition)).transpose()?;
        let splits = self.splits(&filter.unwrap_or_default());
        let (schema, partitioning) = (Arc::new(schema.project(&columns)?), Partitioning::RoundRobinBatch(splits.len()));
        let filter = condition.as_ref().map(Filter::encode).transpose()?;
        let Table { format, cached, .. } = &self.table;
        let split_bytes = if *cached { 0 } else { format.bytes_of_columns(self.table.bytes(), columns.len()) };
        let input = Input::Table { name: self.name.clone(), columns, cached: *cached, filter, splits };
        let estimate = Estimate::all(self.table.rows());
        Ok(Arc::new(InputExec { estimate, split_bytes, ..InputExec::new(input, schema, partitioning, None)? }))
    }
}
