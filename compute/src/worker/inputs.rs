//! Opens the leaves of one attempt's plan: its split, cached tables, and earlier stages' output.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::{Poll, ready};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::internal_datafusion_err;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::PlanProperties;
use dfs_client::{Client, Traffic};
use dfs_protocol::DfsPath;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::cache::Pinned;
use crate::fault::Result;
use crate::formats::{ClusterFile, Filter, LocalFile, Rows, Scan, SplitReader};
use crate::messages::{Assignment, BAD_RECORD_SAMPLES, Tally};
use crate::plan::{Input, OpenInput};
use crate::rows::rows;
use crate::shuffle;
use crate::splits::FileRange;

#[derive(Clone)]
pub(super) struct Inputs {
    pub(super) client: Client,
    pub(super) assignment: Arc<Assignment>,
    /// By digest.
    pub(super) cached: BTreeMap<String, Pinned>,
    pub(super) tally: Arc<Mutex<Tally>>,
    pub(super) shuffle: shuffle::Reader,
}

impl OpenInput for Inputs {
    fn open(
        &self,
        input: &Input,
        shape: &PlanProperties,
        context: &TaskContext,
    ) -> Result<SendableRecordBatchStream, DataFusionError> {
        let schema = shape.eq_properties.schema().clone();
        let missing = || internal_datafusion_err!("the task was not told where to find {input:?}");
        let (table, columns, filter) = match input {
            Input::Table { name, columns, filter, .. } => {
                (self.assignment.stage.tables.get(name).ok_or_else(missing)?, columns, filter)
            }
            Input::Stage { stage, routing } => {
                let fetch = self.assignment.fetches.get(stage).ok_or_else(missing)?;
                let share = self.shuffle.read(fetch, routing, schema, shape.output_ordering(), context);
                return Ok(counted(share, *stage, self.tally.clone()));
            }
        };
        let mut pieces: Vec<Piece> = match &table.cached {
            Some(files) => files
                .iter()
                .map(|file| Piece::Cached(file.path.clone(), self.cached[&file.digest].path.clone()))
                .collect(),
            None => self.assignment.split.iter().cloned().map(Piece::Split).collect(),
        };
        let filter = filter.as_ref().map(|filter| Filter::decode(&table.format, filter)).transpose()?;
        let scan = Scan::new(table.format.clone(), columns.clone(), filter.unwrap_or_default())?;
        pieces.retain(|piece| scan.needs(piece.path()));
        let (client, tally) = (self.client.clone(), self.tally.clone());
        let files = stream::iter(pieces).then(move |piece| piece.open(client.clone(), scan.clone(), tally.clone()));
        Ok(rows(schema, files.map_ok(|file| stream::try_unfold(file, OpenFile::next)).try_flatten()))
    }
}

/// Notes how many rows a share of `stage` had, once it is read to its end. The scheduler adds them up.
fn counted(mut share: SendableRecordBatchStream, stage: usize, tally: Arc<Mutex<Tally>>) -> SendableRecordBatchStream {
    let (schema, mut count) = (share.schema(), 0);
    let batches = stream::poll_fn(move |context| {
        let next = ready!(share.poll_next_unpin(context));
        match &next {
            Some(batch) => count += batch.as_ref().map_or(0, RecordBatch::num_rows) as u64,
            None => drop(tally.lock().shares_read.insert((stage, count))),
        }
        Poll::Ready(next)
    });
    rows(schema, batches)
}

enum Piece {
    Split(FileRange),
    /// The file's name in the cluster, and its copy on this worker.
    Cached(DfsPath, PathBuf),
}

impl Piece {
    fn path(&self) -> &DfsPath {
        match self {
            Self::Split(FileRange { path, .. }) | Self::Cached(path, _) => path,
        }
    }

    async fn open(self, client: Client, scan: Arc<Scan>, tally: Arc<Mutex<Tally>>) -> Result<OpenFile> {
        let reader = match &self {
            Self::Cached(path, copy) => scan.open(Box::new(LocalFile::open(copy).await?), path, 0..u64::MAX).await?,
            Self::Split(FileRange { path, file, file_length, start, end }) => {
                let source = ClusterFile::open(&client, path, *file, *file_length).await?;
                scan.open(Box::new(source), path, *start..*end).await?
            }
        };
        Ok(OpenFile { reader, tally, counts_as_input: matches!(self, Self::Split(_)) })
    }
}

struct OpenFile {
    reader: SplitReader,
    tally: Arc<Mutex<Tally>>,
    counts_as_input: bool,
}

impl OpenFile {
    async fn next(mut self) -> Result<Option<(RecordBatch, Self)>> {
        // Reading may never have to wait, and a task can only be cancelled where it does.
        tokio::task::consume_budget().await;
        let Some(Rows { batch, skipped }) = self.reader.next().await? else { return Ok(None) };
        {
            let mut tally = self.tally.lock();
            tally.counters.input_records += if self.counts_as_input { batch.num_rows() as u64 } else { 0 };
            tally.counters.bad_records += skipped.len() as u64;
            let room = BAD_RECORD_SAMPLES - tally.bad_records.len();
            tally.bad_records.extend(skipped.into_iter().take(room));
        }
        Ok(Some((batch, self)))
    }
}

/// Traffic is counted however the reading ends: at the end, at an error, or under a LIMIT.
impl Drop for OpenFile {
    fn drop(&mut self) {
        count_traffic(&self.tally, self.reader.traffic());
    }
}

pub(super) fn count_traffic(tally: &Mutex<Tally>, traffic: Traffic) {
    let counters = &mut tally.lock().counters;
    counters.local_bytes_read += traffic.local;
    counters.remote_bytes_read += traffic.remote;
}
