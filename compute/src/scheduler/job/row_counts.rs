//! Checks that every shuffle delivers exactly the rows that were written to it.
//!
//! It compares the writers' counts with the readers', so it also covers range bounds, which no single task can check. A
//! reader that stops early, as under a LIMIT, reports no count.

use std::collections::BTreeMap;

use super::Job;
use crate::messages::Sink;

impl Job {
    /// The reason to fail the job, if a stage that has just completed read the wrong number of rows.
    pub(super) fn row_count_mismatch(&self, stage: usize) -> Option<String> {
        let error = self.compare_counts(stage).err()?;
        Some(format!("{error}; this is a bug in dfs, so the job fails rather than give wrong rows"))
    }

    fn compare_counts(&self, stage: usize) -> Result<(), String> {
        for (input, rows_by_partition) in self.rows_read(stage)? {
            let Sink::Shuffle(partitioner) = &self.stages[input].spec.sink else { continue };
            let (written, read) = (self.stages[input].rows_written, rows_by_partition.values().sum::<u64>());
            if read > written || (read < written && rows_by_partition.len() == partitioner.partitions) {
                return Err(format!(
                    "stage {input} wrote {written} rows to its shuffle, but stage {stage} read {read}"
                ));
            }
        }
        Ok(())
    }

    /// Row counts by input stage and partition. A partition that is read several times, as in a broadcast, must always
    /// have the same count.
    fn rows_read(&self, stage: usize) -> Result<BTreeMap<usize, BTreeMap<usize, u64>>, String> {
        let mut counts: BTreeMap<usize, BTreeMap<usize, u64>> = BTreeMap::new();
        for task in &self.stages[stage].tasks {
            let Some((_, winner)) = task.winner() else { continue };
            for &(input, partition) in &task.shuffle_inputs {
                for &(_, rows) in winner.metrics.shuffle_rows_read.range((input, 0)..=(input, u64::MAX)) {
                    let first = *counts.entry(input).or_default().entry(partition).or_insert(rows);
                    if first != rows {
                        return Err(format!(
                            "stage {stage} read part {partition} of the shuffle of stage {input} as {first} rows and as {rows}"
                        ));
                    }
                }
            }
        }
        Ok(counts)
    }
}
