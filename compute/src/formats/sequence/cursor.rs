//! Reads a SequenceFile's fields in sequence. Every length is checked before it is used, since the file may be damaged.

use bytes::{Buf, Bytes, BytesMut};
use dfs_client::Traffic;
use dfs_hadoop_wire::vlong::{take_vlong, vlong_length};
use dfs_types::DfsPath;

use crate::error::{Result, TaskError, fatal};
use crate::formats::{ByteSource, MAX_RECORD_BYTES};

/// The first read past a split's end. Those bytes are on another node, so reads start small and then double.
const FIRST_TAIL_BYTES: u64 = 512;

pub(super) struct Cursor {
    source: Box<dyn ByteSource>,
    path: DfsPath,
    buffer: BytesMut,
    /// The file offset of `buffer`.
    offset: u64,
    /// The bytes up to this offset are requested in one read.
    fetch_to: u64,
    step: u64,
}

impl Cursor {
    pub(super) fn new(source: Box<dyn ByteSource>, path: &DfsPath) -> Self {
        Self { source, path: path.clone(), buffer: BytesMut::new(), offset: 0, fetch_to: 0, step: FIRST_TAIL_BYTES }
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    pub(super) fn at_end(&self) -> bool {
        self.offset >= self.source.length()
    }

    pub(super) fn traffic(&self) -> Traffic {
        self.source.traffic()
    }

    pub(super) fn error_at(&self, offset: u64, reason: &str) -> TaskError {
        fatal!("{}, byte {offset}: {reason}", self.path)
    }

    /// Skips forward to `offset`, and never back. The next read requests the bytes up to `fetch_to`.
    pub(super) fn skip_to(&mut self, offset: u64, fetch_to: u64) {
        self.buffer.advance(offset.saturating_sub(self.offset).min(self.buffer.len() as u64) as usize);
        self.offset = offset.max(self.offset);
        self.fetch_to = fetch_to;
    }

    /// Moves to the next `pattern` that starts before `end`, and tells whether there is one.
    pub(super) async fn find(&mut self, pattern: &[u8], end: u64) -> Result<bool> {
        while self.offset < end {
            if let Some(distance) = memchr::memmem::find(&self.buffer, pattern) {
                self.skip_to(self.offset + distance as u64, self.fetch_to);
                return Ok(self.offset < end);
            }
            self.skip_to(self.offset + self.buffer.len().saturating_sub(pattern.len() - 1) as u64, self.fetch_to);
            if !self.fill().await? {
                break;
            }
        }
        Ok(false)
    }

    pub(super) async fn take(&mut self, length: i64) -> Result<Bytes> {
        let Some(length) = usize::try_from(length).ok().filter(|&length| length <= MAX_RECORD_BYTES) else {
            let reason = format!("a length of {length} is damaged, or over {} MiB", MAX_RECORD_BYTES >> 20);
            return Err(self.error_at(self.offset, &reason));
        };
        self.need(length).await?;
        self.offset += length as u64;
        Ok(self.buffer.split_to(length).freeze())
    }

    pub(super) async fn int(&mut self) -> Result<i32> {
        self.need(4).await?;
        self.offset += 4;
        Ok(self.buffer.get_i32())
    }

    pub(super) async fn vlong(&mut self) -> Result<i64> {
        self.need(1).await?;
        let bytes = self.take(vlong_length(self.buffer[0]) as i64).await?;
        Ok(take_vlong(&mut &bytes[..]).expect("its first byte gave its length"))
    }

    /// Reads a variable-length integer, and then that many bytes.
    pub(super) async fn sized(&mut self) -> Result<Bytes> {
        let length = self.vlong().await?;
        self.take(length).await
    }

    async fn need(&mut self, length: usize) -> Result<()> {
        while self.buffer.len() < length {
            if !self.fill().await? {
                return Err(self.error_at(self.offset, "the SequenceFile is cut short"));
            }
        }
        Ok(())
    }

    async fn fill(&mut self) -> Result<bool> {
        let start = self.offset + self.buffer.len() as u64;
        if start >= self.fetch_to {
            self.fetch_to = start + self.step;
            self.step = (self.step * 2).min(MAX_RECORD_BYTES as u64);
        }
        let bytes = self.source.read(start, self.fetch_to).await?;
        self.buffer.extend_from_slice(&bytes);
        Ok(!bytes.is_empty())
    }
}
