//! A pass over every block, a batch at a time. It stands in for a list of each node's blocks, which would double the
//! memory of the block map for the sake of rare events.

use std::time::{Duration, Instant};

use dfs_protocol::BlockId;

use super::{BlockManager, CHECK_BATCH};
use crate::namespace::Namespace;

/// After a restart, how long DataNodes have to come back before their replicas are made again.
const REJOIN_TIME: Duration = Duration::from_secs(10);

/// Sweeps are numbered from one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ScanId(u64);

#[derive(Debug)]
pub(super) struct RedundancyScan {
    finished: ScanId,
    requested: ScanId,
    /// The next block to review, while a sweep is under way.
    cursor: Option<BlockId>,
    waiting_since: Option<Instant>,
}

impl Default for RedundancyScan {
    fn default() -> Self {
        Self { finished: ScanId(0), requested: ScanId(1), cursor: None, waiting_since: None }
    }
}

impl RedundancyScan {
    /// Asks for a sweep that begins after this moment.
    pub(super) fn request(&mut self) -> ScanId {
        self.requested = ScanId(self.finished.0 + 1 + u64::from(self.cursor.is_some()));
        self.requested
    }

    pub(super) fn finished(&self) -> ScanId {
        self.finished
    }

    pub(super) fn is_due(&self) -> bool {
        self.finished < self.requested
    }
}

impl BlockManager {
    /// Reviews the next batch if a sweep is due, and says whether to go on.
    pub(super) fn sweep_on(&mut self, namespace: &Namespace, now: Instant) -> bool {
        if !self.scan.is_due() || self.awaits_nodes(namespace, now) {
            return false;
        }
        let mut blocks = namespace.committed_blocks(self.scan.cursor.unwrap_or(BlockId(0)));
        for (block, replication) in blocks.by_ref().take(CHECK_BATCH) {
            self.check_redundancy(block, replication, now);
        }
        self.scan.cursor = blocks.next().map(|(block, _)| block.id);
        if self.scan.cursor.is_none() {
            self.scan.finished.0 += 1;
            self.scan.waiting_since = None;
        }
        self.scan.is_due()
    }

    /// Until a node has reported, all its blocks would seem to lack a replica. The wait has a limit, since one node
    /// that keeps restarting must not hold up the repair of the rest.
    fn awaits_nodes(&mut self, namespace: &Namespace, now: Instant) -> bool {
        let is_joining = self.nodes.any_is_joining();
        if self.scan.finished == ScanId(0) && namespace.committed_block_count() > 0 {
            let uptime = now - self.started;
            return uptime < self.nodes.dead_after && (uptime < REJOIN_TIME || is_joining);
        }
        is_joining && now < *self.scan.waiting_since.get_or_insert(now) + self.nodes.stale_after()
    }
}
