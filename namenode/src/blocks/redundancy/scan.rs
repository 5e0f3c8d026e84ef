//! The progress of a scan over every block, a batch at a time. Scans take the place of a list of each node's blocks,
//! which would double the memory of the blocks map for the sake of rare events.

use std::time::{Duration, Instant};

use dfs_types::BlockId;

use crate::blocks::ids::ScanId;
use crate::blocks::registry::DataNodeRegistry;
use crate::namespace::Namespace;

/// After a restart, how long DataNodes have to register again before their blocks are re-replicated.
const FIRST_SCAN_DELAY: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct RedundancyScan {
    finished: ScanId,
    requested: ScanId,
    /// The next block to check, while a scan is in progress.
    cursor: Option<BlockId>,
    waiting_since: Option<Instant>,
    leader_since: Instant,
}

impl RedundancyScan {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            finished: ScanId::default(),
            requested: ScanId::FIRST,
            cursor: None,
            waiting_since: None,
            leader_since: now,
        }
    }

    /// Requests a scan that begins after this moment.
    pub(super) fn request(&mut self) -> ScanId {
        let next = self.finished.next();
        self.requested = if self.cursor.is_some() { next.next() } else { next };
        self.requested
    }

    pub(super) fn finished(&self) -> ScanId {
        self.finished
    }

    pub(super) fn is_due(&self) -> bool {
        self.finished < self.requested
    }

    /// Where the next batch starts, unless no scan is due or it must wait.
    pub(super) fn next_batch(
        &mut self,
        nodes: &DataNodeRegistry,
        namespace: &Namespace,
        now: Instant,
    ) -> Option<BlockId> {
        if !self.is_due() || self.must_wait_for_reports(nodes, namespace, now) {
            return None;
        }
        Some(self.cursor.unwrap_or(BlockId(0)))
    }

    /// Ends a batch. Without a `next` block, that finishes the scan.
    pub(super) fn advance(&mut self, next: Option<BlockId>) {
        self.cursor = next;
        if next.is_none() {
            self.finished = self.finished.next();
            self.waiting_since = None;
        }
    }

    /// Until a node has reported, all its blocks would seem to lack a replica. The wait is bounded, since one node
    /// that keeps restarting must not delay the repair of the rest.
    fn must_wait_for_reports(&mut self, nodes: &DataNodeRegistry, namespace: &Namespace, now: Instant) -> bool {
        let any_is_joining = nodes.any_is_joining();
        if self.finished < ScanId::FIRST && namespace.blocks().committed_count() > 0 {
            let uptime = now - self.leader_since;
            return uptime < nodes.dead_after() && (uptime < FIRST_SCAN_DELAY || any_is_joining);
        }
        if !any_is_joining {
            return false;
        }
        let waiting_since = *self.waiting_since.get_or_insert(now);
        now < waiting_since + nodes.stale_after()
    }
}
