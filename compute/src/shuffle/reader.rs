//! Fetches a task's share of an earlier stage's output.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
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

use super::{Routing, Share, segment, store};
use crate::fault::{Fault, Result};
use crate::messages::{AttemptId, Fetch};
use crate::rows::rows;

/// How many producers are asked ahead of the one being read, to hide the round trips.
const REQUESTS_AHEAD: usize = 4;
/// A share up to this size waits for its merge in memory, and a larger one in a file that is read in pieces of this size.
const SMALL_SHARE_BYTES: usize = 32 << 10;

type Body = Pin<Box<dyn AsyncBufRead + Send>>;

/// Merges the producers' rows if each sorted them by `order`, from copies in `scratch`. Otherwise gives them producer
/// by producer.
pub(crate) fn read(
    http: &Http,
    scratch: &Path,
    fetch: &Fetch,
    routing: &Routing,
    schema: SchemaRef,
    order: Option<&LexOrdering>,
    context: &TaskContext,
) -> Result<SendableRecordBatchStream> {
    let fetcher = Arc::new(Fetcher { http: http.clone(), routing: routing.clone(), share: fetch.share.clone() });
    let producers = stream::iter(fetch.producers.clone());
    let Some(order) = order.cloned() else {
        let shares = producers.map(move |(producer, url)| fetcher.clone().streamed(producer, url));
        return Ok(rows(schema, shares.buffered(REQUESTS_AHEAD).try_flatten()));
    };
    // A merge needs every share at once, and may leave one unread for minutes. Connections would not wait that long,
    // and each would hold large buffers at both ends.
    let dir = scratch.to_owned();
    let shares = producers.map(move |(producer, url)| fetcher.clone().downloaded(producer, url, dir.clone()));
    let reservation = MemoryConsumer::new("the shuffle's merge").register(context.memory_pool());
    let batch_size = context.session_config().batch_size();
    let of_share = schema.clone();
    let merged = async move {
        let shares = shares.buffered(REQUESTS_AHEAD).map_ok(|share| rows(of_share.clone(), share));
        let shares = shares.try_collect().await?;
        let merge = StreamingMergeBuilder::new()
            .with_streams(shares)
            .with_schema(of_share)
            .with_expressions(&order)
            .with_metrics(BaselineMetrics::new(&ExecutionPlanMetricsSet::new(), 0))
            .with_batch_size(batch_size)
            .with_reservation(reservation);
        Ok(merge.build()?.map_err(Fault::from))
    };
    Ok(rows(schema, merged.try_flatten_stream()))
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
    http: Http,
    routing: Routing,
    share: Share,
}

impl Fetcher {
    async fn request(&self, producer: &AttemptId, url: &Url) -> Result<reqwest::Response> {
        let request = self.http.request(reqwest::Method::GET, url, &store::route_of(producer)).query(&self.share);
        self.http.send(request).await.map_err(|error| lost(producer, error))
    }

    async fn streamed(
        self: Arc<Self>,
        producer: AttemptId,
        url: Url,
    ) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let pieces = self.request(&producer, &url).await?.bytes_stream();
        let body = StreamReader::new(pieces.map_err(|error| io::Error::other(unreachable(error))));
        Ok(self.rows(producer, Box::pin(body)))
    }

    async fn downloaded(
        self: Arc<Self>,
        producer: AttemptId,
        url: Url,
        dir: PathBuf,
    ) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let mut response = self.request(&producer, &url).await?;
        let cut_off = |error| lost(&producer, unreachable(error));
        if response.content_length().is_some_and(|length| length <= SMALL_SHARE_BYTES as u64) {
            let bytes = response.bytes().await.map_err(cut_off)?;
            return Ok(self.rows(producer, Box::pin(io::Cursor::new(bytes))));
        }
        // Task threads are there to be kept busy. Async files would start a thread, with a heap, for every share.
        let mut file = tempfile::tempfile_in(dir)?;
        while let Some(piece) = response.chunk().await.map_err(cut_off)? {
            file.write_all(&piece)?;
        }
        file.rewind()?;
        let pieces = stream::iter(std::iter::from_fn(move || next_piece(&file).transpose()));
        Ok(self.rows(producer, Box::pin(StreamReader::new(pieces))))
    }

    fn rows(self: Arc<Self>, producer: AttemptId, body: Body) -> impl Stream<Item = Result<RecordBatch>> {
        let segments = stream::try_unfold(body, async |mut body| {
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
