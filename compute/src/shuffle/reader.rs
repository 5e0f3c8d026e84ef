//! Fetches a task's share of an earlier stage's output.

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
use dfs_protocol::http::{Http, unreachable};
use futures::{Stream, StreamExt, TryFutureExt, TryStreamExt, stream};
use tokio::io::AsyncBufRead;
use tokio_util::io::StreamReader;
use url::Url;

use super::{Routing, Share, ShuffleStore, segment, store};
use crate::fault::{Fault, Result};
use crate::messages::{AttemptId, Fetch};
use crate::rows::rows;

/// How many producers are asked ahead of the one being read, to hide the round trips.
const REQUESTS_AHEAD: usize = 4;
/// A share up to this size waits for its merge in memory, and a larger one in a file that is read in pieces of this size.
const SMALL_SHARE_BYTES: usize = 32 << 10;

type Body = Pin<Box<dyn AsyncBufRead + Send>>;

/// Where one worker's tasks find the output of earlier stages.
#[derive(Clone)]
pub(crate) struct Reader {
    pub(crate) http: Http,
    pub(crate) own: ShuffleStore,
    pub(crate) scratch: PathBuf,
}

impl Reader {
    /// Merges the producers' rows if each sorted them by `order`. Otherwise gives them producer by producer.
    pub(crate) fn read(
        &self,
        fetch: &Fetch,
        routing: &Routing,
        schema: SchemaRef,
        order: Option<&LexOrdering>,
        context: &TaskContext,
    ) -> SendableRecordBatchStream {
        let (routing, share, is_merged) = (routing.clone(), fetch.share.clone(), order.is_some());
        let fetcher = Arc::new(Fetcher { reader: self.clone(), routing, share, is_merged });
        let shares =
            stream::iter(fetch.producers.clone()).map(move |(producer, url)| fetcher.clone().open(producer, url));
        let shares = shares.buffered(REQUESTS_AHEAD);
        match order {
            Some(order) => merge(shares, schema, order.clone(), context),
            None => rows(schema, shares.try_flatten()),
        }
    }
}

fn merge(
    shares: impl Stream<Item = Result<impl Stream<Item = Result<RecordBatch>> + Send + 'static>> + Send + 'static,
    schema: SchemaRef,
    order: LexOrdering,
    context: &TaskContext,
) -> SendableRecordBatchStream {
    let reservation = MemoryConsumer::new("the shuffle's merge").register(context.memory_pool());
    let batch_size = context.session_config().batch_size();
    let of_share = schema.clone();
    let merged = async move {
        let shares = shares.map_ok(|share| rows(of_share.clone(), share)).try_collect().await?;
        let merge = StreamingMergeBuilder::new()
            .with_streams(shares)
            .with_schema(of_share)
            .with_expressions(&order)
            .with_metrics(BaselineMetrics::new(&ExecutionPlanMetricsSet::new(), 0))
            .with_batch_size(batch_size)
            .with_reservation(reservation);
        Ok(merge.build()?.map_err(Fault::from))
    };
    rows(schema, merged.try_flatten_stream())
}

fn next_piece(file: &File) -> io::Result<Option<Bytes>> {
    let mut piece = Vec::with_capacity(SMALL_SHARE_BYTES);
    let length = file.take(SMALL_SHARE_BYTES as u64).read_to_end(&mut piece)?;
    Ok((length > 0).then(|| piece.into()))
}

fn lost(producer: &AttemptId, reason: impl ToString) -> Fault {
    Fault::OutputLost { producer: producer.clone(), reason: reason.to_string() }
}

struct Fetcher {
    reader: Reader,
    routing: Routing,
    share: Share,
    is_merged: bool,
}

impl Fetcher {
    async fn open(self: Arc<Self>, producer: AttemptId, url: Url) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let body = if url == self.reader.own.url {
            self.own(&producer)?
        } else if self.is_merged {
            // A merge needs every share at once, and may leave one unread for minutes. Connections would not wait that
            // long, and each would hold large buffers at both ends.
            self.downloaded(&producer, &url).await?
        } else {
            self.streamed(&producer, &url).await?
        };
        Ok(self.rows(producer, body))
    }

    fn own(&self, producer: &AttemptId) -> Result<Body> {
        let segments = self.reader.own.read(producer, &self.share).map_err(|error| lost(producer, error))?;
        Ok(Box::pin(StreamReader::new(stream::iter(segments))))
    }

    async fn request(&self, producer: &AttemptId, url: &Url) -> Result<reqwest::Response> {
        let http = &self.reader.http;
        let request = http.request(reqwest::Method::GET, url, &store::route_of(producer)).query(&self.share);
        http.send(request).await.map_err(|error| lost(producer, error))
    }

    async fn streamed(&self, producer: &AttemptId, url: &Url) -> Result<Body> {
        let pieces = self.request(producer, url).await?.bytes_stream();
        Ok(Box::pin(StreamReader::new(pieces.map_err(|error| io::Error::other(unreachable(error))))))
    }

    async fn downloaded(&self, producer: &AttemptId, url: &Url) -> Result<Body> {
        let mut response = self.request(producer, url).await?;
        let cut_off = |error| lost(producer, unreachable(error));
        if response.content_length().is_some_and(|length| length <= SMALL_SHARE_BYTES as u64) {
            return Ok(Box::pin(io::Cursor::new(response.bytes().await.map_err(cut_off)?)));
        }
        // Task threads are there to be kept busy. Async files would start a thread, with a heap, for every share.
        let mut file = tempfile::tempfile_in(&self.reader.scratch)?;
        while let Some(piece) = response.chunk().await.map_err(cut_off)? {
            file.write_all(&piece)?;
        }
        file.rewind()?;
        Ok(Box::pin(StreamReader::new(stream::iter(std::iter::from_fn(move || next_piece(&file).transpose())))))
    }

    fn rows(self: Arc<Self>, producer: AttemptId, body: Body) -> impl Stream<Item = Result<RecordBatch>> {
        let segments = stream::try_unfold(body, async |mut body| {
            // A file never keeps its reader waiting, and a task can only be cancelled where it waits.
            tokio::task::consume_budget().await;
            Ok::<_, io::Error>(segment::read(&mut body).await?.map(|batch| (batch, body)))
        });
        segments.map(move |batch| self.trim(&batch.map_err(|error| lost(&producer, error))?))
    }

    /// A sorted segment may reach past either end of the share, and still has its computed keys.
    fn trim(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let below = |bound: &Option<_>, otherwise| match bound {
            Some(bound) => self.routing.rows_below(batch, bound),
            None => Ok(otherwise),
        };
        let (start, end) = (below(&self.share.from, 0)?, below(&self.share.to, batch.num_rows())?);
        Ok(batch.slice(start, end - start).project(&Vec::from_iter(0..self.routing.width))?)
    }
}
