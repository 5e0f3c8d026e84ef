//! The copies under way, and the throttle on them: each node sends, and receives, only so much at once.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use dfs_protocol::BlockId;
use dfs_protocol::blocks::Block;

use super::registry::NodeIndex;

/// Enough small blocks to keep a node busy from one heartbeat to the next.
pub(super) const MAX_COPIES: u64 = 1000;
/// A few large blocks, so that a more endangered one never waits long.
pub(super) const MAX_BYTES: u64 = 512 << 20;
/// A copy is taken for lost after this long, plus the time that its node's whole queue needs at the slowest speed.
pub(super) const TIMEOUT: Duration = Duration::from_secs(30);
const SLOWEST_BYTES_PER_SECOND: u64 = 4 << 20;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Load {
    copies: u64,
    pub(super) bytes: u64,
}

impl Load {
    pub(super) fn is_full(self) -> bool {
        self.copies >= MAX_COPIES || self.bytes >= MAX_BYTES
    }
}

#[derive(Debug)]
struct Transfer {
    source: NodeIndex,
    target: NodeIndex,
    bytes: u64,
    deadline: Instant,
}

#[derive(Debug, Default)]
pub(super) struct PendingReplications {
    by_block: BTreeMap<BlockId, Vec<Transfer>>,
    deadlines: BTreeSet<(Instant, BlockId, NodeIndex)>,
    sending: BTreeMap<NodeIndex, Load>,
    receiving: BTreeMap<NodeIndex, Load>,
}

impl PendingReplications {
    pub(super) fn len(&self) -> u64 {
        self.deadlines.len() as u64
    }

    pub(super) fn sending(&self, node: NodeIndex) -> Load {
        self.sending.get(&node).copied().unwrap_or_default()
    }

    pub(super) fn receiving(&self, node: NodeIndex) -> Load {
        self.receiving.get(&node).copied().unwrap_or_default()
    }

    pub(super) fn targets(&self, block: BlockId) -> impl Iterator<Item = NodeIndex> {
        self.by_block.get(&block).into_iter().flatten().map(|copy| copy.target)
    }

    pub(super) fn start(&mut self, block: Block, source: NodeIndex, target: NodeIndex, now: Instant) {
        for load in [self.sending.entry(source).or_default(), self.receiving.entry(target).or_default()] {
            load.copies += 1;
            load.bytes += block.length;
        }
        let deadline = now + TIMEOUT + Duration::from_secs(self.sending(source).bytes / SLOWEST_BYTES_PER_SECOND);
        assert!(self.targets(block.id).all(|other| other != target), "a node is sent a block once at a time");
        self.deadlines.insert((deadline, block.id, target));
        self.by_block.entry(block.id).or_default().push(Transfer { source, target, bytes: block.length, deadline });
    }

    /// Ends a copy, well or badly, and says whether it was under way.
    pub(super) fn finish(&mut self, block: BlockId, target: NodeIndex) -> bool {
        let Some(copies) = self.by_block.get_mut(&block) else { return false };
        let Some(position) = copies.iter().position(|copy| copy.target == target) else { return false };
        let Transfer { source, bytes, deadline, .. } = copies.swap_remove(position);
        if copies.is_empty() {
            self.by_block.remove(&block);
        }
        self.deadlines.remove(&(deadline, block, target));
        for load in [self.sending.entry(source).or_default(), self.receiving.entry(target).or_default()] {
            load.copies -= 1;
            load.bytes -= bytes;
        }
        true
    }

    pub(super) fn abandon(&mut self, block: BlockId) {
        for target in self.targets(block).collect::<Vec<_>>() {
            self.finish(block, target);
        }
    }

    /// Gives up every copy from or to a node.
    pub(super) fn cancel(&mut self, node: NodeIndex) {
        let all = self.by_block.iter().flat_map(|(&block, copies)| copies.iter().map(move |copy| (block, copy)));
        let doomed = all.filter(|(_, copy)| copy.source == node || copy.target == node);
        for (block, target) in doomed.map(|(block, copy)| (block, copy.target)).collect::<Vec<_>>() {
            self.finish(block, target);
        }
    }

    /// Gives up the copies that are overdue, and gives their blocks.
    pub(super) fn expire(&mut self, now: Instant) -> Vec<BlockId> {
        let mut blocks = Vec::new();
        while let Some(&(_, block, target)) = self.deadlines.first().filter(|(deadline, ..)| *deadline <= now) {
            self.finish(block, target);
            blocks.push(block);
        }
        blocks
    }
}
