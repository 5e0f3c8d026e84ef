//! Drops most of a split's rows that cannot match before they reach a join on one integer.
//!
//! The join's build side marks its keys in a bitmap, which is small enough to stay in a core's cache where the hash
//! table is not. Keys that agree in their low bits share a mark, so the join still checks whatever gets through.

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

use super::{Plan, Rows, Shortcut, ShortcutExec};
use crate::plan::exchange::column_index;
use crate::plan::reads_split;
use crate::rows::rows;

/// A mebibyte of them.
const MAX_MARKS: usize = 1 << 23;

/// The same join with a filter before it, if it can have one.
pub(super) fn filtered(plan: &Plan) -> Result<Option<Plan>> {
    let Some(join) = plan.downcast_ref::<HashJoinExec>() else { return Ok(None) };
    let Some((built, probing)) = integer_keys(join).filter(|_| drops_unmatched_split_rows(join)) else {
        return Ok(None);
    };
    let marks = Arc::new(OnceLock::new());
    let left = ShortcutExec::after(join.left().clone(), Marking { key: built, marks: marks.clone() });
    let right = ShortcutExec::after(join.right().clone(), Filtering { key: probing, marks });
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

/// The slot of a NULL holds some number too, which at worst lets a row through that the join then drops.
fn keys(batch: &RecordBatch, column: usize) -> Result<Int64Array> {
    Ok(cast(batch.column(column), &DataType::Int64)?.as_primitive().clone())
}

#[derive(Debug, Default)]
struct Marks(Vec<u64>);

impl Marks {
    fn place(key: i64) -> (usize, u64) {
        (key as usize % MAX_MARKS / 64, 1 << (key as usize % 64))
    }

    fn add(&mut self, key: i64) {
        let (word, bit) = Self::place(key);
        if word >= self.0.len() {
            self.0.resize((word + 1).next_power_of_two(), 0);
        }
        self.0[word] |= bit;
    }

    fn has(&self, key: i64) -> bool {
        let (word, bit) = Self::place(key);
        self.0.get(word).is_some_and(|word| word & bit != 0)
    }
}

#[derive(Debug)]
struct Marking {
    key: usize,
    /// Set once the build side has ended.
    marks: Arc<OnceLock<Marks>>,
}

impl Shortcut for Marking {
    fn run(&self, input: Rows, _: Arc<TaskContext>) -> Result<Rows> {
        let (schema, key, finished) = (input.schema(), self.key, self.marks.clone());
        let marked = stream::try_unfold(
            (input, Marks::default(), finished),
            move |(mut input, mut marks, finished)| async move {
                let Some(batch) = input.try_next().await? else {
                    finished.get_or_init(|| marks);
                    return Result::<_>::Ok(None);
                };
                keys(&batch, key)?.values().iter().for_each(|&key| marks.add(key));
                Ok(Some((batch, (input, marks, finished))))
            },
        );
        Ok(rows(schema, marked))
    }
}

#[derive(Debug, Clone)]
struct Filtering {
    key: usize,
    marks: Arc<OnceLock<Marks>>,
}

impl Shortcut for Filtering {
    fn run(&self, input: Rows, _: Arc<TaskContext>) -> Result<Rows> {
        let this = self.clone();
        Ok(rows(input.schema(), input.map(move |batch| this.filter(batch?))))
    }
}

impl Filtering {
    fn filter(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let Some(marks) = self.marks.get() else { return Ok(batch) };
        let keys = keys(&batch, self.key)?;
        let keys = &keys.values()[..];
        let kept = BooleanBuffer::collect_bool(keys.len(), |row| marks.has(keys[row]));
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
        let (mut marks, mut random) = (Marks::default(), fastrand::Rng::with_seed(1));
        let mut added = vec![0, -1, 63, 64, i64::MIN, i64::MAX];
        added.extend((0..1000).map(|_| random.i64(..)));
        added.iter().for_each(|&key| marks.add(key));
        assert!(added.iter().all(|&key| marks.has(key)));
        assert!((0..10_000).filter(|_| marks.has(random.i64(..))).count() < 10);
        assert!(size_of_val(&marks.0[..]) <= MAX_MARKS / 8);
    }
}
