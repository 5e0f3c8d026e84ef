//! Writes an attempt's rows as shuffle output.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::interleave_record_batch;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;

use super::store::{Output, Segment};
use super::{Routing, SortKey, segment};
use crate::fault::Result;
use crate::messages::Tally;

/// Rows wait until there are this many bytes of them, so that each part gets segments of a useful size.
const BUFFER_BYTES: usize = 8 << 20;
const ROWS_PER_SEGMENT: usize = 8192;
/// A merge holds a segment or two from every producer, so wide rows go in shorter segments.
const SEGMENT_BYTES: usize = 96 << 10;
const WRITE_BYTES: usize = 64 << 10;
/// Enough from each task to cut ranges that are even to within a percent or so.
const MAX_SAMPLES: u64 = 256;

pub(crate) async fn write(
    mut rows: SendableRecordBatchStream,
    routing: &Routing,
    dir: &Path,
) -> Result<(Output, Tally)> {
    let (file, path) = tempfile::NamedTempFile::new_in(dir)?.into_parts();
    let mut writer = Writer::new(file, routing);
    while let Some(batch) = rows.try_next().await? {
        // A sort gives all its rows without waiting, and a task can only be cancelled where it does.
        tokio::task::consume_budget().await;
        match batch.num_rows() {
            0 => {}
            _ if routing.is_range() => writer.write_sorted(&batch)?,
            _ => writer.route(&batch)?,
        }
    }
    writer.write_waiting()?;
    writer.file.flush()?;
    let mut tally = writer.tally;
    tally.largest_part = writer.part_bytes.into_iter().max().unwrap_or_default();
    tally.samples = writer.samples.into_iter().map(|key| (key, writer.stride)).collect();
    Ok((Output { path, segments: writer.segments }, tally))
}

struct Writer<'a> {
    /// Written on the task's own thread, as it only reaches the page cache. Another thread would cost a copy.
    file: BufWriter<File>,
    routing: &'a Routing,
    segments: Vec<Segment>,
    tally: Tally,
    waiting: Vec<RecordBatch>,
    waiting_bytes: usize,
    /// For each part, its rows among `waiting`.
    routes: Vec<Vec<(usize, usize)>>,
    /// What each part would take in memory, with a word for each row to be found by.
    part_bytes: Vec<u64>,
    /// The key of every `stride`th row.
    samples: Vec<SortKey>,
    stride: u64,
}

impl<'a> Writer<'a> {
    fn new(file: File, routing: &'a Routing) -> Self {
        let (routes, tally) = (vec![Vec::new(); routing.parts], Tally::default());
        Self {
            file: BufWriter::with_capacity(WRITE_BYTES, file),
            routing,
            segments: vec![],
            tally,
            waiting: vec![],
            waiting_bytes: 0,
            routes,
            part_bytes: vec![0; routing.parts],
            samples: vec![],
            stride: 1,
        }
    }

    fn route(&mut self, batch: &RecordBatch) -> Result<()> {
        for (row, part) in self.routing.parts_of(batch)?.into_iter().enumerate() {
            self.routes[part as usize].push((self.waiting.len(), row));
        }
        self.waiting.push(batch.project(&Vec::from_iter(0..self.routing.width))?);
        self.waiting_bytes += batch.get_array_memory_size() + batch.num_rows() * size_of::<(usize, usize)>();
        if self.waiting_bytes >= BUFFER_BYTES { self.write_waiting() } else { Ok(()) }
    }

    fn write_waiting(&mut self) -> Result<()> {
        let waiting = std::mem::take(&mut self.waiting);
        let batches: Vec<&RecordBatch> = waiting.iter().collect();
        for part in 0..self.routing.parts {
            for rows in std::mem::take(&mut self.routes[part]).chunks(ROWS_PER_SEGMENT) {
                let batch = match self.routing.width {
                    // Rows without columns, as under `count(*)`, are only a number.
                    0 => RecordBatch::try_new_with_options(batches[0].schema(), vec![], &counted(rows.len()))?,
                    _ => interleave_record_batch(&batches, rows)?,
                };
                self.append(&batch, part)?;
            }
        }
        self.waiting_bytes = 0;
        Ok(())
    }

    fn write_sorted(&mut self, batch: &RecordBatch) -> Result<()> {
        let (before, rows) = (self.tally.counters.shuffle_records, batch.num_rows() as u64);
        while (before + rows) / self.stride > MAX_SAMPLES {
            self.samples = self.samples.drain(..).step_by(2).collect();
            self.stride *= 2;
        }
        for row in (before.next_multiple_of(self.stride)..before + rows).step_by(self.stride as usize) {
            self.samples.push(self.routing.sort_key(batch, (row - before) as usize)?);
        }
        self.append(batch, 0)
    }

    fn append(&mut self, batch: &RecordBatch, part: usize) -> Result<()> {
        let rows = batch.num_rows();
        let step = rows.div_ceil(segment::size_of_rows(batch)?.div_ceil(SEGMENT_BYTES).max(1));
        for start in (0..rows).step_by(step) {
            self.append_segment(&batch.slice(start, step.min(rows - start)), part)?;
        }
        Ok(())
    }

    fn append_segment(&mut self, batch: &RecordBatch, part: usize) -> Result<()> {
        let keys = match self.routing.is_range() {
            true => Some(self.routing.sort_key(batch, 0)?..=self.routing.sort_key(batch, batch.num_rows() - 1)?),
            false => None,
        };
        let bytes = segment::encode(batch)?;
        self.file.write_all(&bytes)?;
        self.part_bytes[part] += (bytes.len() + batch.num_rows() * size_of::<usize>()) as u64;
        let counters = &mut self.tally.counters;
        self.segments.push(Segment { part, keys, offset: counters.shuffle_bytes, length: bytes.len() as u64 });
        counters.shuffle_bytes += bytes.len() as u64;
        counters.shuffle_records += batch.num_rows() as u64;
        Ok(())
    }
}

fn counted(rows: usize) -> RecordBatchOptions {
    RecordBatchOptions::new().with_row_count(Some(rows))
}
