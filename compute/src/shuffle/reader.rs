//! Fetches a task's partition of an earlier stage's shuffle output.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet};
use datafusion::physical_plan::sorts::streaming_merge::StreamingMergeBuilder;
use dfs_net::http::{Http, unreachable_error};
use futures::{Stream, StreamExt, TryFutureExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncBufRead;
use tokio_util::io::StreamReader;
use url::Url;

use super::{PartitionRange, Partitioner, ShuffleStore, segment, store};
use crate::error::{Result, TaskError};
use crate::ids::AttemptId;
use crate::rows::rows;

/// How many fetches are started ahead of the one being read, to hide round trips.
const REQUESTS_AHEAD: usize = 4;
/// A sorted fetch up to this size is held in memory until the merge. A larger one is spooled to a file, and read back in
/// chunks of this size.
const SMALL_FETCH_BYTES: usize = 32 << 10;

type Body = Pin<Box<dyn AsyncBufRead + Send>>;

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

fn next_chunk(file: &File) -> io::Result<Option<Bytes>> {
    let mut chunk = Vec::with_capacity(SMALL_FETCH_BYTES);
    let length = file.take(SMALL_FETCH_BYTES as u64).read_to_end(&mut chunk)?;
    Ok((length > 0).then(|| chunk.into()))
}

fn fetch_failed(producer: &AttemptId, reason: impl ToString) -> TaskError {
    TaskError::FetchFailed { producer: producer.clone(), reason: reason.to_string() }
}

struct Fetcher {
    reader: Reader,
    partitioner: Partitioner,
    range: PartitionRange,
    will_merge: bool,
}

impl Fetcher {
    async fn open(self: Arc<Self>, producer: AttemptId, url: Url) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let body = if url == self.reader.local.url {
            self.local(&producer)?
        } else if self.will_merge {
            // Download first: a merge opens every producer at once, and may leave one unread for minutes. Connections
            // would time out, and each would hold large buffers at both ends.
            self.download(&producer, &url).await?
        } else {
            self.stream_remote(&producer, &url).await?
        };
        Ok(self.rows(producer, body))
    }

    fn local(&self, producer: &AttemptId) -> Result<Body> {
        let segments = self.reader.local.read(producer, &self.range).map_err(|error| fetch_failed(producer, error))?;
        Ok(Box::pin(StreamReader::new(stream::iter(segments))))
    }

    async fn request(&self, producer: &AttemptId, url: &Url) -> Result<reqwest::Response> {
        let http = &self.reader.http;
        let request = http.request(reqwest::Method::GET, url, &store::route_of(producer)).query(&self.range);
        http.send(request).await.map_err(|error| fetch_failed(producer, error))
    }

    async fn stream_remote(&self, producer: &AttemptId, url: &Url) -> Result<Body> {
        let chunks = self.request(producer, url).await?.bytes_stream();
        Ok(Box::pin(StreamReader::new(chunks.map_err(|error| io::Error::other(unreachable_error(error))))))
    }

    async fn download(&self, producer: &AttemptId, url: &Url) -> Result<Body> {
        let mut response = self.request(producer, url).await?;
        let cut_off = |error| fetch_failed(producer, unreachable_error(error));
        if response.content_length().is_some_and(|length| length <= SMALL_FETCH_BYTES as u64) {
            return Ok(Box::pin(io::Cursor::new(response.bytes().await.map_err(cut_off)?)));
        }
        // Blocking I/O is fine on a task thread. Async files would start a thread, with a heap, for every producer.
        let mut file = tempfile::tempfile_in(&self.reader.scratch)?;
        while let Some(chunk) = response.chunk().await.map_err(cut_off)? {
            file.write_all(&chunk)?;
        }
        file.rewind()?;
        Ok(Box::pin(StreamReader::new(stream::iter(std::iter::from_fn(move || next_chunk(&file).transpose())))))
    }

    fn rows(self: Arc<Self>, producer: AttemptId, body: Body) -> impl Stream<Item = Result<RecordBatch>> {
        let segments = stream::try_unfold(body, async |mut body| {
            // Yield: file reads never suspend, and a task can be cancelled only where it does.
            tokio::task::consume_budget().await;
            Ok::<_, io::Error>(segment::read(&mut body).await?.map(|batch| (batch, body)))
        });
        segments.map(move |batch| self.trim(&batch.map_err(|error| fetch_failed(&producer, error))?))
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
