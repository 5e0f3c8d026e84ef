//! Assigns rows to shuffle partitions.

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::hash_utils::create_hashes;
use datafusion::physical_plan::repartition::REPARTITION_RANDOM_STATE;
use serde::{Deserialize, Serialize};

use crate::error::Result;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Partitioner {
    pub(crate) rule: PartitionRule,
    pub(crate) partitions: usize,
    /// The key columns.
    pub(crate) keys: Vec<usize>,
    /// The number of real columns. Any further ones are computed keys.
    pub(crate) data_columns: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum PartitionRule {
    /// Every row goes to partition 0.
    Single,
    Hash,
    /// The partition is the non-negative remainder of the one integer key. NULL goes to partition 0.
    Modulo,
    /// Rows arrive and are written sorted. Partitions are key ranges, chosen once all the output has been sampled.
    /// Holds `(descending, nulls first)` for each key.
    Range(Vec<(bool, bool)>),
}

/// A prefix of a row's sort key, in hexadecimal, in an encoding whose byte order is the sort order.
///
/// Truncation keeps samples and URLs small. Rows with equal prefixes go to the same partition.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SortKey(String);

const SORT_KEY_BYTES: usize = 256;

/// The rows of a map output that one task reads: those in `partition` with keys in `from..to`. Range-partitioned
/// output is all in partition 0, and only the keys select.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PartitionRange {
    #[serde(rename = "part")]
    pub(crate) partition: usize,
    pub(crate) from: Option<SortKey>,
    pub(crate) to: Option<SortKey>,
}

impl Partitioner {
    pub(crate) fn is_range(&self) -> bool {
        matches!(self.rule, PartitionRule::Range(_))
    }

    /// What the consumer of `partition` reads. Only range partitioning needs `bounds`, from [`range_bounds`].
    pub(crate) fn partition_range(&self, partition: usize, bounds: &[SortKey]) -> PartitionRange {
        if self.is_range() && !bounds.is_empty() {
            PartitionRange {
                partition: 0,
                from: partition.checked_sub(1).map(|below| bounds[below].clone()),
                to: bounds.get(partition).cloned(),
            }
        } else {
            PartitionRange { partition, from: None, to: None }
        }
    }

    pub(super) fn partitions_of(&self, batch: &RecordBatch) -> Result<Vec<u64>> {
        let mut partitions = vec![0; batch.num_rows()];
        match self.rule {
            PartitionRule::Single | PartitionRule::Range(_) => {}
            PartitionRule::Hash => {
                let keys = self.keys.iter().map(|&key| batch.column(key));
                create_hashes(keys, REPARTITION_RANDOM_STATE.random_state(), &mut partitions)?;
                partitions.iter_mut().for_each(|hash| *hash %= self.partitions as u64);
            }
            PartitionRule::Modulo => {
                for (partition, number) in
                    partitions.iter_mut().zip(batch.column(self.keys[0]).as_primitive::<Int64Type>())
                {
                    *partition = number.unwrap_or(0).rem_euclid(self.partitions as i64) as u64;
                }
            }
        }
        Ok(partitions)
    }

    pub(super) fn sort_key(&self, batch: &RecordBatch, row: usize) -> Result<SortKey> {
        let directions = if let PartitionRule::Range(directions) = &self.rule { &directions[..] } else { &[] };
        let columns: Vec<ArrayRef> = self.keys.iter().map(|&key| batch.column(key).slice(row, 1)).collect();
        let fields = columns.iter().zip(directions).map(|(column, &(descending, nulls_first))| {
            SortField::new_with_options(column.data_type().clone(), SortOptions { descending, nulls_first })
        });
        let rows = RowConverter::new(fields.collect())?.convert_columns(&columns)?;
        let key = rows.row(0).data();
        Ok(SortKey(hex::encode(&key[..key.len().min(SORT_KEY_BYTES)])))
    }

    /// How many of a sorted batch's rows have keys below `bound`.
    pub(super) fn rows_below(&self, batch: &RecordBatch, bound: &SortKey) -> Result<usize> {
        let (mut low, mut high) = (0, batch.num_rows());
        while low < high {
            let middle = low.midpoint(high);
            if self.sort_key(batch, middle)? < *bound { low = middle + 1 } else { high = middle }
        }
        Ok(low)
    }
}

/// The `partitions - 1` keys that split weighted samples into equal ranges, or none if there were no rows.
pub(crate) fn range_bounds(mut samples: Vec<(SortKey, u64)>, partitions: usize) -> Vec<SortKey> {
    samples.sort();
    let mut rows = 0;
    for (_, weight) in &mut samples {
        rows += *weight;
        *weight = rows;
    }
    let bound = |partition: u64| {
        samples.get(samples.partition_point(|(_, through)| *through <= rows * partition / partitions as u64))
    };
    (1..partitions as u64).filter_map(bound).map(|(key, _)| key.clone()).collect()
}

#[cfg(test)]
mod tests;
