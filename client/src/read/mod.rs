//! Reading a file: which block to read next, and from which replica.

mod replica;
mod short_circuit;
mod source;
mod under_construction;
mod verify;

use std::io;
use std::time::Duration;

use bytes::{Buf, Bytes};
use dfs_types::blocks::{DataNodeInfo, LocatedBlock};
use dfs_types::calls::namespace::Locate;
use dfs_types::calls::repair::ReportCorrupt;
use dfs_types::files::FileStatus;
use dfs_types::{DfsPath, Error, InodeId, Result};
use futures::future::Either;
use futures::{Stream, StreamExt, stream};

use self::replica::{ChecksumError, ReplicaStream};
use self::short_circuit::ShortCircuitCache;
pub(crate) use self::source::BlockSource;
use crate::Client;
use crate::datanodes::block_unreadable;
use crate::namespace::contains_offset;

/// How long a corruption report may delay a read. The DataNode's scrubber would find the corruption too.
const REPORT_TIMEOUT: Duration = Duration::from_secs(3);

/// Bytes of block data that were read, counting the rounding of each range to whole chunks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    /// From the DataNode that the client is [near](Client::near).
    pub local: u64,
    pub remote: u64,
}

/// Reads one file as it was when opened, whatever is later done to its name. If the file is truncated meanwhile, the
/// reader fails rather than give bytes that were written afterwards.
///
/// No byte is handed out before its checksum is verified. If a replica is damaged, or its node is dead or silent, the
/// reader goes on from another. Damage is reported, so that the replica is replaced.
#[derive(Debug)]
pub struct FileReader {
    client: Client,
    status: FileStatus,
    position: u64,
    limit: u64,
    /// The page of locations that was fetched last.
    blocks: Vec<LocatedBlock>,
    /// Verified bytes that start at `position`.
    buffer: Bytes,
    /// Positioned at the end of `buffer`.
    stream: Option<ReplicaStream>,
    short_circuit: ShortCircuitCache,
    traffic: Traffic,
}

impl Client {
    /// A file that is being written ends with the last byte that has been flushed.
    pub async fn open(&self, path: &DfsPath) -> Result<FileReader> {
        self.open_located(path, None).await
    }

    /// Opens a file by its id, wherever it has moved. `known_as` names it in errors, and in the reader's status.
    pub async fn open_by_id(&self, id: InodeId, known_as: &DfsPath) -> Result<FileReader> {
        self.open_located(known_as, Some(id)).await
    }

    async fn open_located(&self, path: &DfsPath, id: Option<InodeId>) -> Result<FileReader> {
        // The first block comes with the status, so a small file takes one call.
        let mut file = self.call(&Locate { path: path.clone(), id, offset: 0, length: 1, near: self.near }).await?;
        file.status.path = path.clone();
        if file.status.open {
            return self.reader(self.flushed(file.status).await?);
        }
        Ok(FileReader { blocks: file.blocks, ..self.reader(file.status)? })
    }

    /// Opens the file that `status` describes, by id and at the length that it had then. Makes no call yet. For a file
    /// that may be open, see [`flushed`](Self::flushed).
    pub fn reader(&self, status: FileStatus) -> Result<FileReader> {
        if status.is_dir() {
            return Err(Error::IsADirectory { path: status.path });
        }
        Ok(FileReader {
            client: self.clone(),
            position: 0,
            limit: status.length,
            status,
            blocks: Vec::new(),
            buffer: Bytes::new(),
            stream: None,
            short_circuit: ShortCircuitCache::default(),
            traffic: Traffic::default(),
        })
    }
}

impl FileReader {
    pub fn status(&self) -> &FileStatus {
        &self.status
    }

    /// The offset of the next byte that [`read`](Self::read) gives.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Moves to an offset. Past the end of the file there is nothing to read.
    pub fn seek(&mut self, position: u64) {
        match position.checked_sub(self.position) {
            Some(ahead) if ahead <= self.buffer.len() as u64 => self.buffer.advance(ahead as usize),
            _ => {
                self.buffer = Bytes::new();
                self.stream = None;
            }
        }
        self.position = position;
    }

    /// Makes the file seem to end at `end`, and asks DataNodes for nothing past it. Raise it to read on.
    pub fn set_limit(&mut self, end: u64) {
        self.limit = end.min(self.status.length);
    }

    pub fn traffic(&self) -> Traffic {
        self.traffic
    }

    /// The next bytes, never empty, or `None` at the end. Cancel safe: dropping the future loses no data.
    pub async fn read(&mut self) -> Result<Option<Bytes>> {
        if self.position >= self.limit {
            return Ok(None);
        }
        if self.buffer.is_empty() {
            self.buffer = self.fetch().await?;
        }
        let length = (self.limit - self.position).min(self.buffer.len() as u64);
        self.position += length;
        Ok(Some(self.buffer.split_to(length as usize)))
    }

    /// The rest of the file, up to the limit. `tokio_util::io::StreamReader` turns it into an `AsyncRead`.
    pub fn into_stream(self) -> impl Stream<Item = Result<Bytes>> + Send + Unpin + 'static {
        stream::try_unfold(self, |mut reader| async { Ok(reader.read().await?.map(|bytes| (bytes, reader))) }).boxed()
    }

    /// Bytes that start at `position`, from whichever replica can give them.
    async fn fetch(&mut self) -> Result<Bytes> {
        if let Some(stream) = self.stream.take() {
            let node = stream.node();
            match self.read_packet(stream).await {
                Ok(bytes) => return Ok(bytes),
                Err(error) if error.kind() == io::ErrorKind::TimedOut => self.client.datanodes().mark_suspect(node),
                // Not suspect: a healthy node also disconnects a reader that has paused for minutes.
                Err(error) => tracing::debug!(%node, %error, "a read broke off"),
            }
        }
        // Use a short timeout while there are other replicas to try, then a long one in case all are merely slow.
        let timeout = self.client.timeouts.timeout();
        match self.fetch_from_any_replica(timeout / 2).await {
            Err(Error::BlockUnreadable { .. }) => {
                // The replicas may have moved since they were located.
                self.blocks.clear();
                self.fetch_from_any_replica(timeout * 3 / 2).await
            }
            outcome => outcome,
        }
    }

    async fn fetch_from_any_replica(&mut self, timeout: Duration) -> Result<Bytes> {
        let mut located = self.current_block().await?;
        let datanodes = self.client.datanodes();
        located.locations.sort_by_key(|node| datanodes.is_suspect(node.id));
        let mut failures = Vec::new();
        for node in &located.locations {
            match self.fetch_from(node, &located, timeout).await {
                Ok(bytes) => return Ok(bytes),
                Err(error) => {
                    if error.get_ref().is_some_and(|cause| cause.is::<ChecksumError>()) && !located.corrupt {
                        self.report_corrupt(ReportCorrupt { block: located.block, node: node.id }).await;
                    }
                    failures.push(self.client.datanodes().record_failure(node, &error));
                }
            }
        }
        Err(block_unreadable(&self.status.path, &located, &failures))
    }

    async fn fetch_from(
        &mut self,
        node: &DataNodeInfo,
        located: &LocatedBlock,
        timeout: Duration,
    ) -> io::Result<Bytes> {
        let range = self.position - located.offset..located.block.length.min(self.limit - located.offset);
        let mut source = BlockSource { client: &self.client, file: &self.status, located: located.clone() };
        let opened = async {
            let is_near = self.client.near == Some(node.id);
            let received = &mut self.traffic.local;
            if is_near
                && let Some(bytes) =
                    self.short_circuit.read(&mut source, node, range.clone(), timeout, received).await?
            {
                return Ok(Either::Left(bytes));
            }
            ReplicaStream::open(&mut source, node, range, timeout).await.map(Either::Right)
        };
        let opened = opened.await;
        if source.located.token != located.token {
            // The token was renewed, so those of the other cached blocks have expired too.
            self.blocks.clear();
        }
        match opened? {
            Either::Left(bytes) => Ok(bytes),
            Either::Right(stream) => self.read_packet(stream).await,
        }
    }

    async fn report_corrupt(&self, report: ReportCorrupt) {
        let outcome = tokio::time::timeout(REPORT_TIMEOUT, self.client.call(&report)).await;
        tracing::debug!(?report, ?outcome, "reported a damaged replica");
    }

    /// Reads one packet from `stream`, and keeps the stream if more remain.
    async fn read_packet(&mut self, mut stream: ReplicaStream) -> io::Result<Bytes> {
        let local = self.client.near == Some(stream.node());
        let received = if local { &mut self.traffic.local } else { &mut self.traffic.remote };
        let bytes = stream.next(received).await?;
        self.stream = stream.release_if_finished(self.client.datanodes()).await;
        Ok(bytes)
    }

    async fn current_block(&mut self) -> Result<LocatedBlock> {
        let index = self.blocks.partition_point(|located| located.offset + located.block.length <= self.position);
        if let Some(located) = self.blocks.get(index).filter(|located| contains_offset(located, self.position)) {
            return Ok(located.clone());
        }
        self.blocks = self.client.locate_to_read(&self.status, self.position, self.limit - self.position).await?;
        Ok(self.blocks[0].clone())
    }
}
