//! A replica's data and checksum files, and how they are reconciled after a crash.
//!
//! The checksum of a chunk that is still growing is overwritten in place. Once any part of that chunk has been synced,
//! its checksum on disk always covers a prefix of the data on disk, no shorter than that part. Trying each prefix
//! therefore finds the replica's end again.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use dfs_disk::DiskFile;
use dfs_hadoop_wire::transfer::checksums::{self, CHECKSUM_BYTES};
use dfs_types::blocks::CHUNK_BYTES;

use super::layout::{CHUNK, META_HEADER, checksum_offset, covered_length, meta_length};

pub(super) type Checksum = [u8; CHECKSUM_BYTES];

/// The read size for verification. A multiple of the chunk size.
pub(crate) const VERIFY_BUFFER_BYTES: usize = 256 << 10;
const _: () = assert!(VERIFY_BUFFER_BYTES.is_multiple_of(CHUNK_BYTES));

#[derive(Debug, Clone)]
pub(super) struct ReplicaFiles {
    pub(super) data: Arc<dyn DiskFile>,
    pub(super) meta: Arc<dyn DiskFile>,
}

/// The error for a corrupt replica.
pub(super) fn corruption(reason: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason.into())
}

impl ReplicaFiles {
    /// Checks what can be checked without reading the data.
    pub(super) fn check_lengths_and_header(&self, length: u64) -> io::Result<()> {
        if self.data.length()? < length || self.meta.length()? < meta_length(length) {
            return Err(corruption("the replica's files have been cut short"));
        }
        let mut header = [0; META_HEADER.len()];
        self.meta.read_exact_at(&mut header, 0)?;
        if header == META_HEADER { Ok(()) } else { Err(corruption("the replica's checksum file is damaged")) }
    }

    /// The stored checksum of the partial last chunk of a replica of this length, if it has one.
    pub(super) fn partial_checksum(&self, length: u64) -> io::Result<Option<Checksum>> {
        if length.is_multiple_of(CHUNK) {
            return Ok(None);
        }
        let mut checksum = Checksum::default();
        self.meta.read_exact_at(&mut checksum, checksum_offset(length))?;
        Ok(Some(checksum))
    }

    /// The length that both files cover, unverified.
    pub(super) fn raw_length(&self) -> io::Result<u64> {
        Ok(self.data.length()?.min(covered_length(self.meta.length()?)))
    }

    /// The length up to which the data matches its checksums. Chunks before the one holding byte `trusted` are skipped.
    pub(super) fn valid_length(&self, trusted: u64) -> io::Result<u64> {
        let end = self.raw_length()?;
        let mut data = Vec::new();
        let mut sums = Vec::new();
        let mut offset = trusted.min(end) / CHUNK * CHUNK;
        while offset < end {
            data.resize((end - offset).min(VERIFY_BUFFER_BYTES as u64) as usize, 0);
            sums.resize(checksums::len_for(data.len()), 0);
            self.data.read_exact_at(&mut data, offset)?;
            self.meta.read_exact_at(&mut sums, checksum_offset(offset))?;
            let valid = checksums::valid_len(&data, &sums);
            offset += valid as u64;
            if let Some(chunk) = data[valid..].chunks(CHUNK_BYTES).next() {
                return Ok(offset + covered_prefix(chunk, sums.as_chunks().0[valid / CHUNK_BYTES]) as u64);
            }
        }
        Ok(offset)
    }

    /// The checksum of the partial chunk that truncating to `length` would leave, if it would leave one.
    pub(super) fn checksum_after_truncate(&self, length: u64) -> io::Result<Option<Checksum>> {
        let Some(stored) = self.partial_checksum(length)? else { return Ok(None) };
        let start = length / CHUNK * CHUNK;
        let kept = (length % CHUNK) as usize;
        let mut chunk = vec![0; (self.data.length()? - start).min(CHUNK) as usize];
        self.data.read_exact_at(&mut chunk, start)?;
        // A new checksum over corrupt bytes would hide the corruption permanently.
        if covered_prefix(&chunk, stored) < kept {
            return Err(corruption(format!("the replica fails its checksum at byte {start}")));
        }
        Ok(Some(checksums::of(&chunk[..kept])))
    }

    /// Truncates the replica to `length`, durably. A crash leaves it at least that long.
    pub(super) fn truncate(&self, length: u64) -> io::Result<()> {
        self.check_lengths_and_header(length)?;
        self.data.sync()?;
        if let Some(checksum) = self.checksum_after_truncate(length)? {
            self.meta.write_all_at(&checksum, checksum_offset(length))?;
        }
        self.set_lengths(length)
    }

    /// Truncates and syncs both files, without updating the last checksum.
    pub(super) fn set_lengths(&self, length: u64) -> io::Result<()> {
        self.meta.set_length(meta_length(length))?;
        self.meta.sync()?;
        self.data.set_length(length)?;
        self.data.sync()
    }
}

/// The length of the longest prefix of `chunk` that has this checksum, or zero.
fn covered_prefix(chunk: &[u8], checksum: Checksum) -> usize {
    (1..=chunk.len()).rev().find(|&length| checksums::of(&chunk[..length]) == checksum).unwrap_or(0)
}
