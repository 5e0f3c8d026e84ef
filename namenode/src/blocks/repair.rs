//! Turns a node's queue of blocks into orders to copy them, the most endangered first.

use std::time::Instant;

use dfs_protocol::calls::repair::{CopyFailed, ReplicateCommand};

use super::BlockManager;
use super::low_redundancy::Deficit;
use super::registry::NodeIndex;
use super::replica_counts::ReplicaCounts;
use super::review::committed;
use crate::namespace::Namespace;

/// Choosing a target means weighing every node. This many weighings bound the work of one heartbeat.
const MAX_WEIGHINGS: usize = 32_000;
/// How many blocks without a target one heartbeat passes over.
const MAX_MISSES: usize = 128;

enum NoTarget {
    /// Those that could take the block are busy or silent.
    ForNow,
    AtAll,
}

impl BlockManager {
    pub(super) fn order_copies(
        &mut self,
        source: NodeIndex,
        namespace: &Namespace,
        now: Instant,
    ) -> Vec<ReplicateCommand> {
        let mut orders = self.balancer.take_orders(source);
        let (mut after, mut misses) = (None, 0);
        for _ in 0..MAX_WEIGHINGS.div_ceil(self.nodes.in_service.max(1)) {
            if misses == MAX_MISSES || self.copies.sending(source).is_full() {
                break;
            }
            let Some(turn @ (_, id)) = self.low_redundancy.next_for(source, after) else { break };
            let (block, replication) = committed(id, namespace).expect("only committed blocks are in the backlog");
            let counts = self.counts(block, replication);
            if self.copies_wanted(&counts) == 0 || !counts.sources(&self.nodes).contains(&source) {
                self.check_redundancy(block, replication, now);
                (after, misses) = (Some(turn), misses + 1);
                continue;
            }
            match self.choose_target(&counts, source, now) {
                Ok(target) => {
                    self.copies.start(block, source, target, now);
                    orders.push(ReplicateCommand { block, target: self.nodes[target].info.clone() });
                    self.low_redundancy.remove(id);
                    self.check_redundancy(block, replication, now);
                }
                Err(NoTarget::ForNow) => (after, misses) = (Some(turn), misses + 1),
                Err(NoTarget::AtAll) => {
                    self.low_redundancy.postpone(id, now + self.nodes.stale_after(), true);
                    misses += 1;
                }
            }
        }
        orders
    }

    fn choose_target(
        &mut self,
        counts: &ReplicaCounts,
        source: NodeIndex,
        now: Instant,
    ) -> Result<NodeIndex, NoTarget> {
        let block = counts.block;
        let chosen: Vec<NodeIndex> = counts.staying().chain(self.copies.targets(block.id)).collect();
        let only_for_a_rack = counts.missing_replicas() == 0;
        let suits = self.nodes.iter().filter(|&(index, node)| {
            counts.would_fit_on(index, 0, &self.nodes)
                && index != source
                && !chosen.contains(&index)
                && !(only_for_a_rack && node.info.rack == self.nodes[chosen[0]].info.rack)
        });
        let mut candidates: Vec<NodeIndex> = suits.map(|(index, _)| index).collect();
        if candidates.is_empty() {
            return Err(NoTarget::AtAll);
        }
        let in_the_way = |index| counts.bad.iter().any(|&(holder, bad)| holder == index && !counts.can_overwrite(bad));
        candidates.retain(|&index| self.can_receive(index, counts, now) && !in_the_way(index));
        self.placement.next(&candidates, &chosen, &self.nodes).ok_or(NoTarget::ForNow)
    }

    /// Whether a node in service can be sent this block now.
    pub(super) fn can_receive(&self, index: NodeIndex, counts: &ReplicaCounts, now: Instant) -> bool {
        let (node, receiving) = (&self.nodes[index], self.copies.receiving(index));
        node.has_reported()
            && !self.nodes.is_stale(index, now)
            && !receiving.is_full()
            && node.usage.remaining >= receiving.bytes + counts.block.length
            // Its deletions and its copies are not carried out in any order.
            && !node.invalidations.is_in_flight(counts.block.id)
    }

    /// The block is tried again after a pause, most likely between other nodes.
    pub(crate) fn copy_failed(&mut self, failure: &CopyFailed, namespace: &Namespace, now: Instant) {
        let target = self.nodes.in_session(failure.session).and(self.nodes.index_of(failure.target));
        if target.is_some_and(|target| self.copies.finish(failure.block, target)) {
            self.review(failure.block, namespace, now);
            let is_hopeless =
                self.low_redundancy.get(failure.block).is_some_and(|found| found.deficit == Some(Deficit::AnyReplica));
            let pause = if is_hopeless { self.nodes.dead_after } else { self.nodes.heartbeat_interval() };
            self.low_redundancy.postpone(failure.block, now + pause, false);
        }
    }
}
