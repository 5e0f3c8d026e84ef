//! Additions to the FROM clause: `TABLESAMPLE`, and series whose rows can be counted.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef, TimeUnit};
use datafusion::catalog::{Session, TableFunction, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{DFSchema, ScalarValue, not_impl_err, plan_err};
use datafusion::error::Result;
use datafusion::functions::math::expr_fn::random;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableType, lit};
use datafusion::physical_expr::expressions::{Column, cast};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use datafusion::sql::sqlparser::ast::{TableFactor, TableSample, TableSampleKind, TableSampleUnit};

/// Plans `TABLESAMPLE`. Each row is sampled independently, as BERNOULLI requires and SYSTEM allows.
#[derive(Debug)]
pub(super) struct Sampler;

impl RelationPlanner for Sampler {
    fn plan_relation(
        &self,
        mut table: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let sample = match &mut table {
            TableFactor::Table { sample, .. } | TableFactor::Derived { sample, .. } => sample.take(),
            _ => None,
        };
        let Some(TableSampleKind::BeforeTableAlias(sample) | TableSampleKind::AfterTableAlias(sample)) = sample else {
            return Ok(RelationPlanning::Original(Box::new(table)));
        };
        let plan = sampled(context.plan(table)?, *sample, context)?;
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None))))
    }
}

fn sampled(rows: LogicalPlan, sample: TableSample, context: &mut dyn RelationPlannerContext) -> Result<LogicalPlan> {
    let TableSample { modifier: _, name: method, quantity, seed, bucket, offset } = sample;
    let (Some(quantity), None, None) = (quantity, bucket, offset) else {
        return not_impl_err!("this kind of sample; write TABLESAMPLE (n PERCENT) or (n ROWS)");
    };
    if seed.is_some() {
        return not_impl_err!("a sample with a seed; for the same rows each time, filter by the md5 of a key");
    }
    let size = context.sql_to_expr(quantity.value, &DFSchema::empty())?;
    let size = size.as_literal().and_then(|size| size.cast_to(&DataType::Float64).ok());
    let Some(ScalarValue::Float64(Some(size))) = size else { return plan_err!("a sample's size must be a number") };
    let rows = LogicalPlanBuilder::from(rows);
    match quantity.unit.or(method.map(|_| TableSampleUnit::Percent)) {
        Some(TableSampleUnit::Percent) if (0.0..=100.0).contains(&size) => rows.filter(random().lt(lit(size / 100.0))),
        Some(TableSampleUnit::Rows) if size >= 0.0 && size.fract() == 0.0 => {
            rows.sort([random().sort(true, false)])?.limit(0, Some(size as usize))
        }
        Some(_) => plan_err!("a sample is from 0 to 100 PERCENT, or a whole number of ROWS, not {size}"),
        None => plan_err!("say whether the sample is {size} PERCENT or {size} ROWS"),
    }?
    .build()
}

/// Wraps `generate_series` or `range`. DataFusion's own scan returns times in nanoseconds, and loses an empty
/// projection when it is serialized.
#[derive(Debug)]
pub(super) struct Series(pub(super) Arc<TableFunction>);

impl TableFunctionImpl for Series {
    fn call_with_args(&self, args: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let is_fine = |it: &Expr| matches!(it.as_literal(), Some(ScalarValue::TimestampNanosecond(..)));
        let keeps_nanoseconds = args.exprs().iter().any(is_fine);
        let series = self.0.function().call_with_args(args)?;
        let mut value = series.schema().field(0).clone();
        if let (DataType::Timestamp(_, zone), false) = (value.data_type(), keeps_nanoseconds) {
            value.set_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone.clone()));
        }
        Ok(Arc::new(SeriesTable { series, schema: Arc::new(Schema::new(vec![value])) }))
    }
}

#[derive(Debug)]
struct SeriesTable {
    series: Arc<dyn TableProvider>,
    schema: SchemaRef,
}

#[async_trait]
impl TableProvider for SeriesTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        self.series.table_type()
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let series = self.series.scan(session, None, &[], None).await?;
        let field = self.schema.field(0);
        let value = cast(Arc::new(Column::new(field.name(), 0)), &series.schema(), field.data_type().clone())?;
        let columns = (projection != Some(&[])).then(|| ProjectionExpr::new(value, field.name()));
        Ok(Arc::new(ProjectionExec::try_new(columns, series)?))
    }
}
