//! Chooses the DataNodes for a block: the first close to the writer, the second on another rack, the third beside the
//! second. A rack can then fail, and the block still crosses between racks only once.
//!
//! Among the nodes that suit, the choice is random, and favours those with more free space and fewer transfers.

use std::net::IpAddr;
use std::time::Instant;

use dfs_protocol::DataNodeId;
use dfs_protocol::blocks::DataNodeInfo;
use fastrand::Rng;

use super::BlockManager;
use super::nodes::{Node, Nodes, Slot};

/// Most files are far smaller than a block, so when too few nodes have room for a whole one, this much will do.
const MIN_ROOM: u64 = 1 << 20;
/// A node with this many transfers is half as likely to be chosen as an idle one.
const HALVING_TRANSFERS: f64 = 8.0;

/// Where a reader or writer is.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Origin {
    pub(crate) ip: IpAddr,
    /// The caller's own DataNode, if it has one.
    pub(crate) near: Option<DataNodeId>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub(crate) origin: Origin,
    /// How many nodes to choose.
    pub(crate) replication: u16,
    pub(crate) block_size: u64,
    pub(crate) exclude: &'a [DataNodeId],
}

impl BlockManager {
    /// A pipeline of distinct nodes, shorter than wanted if there are too few, or the reason why there is none.
    pub(crate) fn place(&mut self, wanted: Wanted, now: Instant) -> Result<Vec<DataNodeId>, &'static str> {
        self.place_beside(&[], wanted, now)
    }

    /// Further nodes for a pipeline that has `members` already.
    pub(crate) fn place_beside(
        &mut self,
        members: &[DataNodeId],
        wanted: Wanted,
        now: Instant,
    ) -> Result<Vec<DataNodeId>, &'static str> {
        let mut chosen: Vec<Slot> = members.iter().filter_map(|&id| self.nodes.slot(id)).collect();
        let (known, mut candidates) = (chosen.len(), self.candidates(wanted)?);
        candidates.retain(|slot| !chosen.contains(slot));
        let drawback = |slot| (self.nodes.is_stale(slot, now), self.nodes[slot].usage.remaining < wanted.block_size);
        for _ in 0..wanted.replication {
            let best = least_by(&candidates, drawback);
            let choice = match chosen.as_slice() {
                [] => self.placement.first(&best, wanted.origin, &self.nodes),
                chosen => self.placement.next(&best, chosen, &self.nodes),
            };
            let Some(choice) = choice else { break };
            candidates.retain(|&slot| slot != choice);
            chosen.push(choice);
        }
        Ok(chosen[known..].iter().map(|&slot| self.nodes[slot].info.id).collect())
    }

    fn candidates(&self, wanted: Wanted) -> Result<Vec<Slot>, &'static str> {
        let mut nodes: Vec<(Slot, &Node)> = self.nodes.live().collect();
        let mut keep = |suits: &dyn Fn(&Node) -> bool, otherwise| {
            nodes.retain(|(_, node)| suits(node));
            if nodes.is_empty() { Err(otherwise) } else { Ok(()) }
        };
        let is_short_of_space = |(_, node): (Slot, &Node)| node.usage.remaining < wanted.block_size;
        let all_failed = if self.nodes.live().any(is_short_of_space) {
            "space ran out on some, and any others failed during this write"
        } else {
            "all of them failed during this write"
        };
        keep(&Node::is_live, "none is running")?;
        keep(&Node::is_serving, "all of them are decommissioned or in maintenance")?;
        keep(&|node| node.usage.remaining >= wanted.block_size.min(MIN_ROOM), "space ran out on all of them")?;
        keep(&|node| !wanted.exclude.contains(&node.info.id), all_failed)?;
        Ok(nodes.into_iter().map(|(slot, _)| slot).collect())
    }

    /// Whether too few nodes have room for the whole block, and one more may have in a moment.
    pub(crate) fn is_making_room(&self, wanted: Wanted) -> bool {
        let nodes = self.nodes.live().map(|(_, node)| node);
        let (roomy, cramped): (Vec<&Node>, _) = nodes
            .filter(|node| node.is_serving() && !wanted.exclude.contains(&node.info.id))
            .partition(|node| node.usage.remaining >= wanted.block_size);
        roomy.len() < wanted.replication.into() && cramped.iter().any(|node| node.garbage.is_freeing_space())
    }

    /// A live node for a caller to stream a file through.
    pub(crate) fn gateway(
        &mut self,
        origin: Origin,
        shunned: impl Fn(&DataNodeInfo) -> bool,
        now: Instant,
    ) -> Option<DataNodeInfo> {
        let live: Vec<Slot> = self.nodes.live().map(|(slot, _)| slot).collect();
        let best = least_by(&live, |slot| {
            (shunned(&self.nodes[slot].info), self.nodes.is_stale(slot, now), !self.nodes[slot].is_serving())
        });
        self.placement.first(&best, origin, &self.nodes).map(|slot| self.nodes[slot].info.clone())
    }
}

#[derive(Debug)]
pub(super) struct Placement {
    random: Rng,
    /// Rotates the first replica among the DataNodes of a writer's host.
    turn: usize,
}

impl Placement {
    pub(super) fn new(random: Rng) -> Self {
        Self { random, turn: 0 }
    }

    /// The node that a writer talks to.
    fn first(&mut self, candidates: &[Slot], origin: Origin, nodes: &Nodes) -> Option<Slot> {
        if let Some(own) = origin.near.and_then(|id| nodes.slot(id)).filter(|own| candidates.contains(own)) {
            return Some(own);
        }
        let local: Vec<Slot> = candidates.iter().copied().filter(|&slot| nodes[slot].is_on_host(origin.ip)).collect();
        if local.is_empty() {
            return self.draw(candidates, nodes);
        }
        self.turn = self.turn.wrapping_add(1);
        Some(local[self.turn % local.len()])
    }

    /// One more node for a block that `chosen` hold or will hold.
    pub(super) fn next(&mut self, candidates: &[Slot], chosen: &[Slot], nodes: &Nodes) -> Option<Slot> {
        let rack = |slot: Slot| &nodes[slot].info.rack;
        let on_one_rack = nodes.racks_of(chosen.iter().copied()) == 1;
        let suits_racks = |slot| match *chosen {
            [first, ..] if on_one_rack => rack(slot) != rack(first),
            [_, second] => rack(slot) == rack(second),
            _ => true,
        };
        self.draw(&least_by(candidates, |slot| !suits_racks(slot)), nodes)
    }

    fn draw(&mut self, candidates: &[Slot], nodes: &Nodes) -> Option<Slot> {
        let weight = |&slot: &Slot| {
            let usage = &nodes[slot].usage;
            usage.remaining as f64 / (HALVING_TRANSFERS + usage.transfers as f64)
        };
        let mut point = self.random.f64() * candidates.iter().map(weight).sum::<f64>();
        let drawn = candidates.iter().find(|slot| {
            point -= weight(slot);
            point < 0.0
        });
        drawn.or(candidates.last()).copied()
    }
}

/// The slots that share the least key.
fn least_by<K: Ord>(slots: &[Slot], key: impl Fn(Slot) -> K) -> Vec<Slot> {
    let least = slots.iter().map(|&slot| key(slot)).min();
    slots.iter().copied().filter(|&slot| Some(key(slot)) == least).collect()
}
