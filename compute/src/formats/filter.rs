//! Predicate pushdown: prunes files by their paths, and Parquet row groups by their statistics. It only saves work. The
//! query still checks every row, so anything in doubt is kept.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder, PruningStatistics};
use datafusion_proto::bytes::Serializeable;
use dfs_types::DfsPath;

use super::input::InputFormat;
use super::options::Layout;
use crate::error::{Result, fatal};
use crate::sql;

#[derive(Default)]
pub(crate) struct Filter {
    /// The predicates that use only columns from a file's path, and the schema of those columns.
    on_paths: Option<(Arc<dyn PhysicalExpr>, SchemaRef)>,
    on_statistics: Option<Arc<PruningPredicate>>,
}

impl Filter {
    /// Whether this predicate can prune anything.
    pub(crate) fn can_use(format: &InputFormat, condition: &Expr) -> bool {
        let helps = matches!(format.layout, Layout::Parquet) || uses_only(condition, &path_schema(format));
        // A predicate with a subquery, for instance, cannot be evaluated on one row alone.
        let stands_alone = || physical(&unnormalize_col(condition.clone()), &format.schema()).is_ok();
        helps && !condition.is_volatile() && stands_alone() && condition.to_bytes().is_ok()
    }

    pub(crate) fn new(format: &InputFormat, condition: &Expr) -> Result<Self> {
        let paths = path_schema(format);
        let mut filter = Self::default();
        let on_paths = split_conjunction(condition).into_iter().filter(|part| uses_only(part, &paths));
        if let Some(on_paths) = conjunction(on_paths.cloned()) {
            filter.on_paths = Some((physical(&on_paths, &paths)?, paths));
        }
        if matches!(format.layout, Layout::Parquet) {
            let builder = PruningPredicateBuilder::new().with_file_schema(format.schema());
            filter.on_statistics = builder.build(physical(condition, &format.schema())?);
        }
        Ok(filter)
    }

    /// Serializes a predicate for the workers.
    pub(crate) fn encode(condition: &Expr) -> Result<String> {
        Ok(hex::encode(condition.to_bytes()?))
    }

    pub(crate) fn decode(format: &InputFormat, encoded: &str) -> Result<Self> {
        let bytes = hex::decode(encoded).map_err(|error| fatal!("the plan's filter is damaged: {error}"))?;
        Self::new(format, &Expr::from_bytes_with_ctx(&bytes, sql::functions_by_name())?)
    }

    /// Whether a file at this path can hold a row that passes.
    pub(crate) fn admits(&self, format: &InputFormat, path: &DfsPath) -> bool {
        let Some((condition, schema)) = &self.on_paths else { return true };
        let verdict = || -> Result<ScalarValue> {
            let values = format.constants(path)?.into_iter().flatten().map(|value| value.to_array());
            let row = RecordBatch::try_new(schema.clone(), values.collect::<Result<_, _>>()?)?;
            Ok(ScalarValue::try_from_array(&condition.evaluate(&row)?.into_array(1)?, 0)?)
        };
        // Keep the file if the predicate fails. The query then reports the error, if a row reaches it.
        !matches!(verdict(), Ok(ScalarValue::Boolean(None | Some(false))))
    }

    /// For each row group, whether it may hold a row that passes.
    pub(super) fn admits_groups(&self, groups: &impl PruningStatistics) -> Vec<bool> {
        let verdicts = self.on_statistics.as_ref().and_then(|condition| condition.prune(groups).ok());
        verdicts.unwrap_or_else(|| vec![true; groups.num_containers()])
    }
}

/// The columns that are the same for all rows of a file.
fn path_schema(format: &InputFormat) -> SchemaRef {
    let schema = format.schema();
    let fields = schema.fields().iter().skip(format.columns.len()).filter(|field| field.name() != "_offset");
    Arc::new(Schema::new(fields.cloned().collect::<Vec<_>>()))
}

fn uses_only(condition: &Expr, schema: &Schema) -> bool {
    let columns = condition.column_refs();
    !columns.is_empty() && columns.iter().all(|column| schema.index_of(&column.name).is_ok())
}

fn physical(condition: &Expr, schema: &SchemaRef) -> Result<Arc<dyn PhysicalExpr>> {
    let schema = DFSchema::try_from(schema.clone())?;
    Ok(create_physical_expr(condition, &schema, &ExecutionProps::new(), &PhysicalPlanningContext::default())?)
}
