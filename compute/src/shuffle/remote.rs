//! Fetches one producer's segments over HTTP. A fetch that breaks off is retried, from the first segment that it lacks.

use std::io;
use std::pin::Pin;
use std::time::Duration;

use dfs_net::http::{Http, unreachable_error};
use dfs_net::{Backoff, silence};
use dfs_types::Error;
use futures::TryStreamExt;
use tokio::io::AsyncBufRead;
use tokio::time::Instant;
use tokio_util::io::StreamReader;
use url::Url;

use super::PartitionRange;
use super::segment::{self, Verified};
use super::store::{self, Resume};
use crate::error::{Result, TaskError};
use crate::ids::AttemptId;

/// How long a producer may fail to deliver a segment before the scheduler is told. By then the scheduler knows whether
/// that worker is silent towards it too.
const PATIENCE: Duration = Duration::from_secs(10);
/// A segment that arrives damaged this often is damaged on the producer's disk.
const MAX_DAMAGED_COPIES: usize = 3;

type Body = Pin<Box<dyn AsyncBufRead + Send>>;

pub(super) struct RemoteOutput {
    http: Http,
    url: Url,
    producer: AttemptId,
    range: PartitionRange,
    /// How many segments have been handed out.
    delivered: usize,
    body: Option<Body>,
    /// What has gone wrong since the last segment.
    trouble: Option<Trouble>,
}

struct Trouble {
    since: Instant,
    backoff: Backoff,
    damaged_copies: usize,
}

impl RemoteOutput {
    /// Returns once the producer has begun to answer.
    pub(super) async fn open(http: Http, url: Url, producer: AttemptId, range: PartitionRange) -> Result<Self> {
        let mut output = Self { http, url, producer, range, delivered: 0, body: None, trouble: None };
        output.body = Some(output.connect().await?);
        Ok(output)
    }

    pub(super) async fn next(&mut self) -> Result<Option<Verified>> {
        loop {
            let mut body = match self.body.take() {
                Some(body) => body,
                None => self.connect().await?,
            };
            match segment::read(&mut body).await {
                Ok(segment) => {
                    self.delivered += usize::from(segment.is_some());
                    self.body = Some(body);
                    self.trouble = None;
                    return Ok(segment);
                }
                Err(error) => self.wait_to_retry(error).await?,
            }
        }
    }

    async fn connect(&mut self) -> Result<Body> {
        loop {
            let request = self.http.request(reqwest::Method::GET, &self.url, &store::route_of(&self.producer));
            let response = self.http.send(request.query(&self.range).query(&Resume { skip: self.delivered }));
            // A producer that has used up one whole timeout does not get another.
            let is_retry = self.trouble.is_some();
            let answer = if is_retry { silence::timeout(PATIENCE, response).await } else { Ok(response.await) };
            let error = match answer {
                Ok(Ok(response)) => {
                    let chunks = response.bytes_stream().map_err(|error| io::Error::other(unreachable_error(error)));
                    return Ok(Box::pin(StreamReader::new(chunks)));
                }
                Ok(Err(Error::NoSuchJob { .. })) => return Err(gone(&self.producer)),
                Ok(Err(error)) => io::Error::other(error),
                Err(_) => io::Error::other(format!("{} does not answer", self.url.authority())),
            };
            self.wait_to_retry(error).await?;
        }
    }

    /// Fails if the producer has had its chances.
    async fn wait_to_retry(&mut self, error: io::Error) -> Result<()> {
        let first = || Trouble { since: Instant::now(), backoff: Backoff::PEER, damaged_copies: 0 };
        let trouble = self.trouble.get_or_insert_with(first);
        trouble.damaged_copies += usize::from(error.kind() == io::ErrorKind::InvalidData);
        if trouble.damaged_copies >= MAX_DAMAGED_COPIES {
            return Err(lost(&self.producer, &error));
        } else if trouble.since.elapsed() >= PATIENCE {
            let producer = self.producer.clone();
            return Err(TaskError::FetchFailed { producer, reason: error.to_string(), unreachable: true });
        }
        tracing::debug!(%error, "fetching the output of {} again", self.producer);
        trouble.backoff.wait().await;
        Ok(())
    }
}

/// The error for one output that its worker cannot give, although that worker is well.
pub(super) fn lost(producer: &AttemptId, reason: &dyn ToString) -> TaskError {
    TaskError::FetchFailed { producer: producer.clone(), reason: reason.to_string(), unreachable: false }
}

pub(super) fn gone(producer: &AttemptId) -> TaskError {
    lost(producer, &"its worker no longer has it")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use axum::Router;
    use axum::extract::Query;
    use axum::routing::get;
    use datafusion::arrow::array::{AsArray, Int64Array, RecordBatch};
    use datafusion::arrow::datatypes::Int64Type;
    use dfs_job_spec::JobId;
    use dfs_net::http::Listen;

    use super::*;

    fn encoded(n: usize) -> Vec<u8> {
        let column = Arc::new(Int64Array::from(vec![n as i64])) as _;
        segment::encode(&RecordBatch::try_from_iter([("n", column)]).unwrap()).unwrap()
    }

    /// Fetches segments 0 to 4 from a producer whose reply number `n` is changed by `spoil(n, bytes)`.
    async fn fetch(spoil: fn(usize, &mut Vec<u8>)) -> Result<Vec<i64>> {
        let replies = Arc::new(AtomicUsize::new(0));
        let serve = move |Query(Resume { skip }): Query<Resume>| {
            let mut bytes = (skip..5).flat_map(encoded).collect();
            spoil(replies.fetch_add(1, Ordering::Relaxed), &mut bytes);
            std::future::ready(bytes)
        };
        let listener = Listen::any_port().bind().await?;
        let url = listener.url().clone();
        tokio::spawn(listener.serve(Router::new().route("/{*any}", get(serve)), async |_| Ok(())));
        let producer = AttemptId { job: JobId("job".into()), stage: 0, task: 0, attempt: 0 };
        let http = Http::new(&Default::default())?;
        let mut output = RemoteOutput::open(http, url, producer, PartitionRange::default()).await?;
        let mut numbers = Vec::new();
        while let Some(segment) = output.next().await? {
            numbers.push(segment.decode()?.column(0).as_primitive::<Int64Type>().value(0));
        }
        Ok(numbers)
    }

    #[tokio::test]
    async fn a_fetch_goes_on_from_the_segment_that_was_cut_or_damaged() {
        let spoil = |reply, bytes: &mut Vec<u8>| match reply {
            0 => bytes.truncate(2 * encoded(0).len() + 20),
            1 => *bytes.last_mut().unwrap() ^= 1,
            _ => {}
        };
        assert_eq!(fetch(spoil).await, Ok(vec![0, 1, 2, 3, 4]));
    }

    #[tokio::test]
    async fn lasting_damage_loses_that_output_and_no_other() {
        let failed = fetch(|_, bytes| *bytes.last_mut().unwrap() ^= 1).await;
        assert!(matches!(failed, Err(TaskError::FetchFailed { unreachable: false, .. })), "{failed:?}");
    }
}
