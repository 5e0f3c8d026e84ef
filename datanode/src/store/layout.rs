//! The file names and formats in a data directory.
//!
//! ```text
//! datanode.json                                 format version, node id, cluster id
//! scrub.json                                    how far the scrubber has got
//! blocks/000/blk_1073741825                     a replica's bytes
//! blocks/000/blk_1073741825_1001.meta           its checksums, named with its generation stamp
//! blocks/000/blk_1073741826_1002.open.meta      those of a replica that is not finalized
//! blocks/000/copy_17.data, copy_17.sums         a replica on its way here from another node
//! ```
//!
//! Stamp and state are both in the name of the checksum file, so either changes in one atomic rename.

use dfs_hadoop_wire::transfer::checksums::CHECKSUM_BYTES;
use dfs_types::blocks::CHUNK_BYTES;
use dfs_types::calls::datanode::ReplicaState;
use dfs_types::{BlockId, GenStamp};

pub(super) const FORMAT: u32 = 1;
pub(super) const STORAGE_INFO_FILE: &str = "datanode.json";
pub(super) const SCRUB_FILE: &str = "scrub.json";
pub(super) const BLOCKS_DIR: &str = "blocks";
pub(super) const PROBE_FILE: &str = "probe";
/// Version 1 and type 2 (CRC32C) as `u16`s, and the chunk size, 512, as a `u32`. Its length keeps each checksum inside
/// one sector, so that a power cut cannot leave half of an old one and half of a new.
pub(super) const META_HEADER: [u8; 8] = [0, 1, 0, 2, 0, 0, 2, 0];
pub(crate) const CHUNK: u64 = CHUNK_BYTES as u64;

pub(super) const SUBDIRS: u64 = 1024;
/// Blocks that are written together share a directory, and so share its syncs.
const BLOCKS_PER_SUBDIR_RUN: u64 = 256;
const COPY_PREFIX: &str = "copy_";
const FINALIZED_SUFFIX: &str = ".meta";
const OPEN_SUFFIX: &str = ".open.meta";

/// The subdirectory of `blocks` that holds a block.
pub(super) fn subdir(block: BlockId) -> String {
    format!("{:03x}", subdir_index(block))
}

pub(super) fn subdir_index(block: BlockId) -> usize {
    (block.0 / BLOCKS_PER_SUBDIR_RUN % SUBDIRS) as usize
}

pub(super) fn data_name(block: BlockId) -> String {
    format!("blk_{block}")
}

pub(super) fn meta_name(block: BlockId, stamp: GenStamp, state: ReplicaState) -> String {
    let suffix = if state == ReplicaState::Finalized { FINALIZED_SUFFIX } else { OPEN_SUFFIX };
    format!("blk_{block}_{stamp}{suffix}")
}

/// The names of the data and the checksums of an incoming copy.
pub(super) fn copy_names(epoch: u32) -> [String; 2] {
    ["data", "sums"].map(|part| format!("{COPY_PREFIX}{epoch}.{part}"))
}

pub(super) fn is_copy_name(name: &str) -> bool {
    name.starts_with(COPY_PREFIX)
}

/// Parses the name of a checksum file at startup, when an unfinalized replica is `AwaitingRecovery`.
pub(super) fn parse_meta_name(name: &str) -> Option<(BlockId, GenStamp, ReplicaState)> {
    let (stem, state) = match name.strip_suffix(OPEN_SUFFIX) {
        Some(stem) => (stem, ReplicaState::AwaitingRecovery),
        None => (name.strip_suffix(FINALIZED_SUFFIX)?, ReplicaState::Finalized),
    };
    let (block, stamp) = stem.strip_prefix("blk_")?.split_once('_')?;
    Some((BlockId(block.parse().ok()?), GenStamp(stamp.parse().ok()?), state))
}

/// The offset in a checksum file of the checksum that covers data byte `offset`.
pub(super) fn checksum_offset(offset: u64) -> u64 {
    META_HEADER.len() as u64 + offset / CHUNK * CHECKSUM_BYTES as u64
}

/// The length of the checksum file of a replica of this length.
pub(super) fn meta_length(length: u64) -> u64 {
    checksum_offset(length.next_multiple_of(CHUNK))
}

/// How many bytes of data a checksum file of this length covers.
pub(super) fn covered_length(meta_length: u64) -> u64 {
    meta_length.saturating_sub(META_HEADER.len() as u64) / CHECKSUM_BYTES as u64 * CHUNK
}

/// The size of both files of a replica of this length.
pub(super) fn disk_usage(length: u64) -> u64 {
    length + meta_length(length)
}
