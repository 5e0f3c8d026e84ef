//! Drops most non-matching split rows before they reach a join on one integer key.
//!
//! The build side sets its keys in a bitmap, which fits in a core's cache when the hash table does not. Keys with equal
//! low bits share a bit, so the join still checks every row that passes.

use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::{AsArray, BooleanArray, Int64Array, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{cast, filter_record_batch};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{JoinType, NullEquality};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use futures::{StreamExt, TryStreamExt, stream};

use super::{FastPath, FastPathExec, Plan, Rows};
use crate::operators::columns::column_index;
use crate::operators::input::reads_split;
use crate::rows::rows;

/// 1 MiB.
const MAX_BITS: usize = 1 << 23;

/// The same join with a bitmap filter on its probe side, if the join qualifies.
pub(super) fn filtered(plan: &Plan) -> Result<Option<Plan>> {
    let Some(join) = plan.downcast_ref::<HashJoinExec>() else { return Ok(None) };
    let Some((built, probing)) = integer_keys(join).filter(|_| drops_unmatched_split_rows(join)) else {
        return Ok(None);
    };
    let bitmap = Arc::new(OnceLock::new());
    let left = FastPathExec::after(join.left().clone(), BuildBitmap { key: built, bitmap: bitmap.clone() });
    let right = FastPathExec::after(join.right().clone(), ProbeFilter { key: probing, bitmap });
    join.builder().with_new_children(vec![left, right])?.build_exec().map(Some)
}

fn integer_keys(join: &HashJoinExec) -> Option<(usize, usize)> {
    let [(left, right)] = join.on() else { return None };
    let is_integer = matches!(left.data_type(&join.left().schema()), Ok(DataType::Int32 | DataType::Int64));
    column_index(left).zip(column_index(right)).filter(|_| is_integer)
}

fn drops_unmatched_split_rows(join: &HashJoinExec) -> bool {
    matches!(join.join_type, JoinType::Inner | JoinType::RightSemi)
        && join.null_equality == NullEquality::NullEqualsNothing
        && join.mode == PartitionMode::CollectLeft
        && reads_split(join.right())
}

/// A NULL yields an arbitrary number, which at worst passes a row that the join then drops.
fn keys(batch: &RecordBatch, column: usize) -> Result<Int64Array> {
    Ok(cast(batch.column(column), &DataType::Int64)?.as_primitive().clone())
}

#[derive(Debug, Default)]
struct KeyBitmap(Vec<u64>);

impl KeyBitmap {
    fn place(key: i64) -> (usize, u64) {
        (key as usize % MAX_BITS / 64, 1 << (key as usize % 64))
    }

    fn add(&mut self, key: i64) {
        let (word, bit) = Self::place(key);
        if word >= self.0.len() {
            self.0.resize((word + 1).next_power_of_two(), 0);
        }
        self.0[word] |= bit;
    }

    fn contains(&self, key: i64) -> bool {
        let (word, bit) = Self::place(key);
        self.0.get(word).is_some_and(|word| word & bit != 0)
    }
}

#[derive(Debug)]
struct BuildBitmap {
    key: usize,
    /// Set once the build side has ended.
    bitmap: Arc<OnceLock<KeyBitmap>>,
}

impl FastPath for BuildBitmap {
    fn name(&self) -> &'static str {
        "BuildKeyBitmap"
    }

    fn run(&self, input: Rows, _: Arc<TaskContext>) -> Result<Rows> {
        let schema = input.schema();
        let key = self.key;
        let finished = self.bitmap.clone();
        let marked = stream::try_unfold(
            (input, KeyBitmap::default(), finished),
            move |(mut input, mut bitmap, finished)| async move {
                let Some(batch) = input.try_next().await? else {
                    finished.get_or_init(|| bitmap);
                    return Result::<_>::Ok(None);
                };
                keys(&batch, key)?.values().iter().for_each(|&key| bitmap.add(key));
                Ok(Some((batch, (input, bitmap, finished))))
            },
        );
        Ok(rows(schema, marked))
    }
}

#[derive(Debug, Clone)]
struct ProbeFilter {
    key: usize,
    bitmap: Arc<OnceLock<KeyBitmap>>,
}

impl FastPath for ProbeFilter {
    fn name(&self) -> &'static str {
        "FilterByKeyBitmap"
    }

    fn run(&self, input: Rows, _: Arc<TaskContext>) -> Result<Rows> {
        let this = self.clone();
        Ok(rows(input.schema(), input.map(move |batch| this.filter(batch?))))
    }
}

impl ProbeFilter {
    fn filter(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let Some(bitmap) = self.bitmap.get() else { return Ok(batch) };
        let keys = keys(&batch, self.key)?;
        let keys = &keys.values()[..];
        let kept = BooleanBuffer::collect_bool(keys.len(), |row| bitmap.contains(keys[row]));
        // Copying most of a batch would cost more than looking up the rest.
        if 2 * kept.count_set_bits() > keys.len() {
            return Ok(batch);
        }
        Ok(filter_record_batch(&batch, &BooleanArray::new(kept, None))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_is_found_again_and_few_others_are() {
        let mut bitmap = KeyBitmap::default();
        let mut random = fastrand::Rng::with_seed(1);
        let mut added = vec![0, -1, 63, 64, i64::MIN, i64::MAX];
        added.extend((0..1000).map(|_| random.i64(..)));
        added.iter().for_each(|&key| bitmap.add(key));
        assert!(added.iter().all(|&key| bitmap.contains(key)));
        assert!((0..10_000).filter(|_| bitmap.contains(random.i64(..))).count() < 10);
        assert!(size_of_val(&bitmap.0[..]) <= MAX_BITS / 8);
    }
}
