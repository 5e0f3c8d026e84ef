//! Looks at one block, and files what it needs. A review can be repeated at any time, and replaces the one before.

use std::time::Instant;

use dfs_protocol::BlockId;
use dfs_protocol::blocks::{Block, DEFAULT_REPLICATION};

use super::low_redundancy::{Assessment, Deficit, NextStep, Priority};
use super::registry::NodeIndex;
use super::replica_counts::ReplicaCounts;
use super::{BlockManager, CHECK_BATCH};
use crate::namespace::{BlockState, Namespace};

impl BlockManager {
    pub(super) fn review_touched(&mut self, namespace: &Namespace, now: Instant) {
        for _ in 0..CHECK_BATCH {
            let Some(id) = self.dirty.pop_first() else { return };
            self.review(id, namespace, now);
        }
    }

    pub(super) fn review(&mut self, id: BlockId, namespace: &Namespace, now: Instant) {
        if let Some((block, replication)) = committed(id, namespace) {
            self.check_redundancy(block, replication, now);
        }
    }

    pub(super) fn check_redundancy(&mut self, block: Block, replication: u16, now: Instant) {
        self.holders.retain(block.id, |index| !self.nodes[index].is_dead());
        let counts = self.counts(block, replication);
        self.plan_deletions(&counts, now);
        let assessment = self.assess(&counts, now);
        self.low_redundancy.file(block.id, assessment);
    }

    fn assess(&mut self, counts: &ReplicaCounts, now: Instant) -> Assessment {
        let corrupt_replicas = counts.bad.iter().filter(|(_, bad)| bad.stamp == counts.block.stamp).count() as u16;
        let readable = counts.good().filter(|&index| self.nodes[index].is_live()).count();
        let (deficit, priority) = match counts.missing_replicas() {
            // A copy of a replica that was called corrupt will most likely fail, so it holds up no other.
            _ if readable == 0 => (Deficit::AnyReplica, Priority::MAX),
            1.. => (Deficit::MoreReplicas, readable as Priority),
            0 if counts.is_on_one_rack(&self.nodes) => (Deficit::SecondRack, Priority::MAX),
            0 => return Assessment { corrupt_replicas, ..Assessment::default() },
        };
        let mut assessment = Assessment {
            deficit: Some(deficit),
            corrupt_replicas,
            depends_on: self.depends_on(counts),
            ..Assessment::default()
        };
        if self.copies_wanted(counts) > 0 {
            self.plan_copy(&mut assessment, counts, priority, now);
        }
        assessment
    }

    fn plan_copy(&mut self, assessment: &mut Assessment, counts: &ReplicaCounts, priority: Priority, now: Instant) {
        let Some(source) = self.choose_source(counts, now) else { return };
        if counts.in_service.len() >= self.nodes.in_service {
            assessment.unplaceable = true;
            return;
        }
        let earlier = self.low_redundancy.get(counts.block.id);
        // Whether there is room is found out when the copy is ordered, so that finding stands until the next try.
        assessment.unplaceable = earlier.is_some_and(|earlier| earlier.unplaceable);
        assessment.next = match earlier.map(|earlier| earlier.next) {
            Some(NextStep::RetryAt(time)) if time > now && assessment.deficit == Some(Deficit::AnyReplica) => {
                NextStep::RetryAt(time)
            }
            _ => NextStep::Copy { source, priority },
        };
    }

    fn depends_on(&self, counts: &ReplicaCounts) -> Box<[NodeIndex]> {
        // A file that asks for a replica on every node would otherwise keep every node from leaving.
        let is_everywhere = counts.in_service.len() >= self.nodes.in_service.max(DEFAULT_REPLICATION.into());
        let decommissioning = counts.decommissioning.iter().filter(|_| counts.missing_replicas() > 0 && !is_everywhere);
        let in_maintenance = counts.in_maintenance.iter().filter(|_| counts.in_service.is_empty());
        decommissioning.chain(in_maintenance).copied().collect()
    }

    /// How many copies to order, besides those under way.
    pub(super) fn copies_wanted(&self, counts: &ReplicaCounts) -> usize {
        let needed = counts.missing_replicas().max(counts.is_on_one_rack(&self.nodes).into());
        let needed = if counts.good().next().is_some() { needed } else { 1 };
        needed.saturating_sub(self.copies.targets(counts.block.id).count())
    }

    /// At random, so that the work is spread and a source that keeps failing is passed over in time.
    fn choose_source(&mut self, counts: &ReplicaCounts, now: Instant) -> Option<NodeIndex> {
        let mut sources = counts.sources(&self.nodes);
        self.random.shuffle(&mut sources);
        sources.into_iter().min_by_key(|&index| self.nodes.is_stale(index, now))
    }
}

/// A committed block, and the number of replicas that its file asks for.
pub(super) fn committed(id: BlockId, namespace: &Namespace) -> Option<(Block, u16)> {
    let BlockState::Committed(block) = namespace.block_state(id) else { return None };
    Some((block, namespace.replication(id)?))
}
