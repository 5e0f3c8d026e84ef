//! Where replicas are, learnt from DataNodes' reports and never stored, and the orders that keep every block at full
//! strength. Events and the time go in, orders come out.
//!
//! An event marks the blocks that it touches, or starts a sweep over all of them. A review of each then files what it
//! needs: a copy in the backlog, or a deletion in a node's garbage. Both are only intentions, which are checked against
//! a fresh census at the heartbeat that turns them into orders. A healthy block is in none of these lists.
//!
//! Deleting a replica cannot be undone, so it is never ordered in safe mode, and otherwise only if
//! - a committed edit has freed the block, or
//! - enough good replicas stay, on nodes in service that have been heard from since the deletion was planned.
//!
//! A replica counts for nothing from the moment that its deletion is ordered until the outcome is known.

mod balancer;
mod excess;
mod health;
mod holders;
mod invalidations;
mod locate;
mod low_redundancy;
mod membership;
mod pending_replications;
mod placement;
mod recovery;
mod registry;
mod repair;
mod replica_counts;
mod replica_map;
mod reports;
mod review;
mod safe_mode;
mod scan;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use dfs_protocol::calls::datanode::{Heartbeat, InvalidateCommand, Replica};
use dfs_protocol::calls::repair::{RecoverCommand, ReplicateCommand};
use dfs_protocol::{BlockId, DataNodeId, RequestId};
use fastrand::Rng;

use self::balancer::Balancer;
use self::holders::Holders;
use self::low_redundancy::LowRedundancyQueue;
use self::pending_replications::PendingReplications;
use self::placement::Placement;
pub(crate) use self::placement::{Origin, PlacementRequest};
use self::recovery::Attempt;
use self::registry::{DataNodeRegistry, NodeIndex};
pub(crate) use self::replica_map::MappedBlock;
use self::scan::RedundancyScan;
use crate::namespace::Namespace;

/// How many blocks are reviewed in one hold of the lock: about a millisecond's work.
const CHECK_BATCH: usize = 4096;

#[derive(Debug)]
pub(crate) struct BlockManager {
    nodes: DataNodeRegistry,
    holders: Holders,
    /// Replicas that are not good copies of a committed block: under construction, stale or damaged.
    unmatched: BTreeMap<BlockId, BTreeMap<NodeIndex, Replica>>,
    /// Replicas that failed their checksums. A node's restart does not mend one, so these outlast its session.
    corrupt: BTreeMap<BlockId, BTreeSet<DataNodeId>>,
    /// Blocks that an event has touched since their last review.
    dirty: BTreeSet<BlockId>,
    scan: RedundancyScan,
    low_redundancy: LowRedundancyQueue,
    copies: PendingReplications,
    recoveries: BTreeMap<BlockId, Attempt>,
    balancer: Balancer,
    placement: Placement,
    random: Rng,
    started: Instant,
    /// Whether start-up safe mode still lasts.
    starting: bool,
}

/// The orders for one node.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Commands {
    pub(crate) delete: Vec<InvalidateCommand>,
    pub(crate) copy: Vec<ReplicateCommand>,
    pub(crate) recover: Vec<RecoverCommand>,
}

impl BlockManager {
    pub(crate) fn new(dead_after: Duration, seed: u64, now: Instant) -> Self {
        let mut random = Rng::with_seed(seed);
        Self {
            nodes: DataNodeRegistry::new(dead_after, now),
            holders: Holders::default(),
            unmatched: BTreeMap::new(),
            corrupt: BTreeMap::new(),
            dirty: BTreeSet::new(),
            scan: RedundancyScan::default(),
            low_redundancy: LowRedundancyQueue::default(),
            copies: PendingReplications::default(),
            recoveries: BTreeMap::new(),
            balancer: Balancer::default(),
            placement: Placement::new(random.fork()),
            random,
            started: now,
            starting: true,
        }
    }

    /// Forgets every node, so that each registers and reports again.
    pub(crate) fn reset(&mut self, seed: u64, now: Instant) {
        *self = Self::new(self.nodes.dead_after, seed, now);
    }

    pub(crate) fn heartbeat_interval(&self) -> Duration {
        self.nodes.heartbeat_interval()
    }

    /// What the node is to do, or `None` if it must register first.
    pub(crate) fn heartbeat(
        &mut self,
        heartbeat: &Heartbeat,
        request: RequestId,
        namespace: &Namespace,
        now: Instant,
    ) -> Option<Commands> {
        let index = self.nodes.heard(heartbeat.session, now)?;
        // Nobody waits for the answer to a heartbeat that was overtaken, and a retry loses only one turn.
        if !self.nodes[index].accept_heartbeat(request, heartbeat.usage, now) {
            return Some(Commands::default());
        }
        if heartbeat.usage.deletions == 0 {
            self.dirty.extend(self.nodes[index].invalidations.finish_batch());
        }
        if self.in_safe_mode(namespace) || !self.nodes[index].has_reported() {
            return Some(Commands::default());
        }
        self.review_touched(namespace, now);
        Some(Commands {
            delete: self.order_deletions(index, namespace),
            copy: self.order_copies(index, namespace, now),
            recover: self.order_recoveries(index, namespace, now),
        })
    }

    /// Lets time pass, and does a bounded amount of reviewing. Returns whether there is more to do at once.
    /// `clock` is in milliseconds since the epoch.
    pub(crate) fn tick(&mut self, namespace: &Namespace, clock: u64, now: Instant) -> bool {
        self.watch_nodes(namespace, clock, now);
        self.check_safe_mode(namespace, now);
        self.dirty.extend(self.copies.expire(now));
        self.dirty.extend(self.low_redundancy.due(now).take(CHECK_BATCH));
        if self.starting {
            return false;
        }
        self.review_touched(namespace, now);
        self.sweep_on(namespace, now) || !self.dirty.is_empty()
    }
}
