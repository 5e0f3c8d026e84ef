//! The replicas that one node is to delete, and those whose deletion it may be carrying out.
//!
//! One batch is ordered at a time, and never repeated. When a later heartbeat says that the node has no deletions left,
//! whatever it has not reported gone is known to be still there.

use std::collections::BTreeMap;
use std::time::Instant;

use dfs_protocol::calls::datanode::InvalidateCommand;
use dfs_protocol::{BlockId, GenStamp};

#[derive(Debug, Default)]
pub(super) struct Garbage {
    /// Replicas of blocks that no file has.
    freed: BTreeMap<BlockId, GenStamp>,
    /// Replicas that their blocks could do without, and since when.
    spare: BTreeMap<BlockId, Instant>,
    ordered: BTreeMap<BlockId, Order>,
}

#[derive(Debug)]
enum Order {
    Freed(GenStamp),
    Spare,
    /// The replica is gone, but perhaps only with its disk, so the order could still hit a new one.
    ReportReply,
}

impl Garbage {
    pub(super) fn add_freed(&mut self, block: BlockId, stamp: GenStamp) {
        let known = self.freed.entry(block).or_insert(stamp);
        *known = stamp.max(*known);
    }

    pub(super) fn add_spare(&mut self, block: BlockId, now: Instant) {
        self.spare.entry(block).or_insert(now);
    }

    pub(super) fn reprieve(&mut self, block: BlockId) {
        self.spare.remove(&block);
    }

    pub(super) fn deleted(&mut self, block: BlockId) {
        self.freed.remove(&block);
        self.spare.remove(&block);
        if let Some(order) = self.ordered.get_mut(&block) {
            *order = Order::ReportReply;
        }
    }

    pub(super) fn spare(&self) -> impl Iterator<Item = (BlockId, Instant)> {
        self.spare.iter().map(|(&block, &since)| (block, since))
    }

    pub(super) fn is_spare(&self, block: BlockId) -> bool {
        self.spare.contains_key(&block)
    }

    pub(super) fn is_ordered(&self, block: BlockId) -> bool {
        self.ordered.contains_key(&block)
    }

    pub(super) fn has_orders_out(&self) -> bool {
        !self.ordered.is_empty()
    }

    /// Whether space is about to come free, whatever other nodes do.
    pub(super) fn is_freeing_space(&self) -> bool {
        !self.freed.is_empty() || self.has_orders_out()
    }

    pub(super) fn len(&self) -> u64 {
        (self.freed.len() + self.spare.len() + self.ordered.len()) as u64
    }

    /// Makes a batch of `spare` and up to `room` replicas of freed blocks.
    pub(super) fn order(&mut self, mut spare: Vec<InvalidateCommand>, room: usize) -> Vec<InvalidateCommand> {
        assert!(!self.has_orders_out(), "one batch is ordered at a time");
        for deletion in &spare {
            self.spare.remove(&deletion.block);
            self.ordered.insert(deletion.block, Order::Spare);
        }
        for (block, stamp) in std::iter::from_fn(|| self.freed.pop_first()).take(room) {
            self.ordered.insert(block, Order::Freed(stamp));
            spare.push(InvalidateCommand { block, stamp });
        }
        spare
    }

    /// Ends the batch, and gives the blocks that need another look.
    pub(super) fn settle(&mut self) -> Vec<BlockId> {
        let mut unsettled = Vec::new();
        for (block, order) in std::mem::take(&mut self.ordered) {
            match order {
                Order::Freed(stamp) => self.add_freed(block, stamp),
                // A late copy may have brought a deleted replica back, and it counts only from now on.
                Order::Spare | Order::ReportReply => unsettled.push(block),
            }
        }
        unsettled
    }

    /// The replicas that may or may not have been deleted.
    pub(super) fn in_doubt(self) -> impl Iterator<Item = BlockId> {
        self.ordered.into_keys()
    }
}
