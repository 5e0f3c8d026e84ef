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
use super::registry::{DataNodeRegistry, Node, NodeIndex};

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
pub(crate) struct PlacementRequest<'a> {
    pub(crate) origin: Origin,
    /// How many nodes to choose.
    pub(crate) replication: u16,
    pub(crate) block_size: u64,
    pub(crate) exclude: &'a [DataNodeId],
}

impl BlockManager {
    /// A pipeline of distinct nodes, shorter than wanted if there are too few, or the reason why there is none.
    pub(crate) fn place(&mut self, wanted: PlacementRequest, now: Instant) -> Result<Vec<DataNodeId>, &'static str> {
        self.extend_pipeline(&[], wanted, now)
    }

    /// Further nodes for a pipeline that has `members` already.
    pub(crate) fn extend_pipeline(
        &mut self,
        members: &[DataNodeId],
        wanted: PlacementRequest,
        now: Instant,
    ) -> Result<Vec<DataNodeId>, &'static str> {
        let mut chosen: Vec<NodeIndex> = members.iter().filter_map(|&id| self.nodes.index_of(id)).collect();
        let (known, mut candidates) = (chosen.len(), self.candidates(wanted)?);
        candidates.retain(|index| !chosen.contains(index));
        let drawback = |index| (self.nodes.is_stale(index, now), self.nodes[index].usage.remaining < wanted.block_size);
        for _ in 0..wanted.replication {
            let best = least_by(&candidates, drawback);
            let choice = match chosen.as_slice() {
                [] => self.placement.first(&best, wanted.origin, &self.nodes),
                chosen => self.placement.next(&best, chosen, &self.nodes),
            };
            let Some(choice) = choice else { break };
            candidates.retain(|&index| index != choice);
            chosen.push(choice);
        }
        Ok(chosen[known..].iter().map(|&index| self.nodes[index].info.id).collect())
    }

    fn candidates(&self, wanted: PlacementRequest) -> Result<Vec<NodeIndex>, &'static str> {
        let mut nodes: Vec<(NodeIndex, &Node)> = self.nodes.live().collect();
        let mut keep = |suits: &dyn Fn(&Node) -> bool, otherwise| {
            nodes.retain(|(_, node)| suits(node));
            if nodes.is_empty() { Err(otherwise) } else { Ok(()) }
        };
        let is_short_of_space = |(_, node): (NodeIndex, &Node)| node.usage.remaining < wanted.block_size;
        let all_failed = if self.nodes.live().any(is_short_of_space) {
            "space ran out on some, and any others failed during this write"
        } else {
            "all of them failed during this write"
        };
        keep(&Node::is_live, "none is running")?;
        keep(&Node::is_in_service, "all of them are decommissioned or in maintenance")?;
        keep(&|node| node.usage.remaining >= wanted.block_size.min(MIN_ROOM), "space ran out on all of them")?;
        keep(&|node| !wanted.exclude.contains(&node.info.id), all_failed)?;
        Ok(nodes.into_iter().map(|(index, _)| index).collect())
    }

    /// Whether too few nodes have room for the whole block, and one more may have in a moment.
    pub(crate) fn is_freeing_space_for(&self, wanted: PlacementRequest) -> bool {
        let nodes = self.nodes.live().map(|(_, node)| node);
        let (roomy, cramped): (Vec<&Node>, _) = nodes
            .filter(|node| node.is_in_service() && !wanted.exclude.contains(&node.info.id))
            .partition(|node| node.usage.remaining >= wanted.block_size);
        roomy.len() < wanted.replication.into() && cramped.iter().any(|node| node.invalidations.is_freeing_space())
    }

    /// A live node for a caller to stream a file through.
    pub(crate) fn gateway(
        &mut self,
        origin: Origin,
        is_excluded: impl Fn(&DataNodeInfo) -> bool,
        now: Instant,
    ) -> Option<DataNodeInfo> {
        let live: Vec<NodeIndex> = self.nodes.live().map(|(index, _)| index).collect();
        let best = least_by(&live, |index| {
            (is_excluded(&self.nodes[index].info), self.nodes.is_stale(index, now), !self.nodes[index].is_in_service())
        });
        self.placement.first(&best, origin, &self.nodes).map(|index| self.nodes[index].info.clone())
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
    fn first(&mut self, candidates: &[NodeIndex], origin: Origin, nodes: &DataNodeRegistry) -> Option<NodeIndex> {
        if let Some(own) = origin.near.and_then(|id| nodes.index_of(id)).filter(|own| candidates.contains(own)) {
            return Some(own);
        }
        let local: Vec<NodeIndex> =
            candidates.iter().copied().filter(|&index| nodes[index].is_on_host(origin.ip)).collect();
        if local.is_empty() {
            return self.draw(candidates, nodes);
        }
        self.turn = self.turn.wrapping_add(1);
        Some(local[self.turn % local.len()])
    }

    /// One more node for a block that `chosen` hold or will hold.
    pub(super) fn next(
        &mut self,
        candidates: &[NodeIndex],
        chosen: &[NodeIndex],
        nodes: &DataNodeRegistry,
    ) -> Option<NodeIndex> {
        let rack = |index: NodeIndex| &nodes[index].info.rack;
        let on_one_rack = nodes.racks_of(chosen.iter().copied()) == 1;
        let suits_racks = |index| match *chosen {
            [first, ..] if on_one_rack => rack(index) != rack(first),
            [_, second] => rack(index) == rack(second),
            _ => true,
        };
        self.draw(&least_by(candidates, |index| !suits_racks(index)), nodes)
    }

    fn draw(&mut self, candidates: &[NodeIndex], nodes: &DataNodeRegistry) -> Option<NodeIndex> {
        let weight = |&index: &NodeIndex| {
            let usage = &nodes[index].usage;
            usage.remaining as f64 / (HALVING_TRANSFERS + usage.transfers as f64)
        };
        let mut point = self.random.f64() * candidates.iter().map(weight).sum::<f64>();
        let drawn = candidates.iter().find(|index| {
            point -= weight(index);
            point < 0.0
        });
        drawn.or(candidates.last()).copied()
    }
}

/// The slots that share the least key.
fn least_by<K: Ord>(indexes: &[NodeIndex], key: impl Fn(NodeIndex) -> K) -> Vec<NodeIndex> {
    let least = indexes.iter().map(|&index| key(index)).min();
    indexes.iter().copied().filter(|&index| Some(key(index)) == least).collect()
}
