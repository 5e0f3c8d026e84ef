//! The replicas that one node is to delete, and those whose deletion it may be carrying out.
//!
//! One batch is ordered at a time, and never repeated. When a later heartbeat says that the node has no deletions left,
//! whatever it has not reported gone is known to be still there.

use std::collections::BTreeMap;
use std::time::Instant;

use dfs_protocol::calls::datanode::InvalidateCommand;
use dfs_protocol::{BlockId, GenStamp};

#[derive(Debug, Default)]
pub(super) struct InvalidateQueue {
    /// Replicas of blocks that no file has.
    freed: BTreeMap<BlockId, GenStamp>,
    /// Replicas that their blocks could do without, and since when.
    excess: BTreeMap<BlockId, Instant>,
    in_flight: BTreeMap<BlockId, Order>,
}

#[derive(Debug)]
enum Order {
    Freed(GenStamp),
    Excess,
    /// The replica is gone, but perhaps only with its disk, so the order could still hit a new one.
    ReportedDeleted,
}

impl InvalidateQueue {
    pub(super) fn add_freed(&mut self, block: BlockId, stamp: GenStamp) {
        let known = self.freed.entry(block).or_insert(stamp);
        *known = stamp.max(*known);
    }

    pub(super) fn add_excess(&mut self, block: BlockId, now: Instant) {
        self.excess.entry(block).or_insert(now);
    }

    pub(super) fn cancel_excess(&mut self, block: BlockId) {
        self.excess.remove(&block);
    }

    pub(super) fn deleted(&mut self, block: BlockId) {
        self.freed.remove(&block);
        self.excess.remove(&block);
        if let Some(order) = self.in_flight.get_mut(&block) {
            *order = Order::ReportedDeleted;
        }
    }

    pub(super) fn excess(&self) -> impl Iterator<Item = (BlockId, Instant)> {
        self.excess.iter().map(|(&block, &since)| (block, since))
    }

    pub(super) fn is_excess(&self, block: BlockId) -> bool {
        self.excess.contains_key(&block)
    }

    pub(super) fn is_in_flight(&self, block: BlockId) -> bool {
        self.in_flight.contains_key(&block)
    }

    pub(super) fn has_batch_in_flight(&self) -> bool {
        !self.in_flight.is_empty()
    }

    /// Whether space is about to come free, whatever other nodes do.
    pub(super) fn is_freeing_space(&self) -> bool {
        !self.freed.is_empty() || self.has_batch_in_flight()
    }

    pub(super) fn len(&self) -> u64 {
        (self.freed.len() + self.excess.len() + self.in_flight.len()) as u64
    }

    /// Makes a batch of `excess` and up to `room` replicas of freed blocks.
    pub(super) fn order(&mut self, mut excess: Vec<InvalidateCommand>, room: usize) -> Vec<InvalidateCommand> {
        assert!(!self.has_batch_in_flight(), "one batch is ordered at a time");
        for deletion in &excess {
            self.excess.remove(&deletion.block);
            self.in_flight.insert(deletion.block, Order::Excess);
        }
        for (block, stamp) in std::iter::from_fn(|| self.freed.pop_first()).take(room) {
            self.in_flight.insert(block, Order::Freed(stamp));
            excess.push(InvalidateCommand { block, stamp });
        }
        excess
    }

    /// Ends the batch, and gives the blocks that need another look.
    pub(super) fn finish_batch(&mut self) -> Vec<BlockId> {
        let mut unsettled = Vec::new();
        for (block, order) in std::mem::take(&mut self.in_flight) {
            match order {
                Order::Freed(stamp) => self.add_freed(block, stamp),
                // A late copy may have brought a deleted replica back, and it counts only from now on.
                Order::Excess | Order::ReportedDeleted => unsettled.push(block),
            }
        }
        unsettled
    }

    /// The replicas that may or may not have been deleted.
    pub(super) fn in_doubt(self) -> impl Iterator<Item = BlockId> {
        self.in_flight.into_keys()
    }
}
