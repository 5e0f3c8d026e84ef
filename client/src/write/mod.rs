//! Writing a file: cutting bytes into packets and blocks, and making them visible or durable on request.

mod allocate;
mod block;
mod create;
mod lease;
mod pipeline;
mod recovery;

use bytes::{Bytes, BytesMut};
pub use create::{CreateOptions, is_draft};
use dfs_types::blocks::{Block, CHUNK_BYTES, LocatedBlock};
use dfs_types::calls::namespace::{Complete, DraftDestination};
use dfs_types::calls::writing::Fsync;
use dfs_types::files::FileStatus;
use dfs_types::{Error, Result};

use self::allocate::ExcludedNodes;
use self::block::BlockWriter;
use self::lease::Lease;

/// Large enough to make the overhead per packet negligible. A multiple of the chunk size.
const PACKET_BYTES: usize = 512 << 10;
const _: () = assert!(PACKET_BYTES.is_multiple_of(CHUNK_BYTES));

/// Writes one file. Its data is safe once [`close`](Self::close) or [`hsync`](Self::hsync) returns, and not before.
///
/// A write goes on as long as one DataNode of its pipeline does, and waits for a NameNode that restarts. After an
/// error, or if a call's future is dropped half-way, every later call fails, so a file with a gap is never closed.
///
/// Dropping an [atomic](CreateOptions::atomic) writer deletes its draft, in the background. Dropping another leaves
/// the file open until its lease runs out.
#[derive(Debug)]
pub struct FileWriter {
    lease: Lease,
    write_mode: WriteMode,
    /// Buffered bytes that do not fill a packet yet.
    pending: BytesMut,
    block: Option<BlockWriter>,
    /// The last block that every node of its pipeline has synced.
    previous: Option<Block>,
    excluded: ExcludedNodes,
    broken: Option<Error>,
    /// Whether the file has been closed or aborted.
    finished: bool,
}

#[derive(Debug)]
enum WriteMode {
    Create,
    /// An atomic write, with the destination that it is renamed to on close.
    Draft(DraftDestination),
    Append,
}

impl FileWriter {
    fn new(lease: Lease, write_mode: WriteMode) -> Self {
        Self {
            lease,
            write_mode,
            pending: BytesMut::new(),
            block: None,
            previous: None,
            excluded: ExcludedNodes::default(),
            broken: None,
            finished: false,
        }
    }

    async fn reopen(&mut self, last: LocatedBlock) -> Result<()> {
        self.block = Some(BlockWriter::reopen(&self.lease, last).await?);
        Ok(())
    }

    /// Adds bytes to the file, and waits while the DataNodes are behind. Large buffers are sent without being copied.
    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.begin()?;
        let outcome = self.write_packets(bytes).await;
        self.end(outcome)
    }

    /// Returns once every DataNode has all that was written. Whoever opens the file from now on sees it, and it
    /// outlives the death of this writer and of any server, though not a power cut on all of them.
    pub async fn hflush(&mut self) -> Result<()> {
        self.begin()?;
        let outcome = self.flush().await;
        self.end(outcome)
    }

    /// As [`hflush`](Self::hflush), but every replica is synced to disk, and the file's listed length counts it all.
    pub async fn hsync(&mut self) -> Result<()> {
        self.begin()?;
        let outcome = self.sync().await;
        self.end(outcome)
    }

    /// Returns once every replica is synced to disk and the file is closed. If that fails, a draft is deleted, and any
    /// other file is closed shortly with all that was flushed, and perhaps more.
    pub async fn close(mut self) -> Result<FileStatus> {
        let closed = self.complete().await;
        if closed.is_err() {
            self.clean_up().await;
        }
        self.finished = true;
        closed
    }

    /// Deletes a new file, unless it has been taken from this writer. One that was appended to is closed shortly with
    /// all that was flushed, and perhaps more.
    pub async fn abort(mut self) -> Result<()> {
        self.block = None;
        self.finished = true;
        match self.write_mode {
            WriteMode::Create => self.lease.delete_file_if_held().await,
            WriteMode::Draft(_) => self.lease.delete_file().await,
            WriteMode::Append => self.lease.release().await,
        }
    }

    /// Cleans up after a failure. Its own errors are only logged, since the caller has a better one to report.
    async fn clean_up(&mut self) {
        self.block = None;
        if let WriteMode::Draft(_) = self.write_mode {
            discard(self.lease.clone()).await;
        } else if let Err(error) = self.lease.release().await {
            tracing::debug!(path = %self.lease.file.path, %error, "cannot have a file closed");
        }
    }

    /// Marks the writer as broken until [`end`](Self::end), so that it stays broken if the call is cancelled.
    fn begin(&mut self) -> Result<()> {
        if let Some(error) = &self.broken {
            return Err(error.clone());
        }
        self.broken =
            Some(Error::Internal { reason: format!("{}: a write was cancelled half-way", self.lease.file.path) });
        Ok(())
    }

    fn end(&mut self, outcome: Result<()>) -> Result<()> {
        self.broken = outcome.clone().err();
        outcome
    }

    async fn write_packets(&mut self, mut bytes: Bytes) -> Result<()> {
        while !bytes.is_empty() {
            let packet_len = self.next_packet_len();
            let piece = bytes.split_to(bytes.len().min(packet_len - self.pending.len()));
            if piece.len() == packet_len {
                self.send(piece).await?;
                continue;
            }
            self.pending.extend_from_slice(&piece);
            if self.pending.len() == packet_len {
                self.send_pending().await?;
            }
        }
        Ok(())
    }

    /// After a flush or at the start of an append, the chunk that was left unfinished is filled by a packet of its own.
    fn next_packet_len(&self) -> usize {
        let written = self.block.as_ref().map_or(0, BlockWriter::length);
        match (written % CHUNK_BYTES as u64) as usize {
            0 => (self.lease.block_size - written).min(PACKET_BYTES as u64) as usize,
            within_chunk => CHUNK_BYTES - within_chunk,
        }
    }

    async fn send_pending(&mut self) -> Result<()> {
        let data = self.pending.split().freeze();
        if data.is_empty() { Ok(()) } else { self.send(data).await }
    }

    async fn send(&mut self, data: Bytes) -> Result<()> {
        let block = match &mut self.block {
            Some(block) => block,
            none => none.insert(self.excluded.start_block(&self.lease, self.previous).await?),
        };
        block.write(data).await?;
        if block.length() == self.lease.block_size { self.finish_block().await } else { Ok(()) }
    }

    async fn finish_block(&mut self) -> Result<()> {
        if let Some(block) = self.block.take() {
            let (block, failed_nodes) = block.finish().await?;
            self.previous = Some(block);
            self.excluded.add(failed_nodes);
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<()> {
        self.send_pending().await?;
        match &mut self.block {
            Some(block) => block.flush().await,
            None => Ok(()),
        }
    }

    async fn sync(&mut self) -> Result<()> {
        self.send_pending().await?;
        let last = match &mut self.block {
            Some(block) => Some(block.sync().await?),
            None => self.previous,
        };
        self.lease.client.call(&Fsync { file: self.lease.file.clone(), last }).await
    }

    async fn complete(&mut self) -> Result<FileStatus> {
        self.begin()?;
        self.send_pending().await?;
        self.finish_block().await?;
        let rename =
            if let WriteMode::Draft(destination) = &self.write_mode { Some(destination.clone()) } else { None };
        self.lease.client.call(&Complete { file: self.lease.file.clone(), last: self.previous, rename }).await
    }
}

impl Drop for FileWriter {
    fn drop(&mut self) {
        if let (WriteMode::Draft(_), false) = (&self.write_mode, self.finished)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(discard(self.lease.clone()));
        }
    }
}

/// Deletes a draft, and only logs a failure: the NameNode deletes it anyway once its lease expires.
async fn discard(draft: Lease) {
    if let Err(error) = draft.delete_file().await {
        tracing::debug!(path = %draft.file.path, %error, "cannot delete a draft");
    }
}
