//! Writes an attempt's rows as shuffle output.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::interleave_record_batch;
use datafusion::execution::SendableRecordBatchStream;
use dfs_disk::ScratchWriter;
use dfs_job_spec::Counters;
use futures::TryStreamExt;

use super::store::{MapOutput, Segment};
use super::{Partitioner, SortKey, segment};
use crate::error::Result;

/// Rows are buffered up to this size, so that each partition gets segments of a useful size.
const BUFFER_BYTES: usize = 8 << 20;
const ROWS_PER_SEGMENT: usize = 8192;
/// A merge holds a segment or two from every producer, so wide rows go in shorter segments.
const SEGMENT_BYTES: usize = 96 << 10;
const WRITE_BYTES: usize = 64 << 10;
/// Enough samples per task to balance ranges to about one percent.
const MAX_SAMPLES: u64 = 256;

/// What an attempt reports about its shuffle output.
pub(crate) struct WriteMetrics {
    pub(crate) counters: Counters,
    /// For range partitioning: sampled keys, each with the number of rows that it represents.
    pub(crate) samples: Vec<(SortKey, u64)>,
    pub(crate) max_partition_bytes: u64,
}

pub(crate) async fn write(
    mut rows: SendableRecordBatchStream,
    partitioner: &Partitioner,
    dir: &Path,
) -> Result<(MapOutput, WriteMetrics)> {
    let (file, path) = tempfile::NamedTempFile::new_in(dir)?.into_parts();
    let mut writer = Writer::new(ScratchWriter::new(file, dir), partitioner);
    while let Some(batch) = rows.try_next().await? {
        // Yield: a sort emits all its rows without suspending, and a task can be cancelled only where it suspends.
        tokio::task::consume_budget().await;
        match batch.num_rows() {
            0 => {}
            _ if partitioner.is_range() => writer.write_sorted(&batch)?,
            _ => writer.buffer_rows(&batch)?,
        }
    }
    writer.flush_buffered()?;
    writer.file.flush()?;
    let metrics = WriteMetrics {
        counters: writer.counters,
        samples: writer.samples.into_iter().map(|key| (key, writer.stride)).collect(),
        max_partition_bytes: writer.partition_bytes.into_iter().max().unwrap_or_default(),
    };
    Ok((MapOutput { path, segments: writer.segments }, metrics))
}

struct Writer<'a> {
    /// Written on the task's own thread, as it only reaches the page cache. Another thread would cost a copy.
    file: BufWriter<ScratchWriter<File>>,
    partitioner: &'a Partitioner,
    segments: Vec<Segment>,
    counters: Counters,
    buffered: Vec<RecordBatch>,
    buffered_bytes: usize,
    /// For each partition, its rows in `buffered`, as `(batch, row)`.
    rows_by_partition: Vec<Vec<(usize, usize)>>,
    /// The estimated in-memory size of each partition, with one word per row for an index.
    partition_bytes: Vec<u64>,
    /// The key of every `stride`th row.
    samples: Vec<SortKey>,
    stride: u64,
}

impl<'a> Writer<'a> {
    fn new(file: ScratchWriter<File>, partitioner: &'a Partitioner) -> Self {
        Self {
            file: BufWriter::with_capacity(WRITE_BYTES, file),
            partitioner,
            segments: vec![],
            counters: Counters::default(),
            buffered: vec![],
            buffered_bytes: 0,
            rows_by_partition: vec![Vec::new(); partitioner.partitions],
            partition_bytes: vec![0; partitioner.partitions],
            samples: vec![],
            stride: 1,
        }
    }

    fn buffer_rows(&mut self, batch: &RecordBatch) -> Result<()> {
        for (row, partition) in self.partitioner.partitions_of(batch)?.into_iter().enumerate() {
            self.rows_by_partition[partition as usize].push((self.buffered.len(), row));
        }
        self.buffered.push(batch.project(&Vec::from_iter(0..self.partitioner.data_columns))?);
        self.buffered_bytes += batch.get_array_memory_size() + batch.num_rows() * size_of::<(usize, usize)>();
        if self.buffered_bytes >= BUFFER_BYTES { self.flush_buffered() } else { Ok(()) }
    }

    fn flush_buffered(&mut self) -> Result<()> {
        let buffered = std::mem::take(&mut self.buffered);
        let batches: Vec<&RecordBatch> = buffered.iter().collect();
        for partition in 0..self.partitioner.partitions {
            for rows in std::mem::take(&mut self.rows_by_partition[partition]).chunks(ROWS_PER_SEGMENT) {
                let batch = match self.partitioner.data_columns {
                    // A batch without columns, as under `count(*)`, has only a row count.
                    0 => RecordBatch::try_new_with_options(batches[0].schema(), vec![], &with_row_count(rows.len()))?,
                    _ => interleave_record_batch(&batches, rows)?,
                };
                self.append(&batch, partition)?;
            }
        }
        self.buffered_bytes = 0;
        Ok(())
    }

    fn write_sorted(&mut self, batch: &RecordBatch) -> Result<()> {
        let before = self.counters.shuffle_records;
        let rows = batch.num_rows() as u64;
        while (before + rows) / self.stride > MAX_SAMPLES {
            self.samples = self.samples.drain(..).step_by(2).collect();
            self.stride *= 2;
        }
        for row in (before.next_multiple_of(self.stride)..before + rows).step_by(self.stride as usize) {
            self.samples.push(self.partitioner.sort_key(batch, (row - before) as usize)?);
        }
        self.append(batch, 0)
    }

    fn append(&mut self, batch: &RecordBatch, partition: usize) -> Result<()> {
        let rows = batch.num_rows();
        let step = rows.div_ceil(segment::size_of_rows(batch)?.div_ceil(SEGMENT_BYTES).max(1));
        for start in (0..rows).step_by(step) {
            self.append_segment(&batch.slice(start, step.min(rows - start)), partition)?;
        }
        Ok(())
    }

    fn append_segment(&mut self, batch: &RecordBatch, partition: usize) -> Result<()> {
        let keys = match self.partitioner.is_range() {
            true => {
                Some(self.partitioner.sort_key(batch, 0)?..=self.partitioner.sort_key(batch, batch.num_rows() - 1)?)
            }
            false => None,
        };
        let bytes = segment::encode(batch)?;
        self.file.write_all(&bytes)?;
        self.partition_bytes[partition] += (bytes.len() + batch.num_rows() * size_of::<usize>()) as u64;
        let counters = &mut self.counters;
        self.segments.push(Segment { partition, keys, offset: counters.shuffle_bytes, length: bytes.len() as u64 });
        counters.shuffle_bytes += bytes.len() as u64;
        counters.shuffle_records += batch.num_rows() as u64;
        Ok(())
    }
}

fn with_row_count(rows: usize) -> RecordBatchOptions {
    RecordBatchOptions::new().with_row_count(Some(rows))
}
