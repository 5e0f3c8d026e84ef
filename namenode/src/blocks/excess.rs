//! Which replicas a block can do without, and the last check before one is deleted.

use std::time::Instant;

use dfs_protocol::calls::datanode::InvalidateCommand;

use super::BlockManager;
use super::registry::NodeIndex;
use super::replica_counts::ReplicaCounts;
use super::review::committed;
use crate::namespace::Namespace;

/// About as many as a DataNode deletes between two heartbeats.
const BATCH: usize = 5000;

impl BlockManager {
    pub(super) fn plan_deletions(&mut self, counts: &ReplicaCounts, now: Instant) {
        let mut excess = self.surplus(counts, now);
        let useless = counts
            .bad
            .iter()
            .filter(|&&bad| counts.in_service.len() >= counts.good_replicas_needed_to_delete(bad, &self.nodes));
        excess.extend(useless.map(|(index, _)| *index));
        for index in counts.good().chain(counts.bad.iter().map(|(index, _)| *index)) {
            let invalidations = &mut self.nodes[index].invalidations;
            if excess.contains(&index) {
                invalidations.add_excess(counts.block.id, now);
            } else {
                invalidations.cancel_excess(counts.block.id);
            }
        }
    }

    /// The good replicas to drop, so that as many as are wanted stay, on as many racks as matter.
    fn surplus(&self, counts: &ReplicaCounts, now: Instant) -> Vec<NodeIndex> {
        if counts.in_service.len() <= counts.wanted {
            return Vec::new();
        }
        let (block, racks_to_keep) = (counts.block.id, counts.racks_to_keep(&self.nodes));
        let (mut kept, mut dropped) = (counts.in_service.clone(), Vec::new());
        while kept.len() > counts.wanted {
            let dispensability = |index: NodeIndex| {
                let (node, racks_left) = (&self.nodes[index], self.nodes.racks_of(without(&kept, index)));
                (
                    racks_left >= racks_to_keep,
                    self.nodes.is_stale(index, now),
                    self.balancer.is_moving(block, index),
                    node.invalidations.is_excess(block),
                    racks_left,
                    // Floats that are not negative are ordered as their bits are.
                    node.utilization().to_bits(),
                )
            };
            let victim = kept.iter().copied().max_by_key(|&index| dispensability(index)).expect("there is a surplus");
            kept.retain(|&index| index != victim);
            dropped.push(victim);
        }
        dropped
    }

    pub(super) fn order_deletions(&mut self, index: NodeIndex, namespace: &Namespace) -> Vec<InvalidateCommand> {
        let invalidations = &self.nodes[index].invalidations;
        if invalidations.has_batch_in_flight() {
            return Vec::new();
        }
        let checked = invalidations.excess().take(BATCH / 2).filter_map(|(block, planned)| {
            let (block, replication) = committed(block, namespace)?;
            self.deletion_if_safe(&self.counts(block, replication), index, planned)
        });
        let excess: Vec<InvalidateCommand> = checked.collect();
        let room = BATCH - excess.len();
        self.nodes[index].invalidations.order(excess, room)
    }

    /// Trusts nothing about the plan but its time: the block may have changed, and not been reviewed yet.
    fn deletion_if_safe(
        &self,
        counts: &ReplicaCounts,
        victim: NodeIndex,
        planned: Instant,
    ) -> Option<InvalidateCommand> {
        let block = counts.block.id;
        let vouches = |&index: &NodeIndex| {
            let node = &self.nodes[index];
            node.has_reported() && node.has_heartbeat_since(planned) && !node.invalidations.is_excess(block)
        };
        let keepers: Vec<NodeIndex> = without(&counts.in_service, victim).filter(vouches).collect();
        if let Some(&(_, bad)) = counts.bad.iter().find(|(index, _)| *index == victim) {
            let is_safe = keepers.len() >= counts.good_replicas_needed_to_delete((victim, bad), &self.nodes);
            return is_safe.then_some(InvalidateCommand { block, stamp: bad.stamp });
        }
        let is_safe =
            keepers.len() >= counts.wanted && self.nodes.racks_of(keepers) >= counts.racks_to_keep(&self.nodes);
        is_safe.then_some(InvalidateCommand { block, stamp: counts.block.stamp })
    }
}

fn without(indexes: &[NodeIndex], left_out: NodeIndex) -> impl Iterator<Item = NodeIndex> {
    indexes.iter().copied().filter(move |&index| index != left_out)
}
