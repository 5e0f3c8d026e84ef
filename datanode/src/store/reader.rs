//! Reading a replica, at the length that it had when it was opened.

use std::io::{self, ErrorKind};
use std::net::TcpStream;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path;
use std::sync::atomic::Ordering;
use std::time::Duration;

use dfs_hadoop_wire::transfer::checksums;
use dfs_hadoop_wire::transfer::messages::ShortCircuitFiles;
use dfs_types::blocks::Block;
use dfs_types::calls::datanode::ReplicaState;
use dfs_types::{BlockId, GenStamp};

use super::Store;
use super::files::{Checksum, ReplicaFiles, VERIFY_BUFFER_BYTES, corruption};
use super::index::{Entry, Index};
use super::layout::{CHUNK, checksum_offset};

#[derive(Debug)]
pub(crate) struct ReplicaReader {
    files: ReplicaFiles,
    block: BlockId,
    entry: Entry,
    visible: u64,
    /// The store's count when the replica was opened.
    truncations: u64,
    /// The checksum of a partial last chunk, cached because a writer overwrites it on disk as the chunk grows.
    last_checksum: Option<Checksum>,
}

impl Store {
    /// Opens a replica whose stamp is at least `stamp`, to be read from byte `from` on.
    ///
    /// A replica that awaits recovery ends at its first checksum mismatch.
    pub(crate) fn read(&self, block: BlockId, stamp: GenStamp, from: u64) -> io::Result<ReplicaReader> {
        let lock = self.lock_replica(block);
        let mut entry = lock.entry_at_least(stamp)?;
        let files = lock.open(entry)?;
        if entry.state == ReplicaState::AwaitingRecovery {
            entry.length = lock.track_errors(entry, files.valid_length(from))?;
        }
        let last_checksum = lock.track_errors(entry, files.partial_checksum(entry.length))?;
        let visible = self.index.lock().visible(block, entry);
        let truncations = self.truncations.load(Ordering::SeqCst);
        Ok(ReplicaReader { files, block, entry, visible, truncations, last_checksum })
    }

    /// Fails if the replica may have been truncated since it was opened, so that its files may hold other bytes now.
    /// An append or a deletion alone leaves the reader's bytes as they were.
    pub(crate) fn check_not_truncated(&self, replica: &ReplicaReader) -> io::Result<()> {
        let is_any_truncated = self.truncations.load(Ordering::SeqCst) != replica.truncations;
        if is_any_truncated && !self.index.lock().is_current(replica.block, replica.entry.epoch) {
            return Err(io::Error::other("the replica changed while it was being read"));
        }
        Ok(())
    }

    /// The paths for a short-circuit read. Only finalized replicas qualify, since the files of others still change.
    pub(crate) fn short_circuit_files(&self, replica: &ReplicaReader) -> Option<ShortCircuitFiles> {
        if !replica.is_finalized() {
            return None;
        }
        let volume = self.volume(replica.entry.volume);
        let block = replica.block;
        let data = volume.data(block);
        let absolute_bytes = |path| Some(path::absolute(path).ok()?.into_os_string().into_vec());
        let metadata = data.metadata().ok()?;
        Some(ShortCircuitFiles {
            data: absolute_bytes(data)?,
            checksums: absolute_bytes(volume.meta(block, replica.entry))?,
            checksums_start: checksum_offset(0),
            device: metadata.dev(),
            inode: metadata.ino(),
        })
    }

    /// Waits up to `timeout` for a replica being written to reach `length`, which the reader may have learnt from a
    /// faster node.
    pub(crate) fn wait_for_length(&self, block: BlockId, length: u64, timeout: Duration) {
        let behind = |index: &mut Index| {
            index.get(block).is_some_and(|entry| entry.state == ReplicaState::BeingWritten && entry.length < length)
        };
        self.unlocked.wait_while_for(&mut self.index.lock(), behind, timeout);
    }

    /// Verifies a whole replica, as [`read_verified`](Self::read_verified) does.
    pub(crate) fn verify(&self, block: Block) -> io::Result<()> {
        let replica = self.read(block.id, block.stamp, 0)?;
        let mut data = Vec::new();
        let length = if replica.is_finalized() { replica.length() } else { 0 };
        (0..length).step_by(VERIFY_BUFFER_BYTES).try_for_each(|offset| {
            data.resize((length - offset).min(VERIFY_BUFFER_BYTES as u64) as usize, 0);
            self.read_verified(&replica, offset, &mut data, &mut Vec::new())
        })
    }

    /// Fills `data` from the chunk-aligned `offset`, and appends its checksums to `sums`. A replica that fails
    /// verification, or cannot be read, is reported as corrupt.
    pub(crate) fn read_verified(
        &self,
        replica: &ReplicaReader,
        offset: u64,
        data: &mut [u8],
        sums: &mut Vec<u8>,
    ) -> io::Result<()> {
        replica.read_verified(offset, data, sums).inspect_err(|error| {
            self.volume(replica.entry.volume).record_error(error);
            // Wait for any truncation in progress: it changes the epoch, so the error that it caused is not reported.
            let _lock = self.lock_replica(replica.block);
            self.mark_corrupt(replica.block, replica.entry, error);
        })
    }
}

impl ReplicaReader {
    pub(crate) fn block(&self) -> Block {
        Block { id: self.block, stamp: self.entry.stamp, length: self.entry.length }
    }

    pub(crate) fn is_finalized(&self) -> bool {
        self.entry.state == ReplicaState::Finalized
    }

    pub(crate) fn length(&self) -> u64 {
        self.entry.length
    }

    pub(crate) fn check_min_length(&self, end: u64) -> io::Result<()> {
        match self.length() {
            length if length < end => Err(io::Error::other(format!("its replica ends at byte {length}, before {end}"))),
            _ => Ok(()),
        }
    }

    /// The length that the whole pipeline had acknowledged.
    pub(crate) fn visible(&self) -> u64 {
        self.visible
    }

    /// Appends the checksums of `length` bytes from the chunk-aligned `offset`.
    pub(crate) fn append_checksums(&self, offset: u64, length: usize, out: &mut Vec<u8>) -> io::Result<()> {
        debug_assert!(offset.is_multiple_of(CHUNK), "offset {offset} is inside a chunk");
        let start = out.len();
        out.resize(start + checksums::len_for(length), 0);
        self.files.meta.read_exact_at(&mut out[start..], checksum_offset(offset))?;
        if let (Some(checksum), Some(last)) = (self.last_checksum, out[start..].last_chunk_mut())
            && offset + length as u64 == self.length()
        {
            *last = checksum;
        }
        Ok(())
    }

    pub(crate) fn append_data(&self, offset: u64, length: usize, out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        out.resize(start + length, 0);
        self.files.data.read_exact_at(&mut out[start..], offset)
    }

    pub(crate) fn send_data(&self, socket: &TcpStream, offset: u64, length: usize) -> io::Result<()> {
        let mut sent = 0;
        while sent < length {
            match self.files.data.send_at(socket, offset + sent as u64, length - sent)? {
                0 => return Err(io::Error::new(ErrorKind::InvalidData, "the replica's file has been cut short")),
                count => sent += count,
            }
        }
        Ok(())
    }

    fn read_verified(&self, offset: u64, data: &mut [u8], sums: &mut Vec<u8>) -> io::Result<()> {
        let start = sums.len();
        self.files.data.read_exact_at(data, offset)?;
        self.append_checksums(offset, data.len(), sums)?;
        match checksums::valid_len(data, &sums[start..]) {
            valid if valid == data.len() => Ok(()),
            valid => Err(corruption(format!("the replica fails its checksum at byte {}", offset + valid as u64))),
        }
    }
}
