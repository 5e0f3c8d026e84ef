//! The replicas of one committed block, sorted by what they are good for, and what the block therefore lacks.

use dfs_protocol::blocks::Block;
use dfs_protocol::cluster::Duty;

use super::BlockManager;
use super::registry::{DataNodeRegistry, NodeIndex};

/// Two racks survive the loss of one. More would only add traffic between them.
const RACKS_WANTED: usize = 2;

/// Replicas on dead nodes are left out, and so are those whose deletion has been ordered.
#[derive(Debug)]
pub(super) struct ReplicaCounts {
    pub(super) block: Block,
    pub(super) wanted: usize,
    /// Good replicas on nodes in service.
    pub(super) in_service: Vec<NodeIndex>,
    /// Good replicas on nodes in maintenance, which may be switched off.
    pub(super) in_maintenance: Vec<NodeIndex>,
    /// Good replicas on nodes that are being decommissioned.
    pub(super) decommissioning: Vec<NodeIndex>,
    /// Stale and damaged replicas, as they were reported.
    pub(super) bad: Vec<(NodeIndex, Block)>,
}

impl BlockManager {
    pub(super) fn counts(&self, block: Block, replication: u16) -> ReplicaCounts {
        let (in_service, in_maintenance, decommissioning, bad) = Default::default();
        let mut counts =
            ReplicaCounts { block, wanted: replication.into(), in_service, in_maintenance, decommissioning, bad };
        let is_counted =
            |index: NodeIndex| !self.nodes[index].is_dead() && !self.nodes[index].invalidations.is_in_flight(block.id);
        for index in self.holders.of(block.id).filter(|&index| is_counted(index)) {
            match self.nodes[index].duty {
                Duty::InService => counts.in_service.push(index),
                Duty::Maintenance { .. } => counts.in_maintenance.push(index),
                Duty::Decommission => counts.decommissioning.push(index),
            }
        }
        let unmatched = self.unmatched.get(&block.id).into_iter().flatten();
        counts
            .bad
            .extend(unmatched.filter(|(index, _)| is_counted(**index)).map(|(index, replica)| (*index, replica.block)));
        counts
    }
}

impl ReplicaCounts {
    pub(super) fn good(&self) -> impl Iterator<Item = NodeIndex> {
        self.staying().chain(self.decommissioning.iter().copied())
    }

    /// The good replicas that will still be there when the operator's work is done.
    pub(super) fn staying(&self) -> impl Iterator<Item = NodeIndex> {
        self.in_service.iter().chain(&self.in_maintenance).copied()
    }

    /// The replicas to copy from. Failing a good one, those that were called corrupt: the complaint may have been about
    /// a replica that was since replaced, and a copy succeeds only if every checksum holds.
    pub(super) fn sources(&self, nodes: &DataNodeRegistry) -> Vec<NodeIndex> {
        let good: Vec<NodeIndex> = self.good().filter(|&index| nodes[index].is_live()).collect();
        let accused = self.bad.iter().filter(|(_, bad)| *bad == self.block).map(|(index, _)| *index);
        if good.is_empty() { accused.collect() } else { good }
    }

    /// How many replicas must be added. One must be in service, however many are in maintenance.
    pub(super) fn missing_replicas(&self) -> usize {
        self.wanted.saturating_sub(self.staying().count()).max(self.in_service.is_empty().into())
    }

    /// Whether the block lies on one rack, and could lie on two.
    pub(super) fn is_on_one_rack(&self, nodes: &DataNodeRegistry) -> bool {
        let mut racks = self.staying().map(|index| &nodes[index].info.rack);
        self.wanted.min(nodes.racks) >= RACKS_WANTED
            && racks.next().is_some_and(|first| racks.all(|rack| rack == first))
    }

    /// The number of racks below which the removal of a surplus must not take the block.
    pub(super) fn racks_to_keep(&self, nodes: &DataNodeRegistry) -> usize {
        nodes.racks_of(self.in_service.iter().copied()).min(self.wanted).min(RACKS_WANTED)
    }

    /// Whether a copy can take the place of this bad replica. A DataNode never gives up a newer or longer one for it.
    pub(super) fn can_overwrite(&self, bad: Block) -> bool {
        (bad.stamp, bad.length) <= (self.block.stamp, self.block.length)
    }

    /// How many good replicas must be in service before a bad one goes. Until then it may be all that is left of some
    /// of the bytes, so it goes early only if it stands in the way of a copy.
    pub(super) fn good_replicas_needed_to_delete(
        &self,
        (holder, bad): (NodeIndex, Block),
        nodes: &DataNodeRegistry,
    ) -> usize {
        if self.can_overwrite(bad) && !self.takes_the_only_room(holder, bad, nodes) { self.wanted } else { 1 }
    }

    /// Whether a node in service lacks the block, and would have room for it with `freed` bytes more.
    pub(super) fn would_fit_on(&self, index: NodeIndex, freed: u64, nodes: &DataNodeRegistry) -> bool {
        let has_room = nodes[index].usage.remaining.saturating_add(freed) >= self.block.length;
        has_room && nodes[index].is_in_service() && !self.in_service.contains(&index)
    }

    /// A copy must fit beside the replica that it replaces. One that is merely damaged is never given up for this.
    fn takes_the_only_room(&self, holder: NodeIndex, bad: Block, nodes: &DataNodeRegistry) -> bool {
        self.missing_replicas() > 0
            && bad != self.block
            && self.would_fit_on(holder, bad.length, nodes)
            && !nodes.iter().any(|(index, _)| self.would_fit_on(index, 0, nodes))
    }
}
