//! Sorts a partition that fits in memory in one pass, by the first 16 bytes of each row's encoded key.
//!
//! DataFusion sorts each batch and then merges hundreds of them, which is slower but can spill. This sort falls back to
//! it as soon as a memory reservation fails.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::interleave_record_batch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::row::{self, RowConverter, SortField};
use datafusion::common::internal_datafusion_err;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::{FastPath, Plan, Rows};
use crate::rows::rows;

const PREFIX_BYTES: usize = 16;

pub(super) fn fast_path(plan: &Plan) -> Option<Arc<dyn FastPath>> {
    let sort = plan.downcast_ref::<SortExec>().filter(|sort| sort.fetch().is_none())?;
    let field = |key: &PhysicalSortExpr| {
        Some(SortField::new_with_options(key.expr.data_type(&plan.schema()).ok()?, key.options))
    };
    let converter = RowConverter::new(sort.expr().iter().map(field).collect::<Option<_>>()?).ok()?;
    let keeps_partitions = sort.preserve_partitioning() || sort.input().output_partitioning().partition_count() == 1;
    keeps_partitions.then(|| Arc::new(Sort { order: sort.expr().clone(), converter: converter.into() }) as _)
}

#[derive(Debug, Clone)]
struct Sort {
    order: LexOrdering,
    converter: Arc<RowConverter>,
}

impl FastPath for Sort {
    fn name(&self) -> &'static str {
        "InMemorySort"
    }

    fn run(&self, input: Rows, context: Arc<TaskContext>) -> Result<Rows> {
        let schema = input.schema();
        Ok(rows(schema, self.clone().sorted(input, context).try_flatten_stream()))
    }
}

impl Sort {
    async fn sorted(self, mut input: Rows, context: Arc<TaskContext>) -> Result<Rows> {
        let schema = input.schema();
        let mut buffer = SortBuffer::default();
        let memory = MemoryConsumer::new("the sort").with_can_spill(true).register(context.memory_pool());
        while let Some(batch) = input.try_next().await? {
            let keys = self.keys_of(&batch)?;
            if memory.try_grow(buffer.add(batch, keys)).is_err() {
                let all = stream::iter(buffer.batches).map(Ok).chain(input);
                return self.with_spilling(rows(schema, all), context);
            }
        }
        Ok(rows(schema, stream::iter(buffer.into_sorted(context.session_config().batch_size(), memory))))
    }

    fn keys_of(&self, batch: &RecordBatch) -> Result<row::Rows> {
        let columns = self.order.iter().map(|key| key.expr.evaluate(batch)?.into_array(batch.num_rows()));
        Ok(self.converter.convert_columns(&columns.collect::<Result<Vec<_>>>()?)?)
    }

    fn with_spilling(self, input: Rows, context: Arc<TaskContext>) -> Result<Rows> {
        let schema = input.schema();
        let input = Arc::new(StartedStream { schema: schema.clone(), rows: Mutex::new(Some(input)) });
        let input = StreamingTableExec::try_new(schema, vec![input], None, [], false, None)?;
        SortExec::new(self.order, Arc::new(input)).execute(0, context)
    }
}

/// The rows that have been read so far.
#[derive(Default)]
struct SortBuffer {
    batches: Vec<RecordBatch>,
    /// Each batch's full keys, if any of them is longer than the prefix.
    long_keys: Vec<Option<row::Rows>>,
    entries: Vec<Entry>,
}

#[derive(Clone, Copy)]
struct Entry {
    /// Two halves, since a `u128` would pad the entry.
    prefix: [u64; 2],
    batch: u32,
    row: u32,
}

impl Entry {
    fn rank(&self) -> u128 {
        u128::from(self.prefix[0]) << 64 | u128::from(self.prefix[1])
    }
}

impl SortBuffer {
    /// Returns the bytes of memory that the batch added.
    fn add(&mut self, batch: RecordBatch, keys: row::Rows) -> usize {
        let number = self.batches.len() as u32;
        let entry = |(key, row): (row::Row, u32)| Entry { prefix: prefix(key.data()), batch: number, row };
        self.entries.extend(keys.iter().zip(0..).map(entry));
        let long_keys = keys.lengths().any(|length| length > PREFIX_BYTES).then_some(keys);
        let bytes = batch.get_array_memory_size()
            + batch.num_rows() * size_of::<Entry>()
            + long_keys.as_ref().map_or(0, row::Rows::size);
        self.batches.push(batch);
        self.long_keys.push(long_keys);
        bytes
    }

    fn into_sorted(self, batch_rows: usize, memory: MemoryReservation) -> impl Iterator<Item = Result<RecordBatch>> {
        let Self { batches, long_keys, mut entries } = self;
        entries.sort_unstable_by_key(Entry::rank);
        // No encoded key is a prefix of another, so keys with equal prefixes are either all long or all equal.
        let rest = |entry: &Entry| {
            let key = long_keys[entry.batch as usize].as_ref()?.row(entry.row as usize).data();
            key.get(PREFIX_BYTES..).filter(|rest| !rest.is_empty())
        };
        for tied in entries.chunk_by_mut(|a, b| a.prefix == b.prefix) {
            if tied.len() > 1 && rest(&tied[0]).is_some() {
                tied.sort_unstable_by_key(rest);
            }
        }
        (0..entries.len()).step_by(batch_rows).map(move |start| {
            // Keep the reservation until the last row has been emitted.
            let _memory = &memory;
            let places =
                entries[start..].iter().take(batch_rows).map(|entry| (entry.batch as usize, entry.row as usize));
            Ok(interleave_record_batch(&Vec::from_iter(&batches), &Vec::from_iter(places))?)
        })
    }
}

fn prefix(key: &[u8]) -> [u64; 2] {
    let (mut padded, length) = ([0; PREFIX_BYTES], key.len().min(PREFIX_BYTES));
    padded[..length].copy_from_slice(&key[..length]);
    let rank = u128::from_be_bytes(padded);
    [(rank >> 64) as u64, rank as u64]
}

/// Adapts a stream that has already started into an operator's input.
struct StartedStream {
    schema: SchemaRef,
    rows: Mutex<Option<Rows>>,
}

impl PartitionStream for StartedStream {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> Rows {
        let read_twice = || stream::iter([Err(internal_datafusion_err!("a sort read its input twice"))]);
        self.rows.lock().take().unwrap_or_else(|| rows(self.schema.clone(), read_twice()))
    }
}

impl fmt::Debug for StartedStream {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("StartedStream")
    }
}
