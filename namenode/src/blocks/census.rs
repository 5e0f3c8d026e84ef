//! The replicas of one committed block, sorted by what they are good for, and what the block therefore lacks.

use dfs_protocol::blocks::Block;
use dfs_protocol::cluster::Duty;

use super::BlockManager;
use super::nodes::{Nodes, Slot};

/// Two racks survive the loss of one. More would only add traffic between them.
const RACKS_WANTED: usize = 2;

/// Replicas on dead nodes are left out, and so are those whose deletion has been ordered.
#[derive(Debug)]
pub(super) struct Census {
    pub(super) block: Block,
    pub(super) wanted: usize,
    /// Good replicas on nodes in service.
    pub(super) serving: Vec<Slot>,
    /// Good replicas on nodes in maintenance, which may be switched off.
    pub(super) resting: Vec<Slot>,
    /// Good replicas on nodes that are being decommissioned.
    pub(super) leaving: Vec<Slot>,
    /// Stale and damaged replicas, as they were reported.
    pub(super) bad: Vec<(Slot, Block)>,
}

impl BlockManager {
    pub(super) fn census(&self, block: Block, replication: u16) -> Census {
        let (serving, resting, leaving, bad) = Default::default();
        let mut census = Census { block, wanted: replication.into(), serving, resting, leaving, bad };
        let counts = |slot: Slot| !self.nodes[slot].is_dead() && !self.nodes[slot].garbage.is_ordered(block.id);
        for slot in self.holders.of(block.id).filter(|&slot| counts(slot)) {
            match self.nodes[slot].duty {
                Duty::InService => census.serving.push(slot),
                Duty::Maintenance { .. } => census.resting.push(slot),
                Duty::Decommission => census.leaving.push(slot),
            }
        }
        let unmatched = self.unmatched.get(&block.id).into_iter().flatten();
        census.bad.extend(unmatched.filter(|(slot, _)| counts(**slot)).map(|(slot, replica)| (*slot, replica.block)));
        census
    }
}

impl Census {
    pub(super) fn good(&self) -> impl Iterator<Item = Slot> {
        self.staying().chain(self.leaving.iter().copied())
    }

    /// The good replicas that will still be there when the operator's work is done.
    pub(super) fn staying(&self) -> impl Iterator<Item = Slot> {
        self.serving.iter().chain(&self.resting).copied()
    }

    /// The replicas to copy from. Failing a good one, those that were called corrupt: the complaint may have been about
    /// a replica that was since replaced, and a copy succeeds only if every checksum holds.
    pub(super) fn sources(&self, nodes: &Nodes) -> Vec<Slot> {
        let good: Vec<Slot> = self.good().filter(|&slot| nodes[slot].is_live()).collect();
        let accused = self.bad.iter().filter(|(_, bad)| *bad == self.block).map(|(slot, _)| *slot);
        if good.is_empty() { accused.collect() } else { good }
    }

    /// How many replicas must be added. One must be in service, however many are in maintenance.
    pub(super) fn lacking(&self) -> usize {
        self.wanted.saturating_sub(self.staying().count()).max(self.serving.is_empty().into())
    }

    /// Whether the block lies on one rack, and could lie on two.
    pub(super) fn is_on_one_rack(&self, nodes: &Nodes) -> bool {
        let mut racks = self.staying().map(|slot| &nodes[slot].info.rack);
        self.wanted.min(nodes.racks) >= RACKS_WANTED
            && racks.next().is_some_and(|first| racks.all(|rack| rack == first))
    }

    /// The number of racks below which the removal of a surplus must not take the block.
    pub(super) fn racks_to_keep(&self, nodes: &Nodes) -> usize {
        nodes.racks_of(self.serving.iter().copied()).min(self.wanted).min(RACKS_WANTED)
    }

    /// Whether a copy can take the place of this bad replica. A DataNode never gives up a newer or longer one for it.
    pub(super) fn can_overwrite(&self, bad: Block) -> bool {
        (bad.stamp, bad.length) <= (self.block.stamp, self.block.length)
    }

    /// How many good replicas must be in service before a bad one goes. Until then it may be all that is left of some
    /// of the bytes, so it goes early only if it stands in the way of a copy.
    pub(super) fn keepers_to_drop(&self, (holder, bad): (Slot, Block), nodes: &Nodes) -> usize {
        if self.can_overwrite(bad) && !self.takes_the_only_room(holder, bad, nodes) { self.wanted } else { 1 }
    }

    /// Whether a node in service lacks the block, and would have room for it with `freed` bytes more.
    pub(super) fn would_fit_on(&self, slot: Slot, freed: u64, nodes: &Nodes) -> bool {
        let has_room = nodes[slot].usage.remaining.saturating_add(freed) >= self.block.length;
        has_room && nodes[slot].is_serving() && !self.serving.contains(&slot)
    }

    /// A copy must fit beside the replica that it replaces. One that is merely damaged is never given up for this.
    fn takes_the_only_room(&self, holder: Slot, bad: Block, nodes: &Nodes) -> bool {
        self.lacking() > 0
            && bad != self.block
            && self.would_fit_on(holder, bad.length, nodes)
            && !nodes.iter().any(|(slot, _)| self.would_fit_on(slot, 0, nodes))
    }
}
