//! The scrubber's position on one volume. It is stored on that volume, so that a restart resumes the pass.

use std::io;

use dfs_types::BlockId;
use dfs_types::calls::datanode::ReplicaState;
use serde::{Deserialize, Serialize};

use super::Store;
use super::index::VolumeId;
use super::layout::SCRUB_FILE;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ScanCursor {
    /// When the latest pass began, in milliseconds since the epoch.
    pub(crate) began: u64,
    /// The next block of that pass, or `None` if the pass is complete.
    pub(crate) next: Option<BlockId>,
}

impl Store {
    /// A missing or corrupt cursor only means that a pass is due.
    pub(crate) fn scan_cursor(&self, volume: VolumeId) -> ScanCursor {
        let volume = self.volume(volume);
        let text = volume.disk.read(&volume.dir.join(SCRUB_FILE)).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_default()
    }

    pub(crate) fn save_scan_cursor(&self, volume: VolumeId, cursor: ScanCursor) -> io::Result<()> {
        let volume = self.volume(volume);
        let text = serde_json::to_vec(&cursor)?;
        volume
            .disk
            .write_atomically(&volume.dir.join(SCRUB_FILE), &text)
            .inspect_err(|error| volume.record_error(error))
    }

    /// The finalized replicas on a disk, in order, from block `first` on.
    pub(crate) fn finalized_on(&self, volume: VolumeId, first: BlockId) -> Vec<BlockId> {
        let index = self.index.lock();
        let mut blocks: Vec<_> = index
            .iter()
            .filter(|(_, entry)| entry.volume == volume && entry.state == ReplicaState::Finalized)
            .map(|(block, _)| block)
            .filter(|&block| block >= first)
            .collect();
        drop(index);
        blocks.sort_unstable();
        blocks
    }
}
