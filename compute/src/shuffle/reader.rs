//! Fetches a task's partition of an earlier stage's shuffle output.

use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet};
use datafusion::physical_plan::sorts::streaming_merge::StreamingMergeBuilder;
use dfs_disk::ScratchWriter;
use dfs_net::http::Http;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryFutureExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;
use tokio_util::io::StreamReader;
use url::Url;

use super::remote::{self, RemoteOutput};
use super::segment::{self, Verified};
use super::{PartitionRange, Partitioner, ShuffleStore};
use crate::error::{Result, TaskError};
use crate::ids::AttemptId;
use crate::rows::rows;

/// How many fetches are started ahead of the one being read, to hide round trips.
const REQUESTS_AHEAD: usize = 4;
/// A sorted fetch up to this size is held in memory until the merge. A larger one is spooled to a file, and read back in
/// chunks of this size.
const SMALL_FETCH_BYTES: usize = 32 << 10;

/// What a task reads of an earlier stage's output, and the location of each producer, in task order.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ShuffleFetch {
    pub(crate) range: PartitionRange,
    pub(crate) producers: Vec<(AttemptId, Url)>,
    /// An upper bound on the size of any task's partition.
    pub(crate) partition_bytes_bound: u64,
}

/// Where one worker's tasks find the output of earlier stages.
#[derive(Clone)]
pub(crate) struct Reader {
    pub(crate) http: Http,
    pub(crate) local: ShuffleStore,
    pub(crate) scratch: PathBuf,
}

impl Reader {
    /// Merges the producers' rows if they are sorted by `order`, and otherwise concatenates them.
    pub(crate) fn read(
        &self,
        fetch: &ShuffleFetch,
        partitioner: &Partitioner,
        schema: SchemaRef,
        order: Option<&LexOrdering>,
        context: &TaskContext,
    ) -> SendableRecordBatchStream {
        let partitioner = partitioner.clone();
        let range = fetch.range.clone();
        let will_merge = order.is_some();
        let fetcher = Arc::new(Fetcher { reader: self.clone(), partitioner, range, will_merge });
        let streams =
            stream::iter(fetch.producers.clone()).map(move |(producer, url)| fetcher.clone().open(producer, url));
        let streams = streams.buffered(REQUESTS_AHEAD);
        match order {
            Some(order) => merge(streams, schema, order.clone(), context),
            None => rows(schema, streams.try_flatten()),
        }
    }
}

fn merge(
    streams: impl Stream<Item = Result<impl Stream<Item = Result<RecordBatch>> + Send + 'static>> + Send + 'static,
    schema: SchemaRef,
    order: LexOrdering,
    context: &TaskContext,
) -> SendableRecordBatchStream {
    let reservation = MemoryConsumer::new("the shuffle's merge").register(context.memory_pool());
    let batch_size = context.session_config().batch_size();
    let stream_schema = schema.clone();
    let merged = async move {
        let streams = streams.map_ok(|batches| rows(stream_schema.clone(), batches)).try_collect().await?;
        let merge = StreamingMergeBuilder::new()
            .with_streams(streams)
            .with_schema(stream_schema)
            .with_expressions(&order)
            .with_metrics(BaselineMetrics::new(&ExecutionPlanMetricsSet::new(), 0))
            .with_batch_size(batch_size)
            .with_reservation(reservation);
        Ok(merge.build()?.map_err(TaskError::from))
    };
    rows(schema, merged.try_flatten_stream())
}

struct Fetcher {
    reader: Reader,
    partitioner: Partitioner,
    range: PartitionRange,
    will_merge: bool,
}

impl Fetcher {
    async fn open(self: Arc<Self>, producer: AttemptId, url: Url) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let Reader { http, local, scratch } = &self.reader;
        let segments = if url == local.url {
            let chunks = local.read(&producer, &self.range).ok_or_else(|| remote::gone(&producer))?;
            segments_in(chunks).map_err(move |error| remote::lost(&producer, &error)).boxed()
        } else {
            let output = RemoteOutput::open(http.clone(), url, producer, self.range.clone()).await?;
            match self.will_merge {
                // Download first: a merge opens every producer at once, and may leave one unread for minutes.
                // Connections would time out, and each would hold large buffers at both ends.
                true => spooled_segments(download(output, scratch).await?),
                false => stream::try_unfold(output, next_remote).boxed(),
            }
        };
        Ok(segments.map(move |segment| self.trim(&segment?.decode()?)))
    }

    /// Drops the rows of a sorted segment that are outside the range, and the computed key columns.
    fn trim(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let below = |bound: &Option<_>, otherwise| match bound {
            Some(bound) => self.partitioner.rows_below(batch, bound),
            None => Ok(otherwise),
        };
        let (start, end) = (below(&self.range.from, 0)?, below(&self.range.to, batch.num_rows())?);
        Ok(batch.slice(start, end - start).project(&Vec::from_iter(0..self.partitioner.data_columns))?)
    }
}

async fn next_remote(mut output: RemoteOutput) -> Result<Option<(Verified, RemoteOutput)>> {
    Ok(output.next().await?.map(|segment| (segment, output)))
}

/// Blocking I/O is fine on a task thread. Async files would start a thread, with a heap, for every producer.
async fn download(mut output: RemoteOutput, scratch: &Path) -> Result<SpooledTempFile> {
    let mut spool = tempfile::spooled_tempfile_in(SMALL_FETCH_BYTES, scratch);
    while let Some(segment) = output.next().await? {
        segment.write_to(&mut ScratchWriter::new(&mut spool, scratch))?;
    }
    spool.rewind()?;
    Ok(spool)
}

/// The segments were whole when they arrived, so an error here is this worker's own, and not the producer's.
fn spooled_segments(mut spool: SpooledTempFile) -> BoxStream<'static, Result<Verified>> {
    let mut next_chunk = move || {
        let mut chunk = Vec::with_capacity(SMALL_FETCH_BYTES);
        let length = spool.by_ref().take(SMALL_FETCH_BYTES as u64).read_to_end(&mut chunk)?;
        Ok((length > 0).then(|| chunk.into()))
    };
    segments_in(std::iter::from_fn(move || next_chunk().transpose())).map_err(TaskError::from).boxed()
}

fn segments_in(
    chunks: impl Iterator<Item = io::Result<Bytes>> + Send + 'static,
) -> BoxStream<'static, io::Result<Verified>> {
    let next = |mut input| async move {
        // Yield: file reads never suspend, and a task can be cancelled only where it does.
        tokio::task::consume_budget().await;
        Ok(segment::read(&mut input).await?.map(|segment| (segment, input)))
    };
    stream::try_unfold(StreamReader::new(stream::iter(chunks)), next).boxed()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[tokio::test]
    async fn a_damaged_spool_file_fails_the_reader_and_not_the_producer() {
        let mut spool = tempfile::spooled_tempfile(0);
        spool.write_all(b"\0\0\0\x04not its checksum").and_then(|()| spool.rewind()).unwrap();
        let error = spooled_segments(spool).try_next().await.err();
        assert!(matches!(error, Some(TaskError::Transient(_))), "{error:?}");
    }
}
