//! Appends packets to a replica's files, ordering the writes so that a power cut cannot invalidate synced bytes.

use std::io::{self, ErrorKind};

use dfs_hadoop_wire::transfer::checksums::{self, CHECKSUM_BYTES};

use super::files::{Checksum, ReplicaFiles};
use super::layout::{CHUNK, checksum_offset};

/// Writeback starts in steps of this size, so that the final sync has little left to do.
const WRITEBACK_BYTES: u64 = 4 << 20;

#[derive(Debug)]
pub(super) struct Appender {
    files: ReplicaFiles,
    length: u64,
    /// The checksum of the partial last chunk, if there is one.
    last_checksum: Checksum,
    /// The length at the last sync, which must survive a power cut.
    synced_length: u64,
    /// Whether the data file has changed since it was last synced.
    data_dirty: bool,
    written_back: u64,
}

impl Appender {
    /// Appends after `length` bytes, which must be synced already.
    pub(super) fn new(files: ReplicaFiles, length: u64) -> io::Result<Self> {
        let last_checksum = files.partial_checksum(length)?.unwrap_or_default();
        Ok(Self { files, length, last_checksum, synced_length: length, data_dirty: false, written_back: length })
    }

    pub(super) fn length(&self) -> u64 {
        self.length
    }

    /// Writes the part of a packet that is not stored yet. Fails with `InvalidInput` if the packet leaves a gap, or
    /// starts inside a chunk and crosses its end.
    ///
    /// Overlap is normal: after a flush, Java resends the partial chunk with more data. Other clients start in the
    /// middle of the chunk instead, with a checksum of only the new bytes, which the caller must have verified.
    pub(super) fn write(&mut self, offset: u64, data: &[u8], sums: &[u8]) -> io::Result<()> {
        debug_assert_eq!(sums.len(), checksums::len_for(data.len()));
        let invalid = |reason| Err(io::Error::new(ErrorKind::InvalidInput, reason));
        let length = self.length;
        let within_chunk = offset % CHUNK;
        let Some(stored) = length.checked_sub(offset) else {
            return invalid(format!("a packet starts at byte {offset}, but the replica ends at {length}"));
        };
        let Some(fresh) = data.get(stored as usize..).filter(|fresh| !fresh.is_empty()) else { return Ok(()) };
        let extended;
        let sums = if within_chunk == 0 {
            &sums[(stored / CHUNK) as usize * CHECKSUM_BYTES..]
        } else if within_chunk + data.len() as u64 <= CHUNK {
            extended = checksums::extend(self.last_checksum, fresh);
            &extended
        } else {
            return invalid(format!("a packet starts inside a chunk, at byte {offset}, and runs past its end"));
        };
        self.data_dirty = true;
        self.files.data.write_all_at(fresh, length)?;
        // The checksum about to be overwritten covers synced bytes. The new checksum must not reach the disk before the
        // data that it covers.
        if length - length % CHUNK < self.synced_length {
            self.sync_data()?;
        }
        self.files.meta.write_all_at(sums, checksum_offset(length))?;
        self.last_checksum = *sums.last_chunk().expect("fresh data has a checksum");
        self.length += fresh.len() as u64;
        self.start_writeback()
    }

    pub(super) fn sync(&mut self) -> io::Result<()> {
        self.sync_data()?;
        self.files.meta.sync()?;
        self.mark_synced();
        Ok(())
    }

    /// Records that everything written so far is synced, and must survive a power cut from now on.
    pub(super) fn mark_synced(&mut self) {
        self.synced_length = self.length;
    }

    fn sync_data(&mut self) -> io::Result<()> {
        if self.data_dirty {
            self.files.data.sync()?;
            self.data_dirty = false;
        }
        Ok(())
    }

    fn start_writeback(&mut self) -> io::Result<()> {
        // Whole steps only, since a page under writeback is slow to write to again.
        let end = self.length - self.length % WRITEBACK_BYTES;
        if end > self.written_back {
            self.files.data.start_writeback(self.written_back, end - self.written_back)?;
            self.written_back = end;
        }
        Ok(())
    }
}
