//! The replicas that each node is to delete, and the deletions that are in flight.
//!
//! A node has one batch in flight at a time, and a batch is never resent. When a later heartbeat says that the node has
//! no deletions left, any replica that it has not reported deleted is known to be still there.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::time::Instant;

use dfs_types::calls::datanode::InvalidateCommand;
use dfs_types::{BlockId, GenStamp};

use super::ids::NodeIndex;

/// One queue for each registration.
#[derive(Debug, Default)]
pub(super) struct Invalidations {
    queues: Vec<InvalidateQueue>,
}

impl Invalidations {
    /// Gives a new registration an empty queue. Its index may be a reused one.
    pub(super) fn add_node(&mut self, index: NodeIndex) {
        match self.queues.get_mut(index.position()) {
            Some(queue) => *queue = InvalidateQueue::default(),
            None => {
                assert_eq!(index.position(), self.queues.len(), "new indexes are consecutive");
                self.queues.push(InvalidateQueue::default());
            }
        }
    }

    /// Leaves the node with an empty queue.
    pub(super) fn take(&mut self, index: NodeIndex) -> InvalidateQueue {
        std::mem::take(&mut self[index])
    }
}

impl Index<NodeIndex> for Invalidations {
    type Output = InvalidateQueue;

    fn index(&self, index: NodeIndex) -> &InvalidateQueue {
        &self.queues[index.position()]
    }
}

impl IndexMut<NodeIndex> for Invalidations {
    fn index_mut(&mut self, index: NodeIndex) -> &mut InvalidateQueue {
        &mut self.queues[index.position()]
    }
}

#[derive(Debug, Default)]
pub(super) struct InvalidateQueue {
    /// Replicas of blocks that no file has.
    freed: BTreeMap<BlockId, GenStamp>,
    /// Excess, stale and corrupt replicas, with the time at which each deletion was planned.
    excess: BTreeMap<BlockId, Instant>,
    in_flight: BTreeMap<BlockId, Reason>,
}

#[derive(Debug)]
enum Reason {
    Freed(GenStamp),
    Excess,
    /// The replica was reported gone, but perhaps because its disk failed, so the command could still delete a new one.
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
        if let Some(reason) = self.in_flight.get_mut(&block) {
            *reason = Reason::ReportedDeleted;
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

    /// Whether space is about to be freed, whatever other nodes do.
    pub(super) fn is_freeing_space(&self) -> bool {
        !self.freed.is_empty() || self.has_batch_in_flight()
    }

    pub(super) fn len(&self) -> u64 {
        (self.freed.len() + self.excess.len() + self.in_flight.len()) as u64
    }

    /// Starts a batch of `excess` and up to `max_freed` replicas of freed blocks.
    pub(super) fn start_batch(
        &mut self,
        mut excess: Vec<InvalidateCommand>,
        max_freed: usize,
    ) -> Vec<InvalidateCommand> {
        assert!(!self.has_batch_in_flight(), "one batch is in flight at a time");
        for deletion in &excess {
            self.excess.remove(&deletion.block);
            self.in_flight.insert(deletion.block, Reason::Excess);
        }
        for (block, stamp) in std::iter::from_fn(|| self.freed.pop_first()).take(max_freed) {
            self.in_flight.insert(block, Reason::Freed(stamp));
            excess.push(InvalidateCommand { block, stamp });
        }
        excess
    }

    /// Ends the batch, and returns the blocks that need a redundancy check.
    pub(super) fn finish_batch(&mut self) -> Vec<BlockId> {
        let mut to_check = Vec::new();
        for (block, reason) in std::mem::take(&mut self.in_flight) {
            match reason {
                Reason::Freed(stamp) => self.add_freed(block, stamp),
                // A late copy may have brought a deleted replica back, and it counts only from now on.
                Reason::Excess | Reason::ReportedDeleted => to_check.push(block),
            }
        }
        to_check
    }

    /// The replicas whose deletion has an unknown outcome.
    pub(super) fn into_in_flight(self) -> impl Iterator<Item = BlockId> {
        self.in_flight.into_keys()
    }
}
