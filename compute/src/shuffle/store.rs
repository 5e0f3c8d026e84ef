//! The shuffle output that a worker holds, and the route that serves it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use bytes::Bytes;
use dfs_job_spec::JobId;
use dfs_net::http::Bearer;
use dfs_types::Error;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;
use url::Url;

use super::{PartitionRange, SortKey};
use crate::ids::AttemptId;

/// One attempt's data file and its index. Dropping it deletes the file.
pub(crate) struct MapOutput {
    pub(super) path: TempPath,
    pub(super) segments: Vec<Segment>,
}

pub(super) struct Segment {
    pub(super) partition: usize,
    /// The first and last key, in sorted output.
    pub(super) keys: Option<RangeInclusive<SortKey>>,
    pub(super) offset: u64,
    pub(super) length: u64,
}

impl Segment {
    fn overlaps(&self, range: &PartitionRange) -> bool {
        let in_range = |keys: &RangeInclusive<SortKey>| {
            range.from.as_ref().is_none_or(|from| keys.end() >= from)
                && range.to.as_ref().is_none_or(|to| keys.start() < to)
        };
        self.partition == range.partition && self.keys.as_ref().is_none_or(in_range)
    }
}

impl MapOutput {
    fn segments_of(&self, range: &PartitionRange) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(|segment| segment.overlaps(range))
    }

    /// The file is opened for each read, so that the outputs that a worker holds use no file descriptors.
    fn read_into(&self, mut bytes: Vec<u8>, offset: u64) -> io::Result<Vec<u8>> {
        File::open(&self.path)?.read_exact_at(&mut bytes, offset).map(|()| bytes)
    }
}

#[derive(Clone)]
pub(crate) struct ShuffleStore {
    /// The address at which other workers fetch from this store.
    pub(super) url: Url,
    outputs: Arc<Mutex<BTreeMap<AttemptId, Arc<MapOutput>>>>,
}

impl ShuffleStore {
    pub(crate) fn new(url: Url) -> Self {
        Self { url, outputs: Arc::default() }
    }

    pub(crate) fn insert(&self, attempt: AttemptId, output: MapOutput) {
        self.outputs.lock().insert(attempt, Arc::new(output));
    }

    pub(crate) fn remove_jobs(&self, matches: impl Fn(&JobId) -> bool) {
        let outputs: Vec<_> = self.outputs.lock().extract_if(.., |attempt, _| matches(&attempt.job)).collect();
        // Deleting large files takes a while.
        tokio::task::spawn_blocking(move || drop(outputs));
    }

    /// Fails with [`Error::NoSuchJob`] if the output is gone, so that a reader knows not to ask again.
    fn get(&self, attempt: &AttemptId) -> Result<Arc<MapOutput>, Error> {
        let output = self.outputs.lock().get(attempt).cloned();
        output.filter(|output| output.path.exists()).ok_or_else(|| Error::NoSuchJob { id: attempt.job.0.clone() })
    }

    /// Reads local output without HTTP. Each iteration reads one segment, on the caller's thread.
    pub(super) fn read(
        &self,
        attempt: &AttemptId,
        range: &PartitionRange,
    ) -> Option<impl Iterator<Item = io::Result<Bytes>> + use<>> {
        let output = self.get(attempt).ok()?;
        let reads: Vec<_> = output.segments_of(range).map(|segment| (segment.offset, segment.length)).collect();
        Some(
            reads
                .into_iter()
                .map(move |(offset, length)| Ok(output.read_into(vec![0; length as usize], offset)?.into())),
        )
    }

    pub(crate) fn routes(&self) -> Router {
        Router::new().route("/shuffle/v1/{job}/{stage}/{task}/{attempt}", get(serve)).with_state(self.clone())
    }
}

pub(super) fn route_of(AttemptId { job, stage, task, attempt }: &AttemptId) -> String {
    format!("/shuffle/v1/{job}/{stage}/{task}/{attempt}")
}

/// Where a fetch that broke off goes on.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Resume {
    /// How many of the range's segments the reader has already.
    pub(super) skip: usize,
}

async fn serve(
    State(store): State<ShuffleStore>,
    bearer: Bearer,
    Path(attempt): Path<AttemptId>,
    Query(range): Query<PartitionRange>,
    Query(Resume { skip }): Query<Resume>,
) -> Result<impl IntoResponse, Error> {
    bearer.require_server()?;
    let output = store.get(&attempt)?;
    let wanted = reads_for(output.segments_of(&range).skip(skip));
    // The stated length lets the reader tell a cut connection from the end of the rows.
    let length: u64 = wanted.iter().map(|(_, length)| length).sum();
    let segments = stream::iter(wanted).then(move |(offset, length)| read_at(output.clone(), offset, length));
    Ok(([(header::CONTENT_LENGTH, length)], Body::from_stream(segments)))
}

/// The offset and length of each read. Adjacent segments are coalesced.
fn reads_for<'a>(segments: impl Iterator<Item = &'a Segment>) -> Vec<(u64, u64)> {
    const MAX_READ_BYTES: u64 = 256 << 10;
    let mut reads: Vec<(u64, u64)> = Vec::new();
    for next in segments {
        match reads.last_mut() {
            Some((offset, length)) if *offset + *length == next.offset && *length + next.length <= MAX_READ_BYTES => {
                *length += next.length;
            }
            _ => reads.push((next.offset, next.length)),
        }
    }
    reads
}

async fn read_at(output: Arc<MapOutput>, offset: u64, length: u64) -> io::Result<Vec<u8>> {
    // Allocated here, so that each of the many blocking threads does not grow a heap of its own.
    let bytes = vec![0; length as usize];
    tokio::task::spawn_blocking(move || output.read_into(bytes, offset)).await?
}
