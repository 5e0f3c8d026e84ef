//! Partial aggregation, before the shuffle, for a GROUP BY on one string key.
//!
//! The final aggregation merges duplicate groups, so this never spills: when the table is full, it is emitted.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use futures::{TryStreamExt, stream};

use super::interner::StringInterner;
use super::{FastPath, Plan, Rows};
use crate::rows::rows;

/// With more groups than this, keys rarely repeat, and a larger table would only be slower.
const MAX_GROUPS: usize = 1 << 20;

pub(super) fn fast_path(plan: &Plan) -> Option<Arc<dyn FastPath>> {
    let aggregate = plan.downcast_ref::<AggregateExec>()?;
    let ([(key, _)], functions) = (aggregate.group_expr().expr(), aggregate.aggr_expr()) else { return None };
    let is_plain = *aggregate.mode() == AggregateMode::Partial
        && !aggregate.group_expr().has_grouping_set()
        && *plan.schema().field(0).data_type() == DataType::Utf8View
        && plan.output_ordering().is_none()
        && aggregate.limit_options().is_none()
        && aggregate.filter_expr().iter().all(Option::is_none)
        && functions.iter().all(|function| function.groups_accumulator_supported() && function.order_bys().is_empty());
    is_plain.then(|| {
        Arc::new(PartialAggregate { key: key.clone(), functions: functions.into(), schema: plan.schema() }) as _
    })
}

#[derive(Debug, Clone)]
struct PartialAggregate {
    key: Arc<dyn PhysicalExpr>,
    functions: Arc<[Arc<AggregateFunctionExpr>]>,
    schema: SchemaRef,
}

impl FastPath for PartialAggregate {
    fn name(&self) -> &'static str {
        "PartialAggregateByText"
    }

    fn run(&self, input: Rows, context: Arc<TaskContext>) -> Result<Rows> {
        let memory = MemoryConsumer::new("the grouping").with_can_spill(true).register(context.memory_pool());
        let batch_size = context.session_config().batch_size();
        let tables = stream::try_unfold(Some((self.clone(), input, memory)), async |state| {
            let Some((this, mut input, memory)) = state else { return Result::<_>::Ok(None) };
            let (groups, is_last) = this.fill_table(&mut input, &memory).await?;
            Ok(Some((groups, (!is_last).then_some((this, input, memory)))))
        });
        let pieces = tables.map_ok(move |groups| {
            let starts = (0..groups.num_rows()).step_by(batch_size);
            stream::iter(
                starts
                    .map(move |start| Result::<_>::Ok(groups.slice(start, batch_size.min(groups.num_rows() - start)))),
            )
        });
        Ok(rows(self.schema.clone(), pieces.try_flatten()))
    }
}

impl PartialAggregate {
    /// Aggregates until the table is full or the input ends. Returns the groups, and whether the input ended.
    async fn fill_table(&self, input: &mut Rows, memory: &MemoryReservation) -> Result<(RecordBatch, bool)> {
        let states = self.functions.iter().map(|function| function.create_groups_accumulator());
        let mut keys = <StringInterner>::default();
        let mut states = states.collect::<Result<Vec<_>>>()?;
        let is_last = loop {
            let Some(batch) = input.try_next().await? else { break true };
            self.add(&batch, &mut keys, &mut states)?;
            let size = keys.size() + states.iter().map(|state| state.size()).sum::<usize>();
            if memory.try_resize(size).is_err() || keys.len() > MAX_GROUPS {
                break false;
            }
        };
        let mut columns = vec![keys.into_strings()];
        for state in &mut states {
            columns.extend(state.state(EmitTo::All)?);
        }
        Ok((RecordBatch::try_new(self.schema.clone(), columns)?, is_last))
    }

    fn add(
        &self,
        batch: &RecordBatch,
        keys: &mut StringInterner,
        states: &mut [Box<dyn GroupsAccumulator>],
    ) -> Result<()> {
        let evaluate = |expr: &Arc<dyn PhysicalExpr>| expr.evaluate(batch)?.into_array(batch.num_rows());
        let groups = keys.intern(evaluate(&self.key)?.as_string_view());
        for (function, state) in self.functions.iter().zip(states) {
            let arguments = function.expressions().iter().map(evaluate).collect::<Result<Vec<_>>>()?;
            state.update_batch(&arguments, &groups, None, keys.len())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::StringViewArray;
    use datafusion::arrow::datatypes::{Field, Schema};
    use datafusion::execution::runtime_env::RuntimeEnvBuilder;
    use datafusion::physical_expr::expressions::Column;

    use super::*;
    use crate::sql;

    #[tokio::test]
    async fn a_full_table_is_emitted_and_a_new_one_started() {
        let schema = Arc::new(Schema::new(vec![Field::new("s", DataType::Utf8View, true)]));
        let partial_aggregate =
            PartialAggregate { key: Arc::new(Column::new("s", 0)), functions: [].into(), schema: schema.clone() };
        let batch = |texts: [&str; 3]| {
            RecordBatch::try_new(schema.clone(), vec![Arc::new(StringViewArray::from(texts.to_vec()))])
        };
        for (memory, expected) in [(1 << 20, "abc"), (0, "abbc")] {
            let input = rows(schema.clone(), stream::iter([["a", "b", "a"], ["b", "c", "c"]].map(batch)));
            let runtime = RuntimeEnvBuilder::new().with_memory_limit(memory, 1.0).build_arc().unwrap();
            let sent = partial_aggregate.run(input, sql::task_context(sql::config(), runtime)).unwrap();
            let sent: Vec<_> = sent.try_collect().await.unwrap();
            let keys = sent.iter().flat_map(|batch| batch.column(0).as_string_view().iter().flatten());
            assert_eq!(keys.collect::<String>(), expected);
        }
    }
}
