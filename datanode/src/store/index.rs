//! What a DataNode remembers of its replicas.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};

use dfs_protocol::calls::datanode::ReplicaState;
use dfs_protocol::{BlockId, GenStamp};

use super::layout::footprint;

/// Names one version of a replica. Whoever takes a replica over gives it a new one, which is how the writer before
/// finds out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Serial(pub(super) u32);

/// A volume's place in the store's list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct VolumeId(pub(super) u16);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) stamp: GenStamp,
    pub(super) length: u64,
    pub(super) state: ReplicaState,
    pub(super) volume: VolumeId,
    pub(super) serial: Serial,
}

#[derive(Debug, Default)]
pub(super) struct Index {
    entries: HashMap<BlockId, Entry>,
    /// For replicas that are being written, the bytes that the rest of the pipeline has stored too.
    acknowledged: HashMap<BlockId, u64>,
    /// The replicas that were synced behind their writer's back, since it last wrote.
    pub(super) synced: HashSet<BlockId>,
    /// The stamp of each recovery under way. Nothing older may touch the block.
    fences: HashMap<BlockId, GenStamp>,
    pub(super) damaged: HashSet<BlockId>,
    /// The blocks whose files some thread is working on.
    pub(super) held: HashSet<BlockId>,
    /// For each volume that works, the bytes of its replicas and incoming copies.
    used: Vec<Option<u64>>,
    last_serial: Serial,
}

impl Index {
    pub(super) fn new(volumes: usize) -> Self {
        Self { used: vec![Some(0); volumes], ..Self::default() }
    }

    pub(super) fn get(&self, block: BlockId) -> Option<Entry> {
        self.entries.get(&block).copied()
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (BlockId, Entry)> {
        self.entries.iter().map(|(&block, &entry)| (block, entry))
    }

    pub(super) fn draw_serial(&mut self) -> Serial {
        self.last_serial.0 = self.last_serial.0.wrapping_add(1);
        self.last_serial
    }

    pub(super) fn is_current(&self, block: BlockId, serial: Serial) -> bool {
        self.get(block).is_some_and(|entry| entry.serial == serial)
    }

    pub(super) fn put(&mut self, block: BlockId, entry: Entry) -> io::Result<()> {
        if self.used(entry.volume).is_none() {
            return Err(io::Error::other("its disk has failed"));
        }
        self.charge(entry.volume, footprint(entry.length));
        if let Some(old) = self.entries.insert(block, entry) {
            self.refund(old.volume, footprint(old.length));
        }
        if entry.state != ReplicaState::BeingWritten {
            self.acknowledged.remove(&block);
            self.synced.remove(&block);
        }
        self.lift_fence(block, entry.stamp);
        Ok(())
    }

    pub(super) fn remove(&mut self, block: BlockId) {
        self.acknowledged.remove(&block);
        self.synced.remove(&block);
        self.fences.remove(&block);
        self.damaged.remove(&block);
        if let Some(old) = self.entries.remove(&block) {
            self.refund(old.volume, footprint(old.length));
        }
    }

    /// The bytes that a reader may be told of.
    pub(super) fn visible(&self, block: BlockId, entry: Entry) -> u64 {
        self.acknowledged.get(&block).copied().unwrap_or(entry.length)
    }

    pub(super) fn set_acknowledged(&mut self, block: BlockId, length: u64) {
        self.acknowledged.insert(block, length);
    }

    pub(super) fn fence(&self, block: BlockId) -> Option<GenStamp> {
        self.fences.get(&block).copied()
    }

    pub(super) fn raise_fence(&mut self, block: BlockId, stamp: GenStamp) -> io::Result<()> {
        self.admit(block, stamp)?;
        self.fences.insert(block, stamp);
        Ok(())
    }

    /// Forgets a recovery that `stamp` has caught up with.
    pub(super) fn lift_fence(&mut self, block: BlockId, stamp: GenStamp) {
        if self.fence(block).is_some_and(|fence| fence <= stamp) {
            self.fences.remove(&block);
        }
    }

    /// Refuses a stamp that is older than the replica's, or than its recovery's.
    pub(super) fn admit(&self, block: BlockId, stamp: GenStamp) -> io::Result<()> {
        match self.fence(block).max(self.get(block).map(|entry| entry.stamp)) {
            Some(newer) if newer > stamp => {
                Err(io::Error::new(ErrorKind::InvalidInput, format!("stamp {stamp} has been overtaken by {newer}")))
            }
            _ => Ok(()),
        }
    }

    /// `None` for a volume that has failed.
    pub(super) fn used(&self, volume: VolumeId) -> Option<u64> {
        self.used[usize::from(volume.0)]
    }

    pub(super) fn charge(&mut self, volume: VolumeId, bytes: u64) {
        if let Some(used) = &mut self.used[usize::from(volume.0)] {
            *used += bytes;
        }
    }

    pub(super) fn refund(&mut self, volume: VolumeId, bytes: u64) {
        if let Some(used) = &mut self.used[usize::from(volume.0)] {
            *used -= bytes;
        }
    }

    /// Takes a volume out of use, and gives the blocks that were on it.
    pub(super) fn write_off(&mut self, volume: VolumeId) -> Vec<BlockId> {
        let lost: Vec<_> = self.iter().filter(|(_, entry)| entry.volume == volume).map(|(block, _)| block).collect();
        lost.iter().for_each(|&block| self.remove(block));
        self.used[usize::from(volume.0)] = None;
        lost
    }
}
