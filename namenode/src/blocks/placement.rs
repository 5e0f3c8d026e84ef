//! Chooses the DataNodes for a block: the first close to the writer, the second on another rack, the third beside the
//! second. A rack can then fail, and the block still crosses between racks only once.
//!
//! Among the nodes that suit, the choice is random, and favours those with more free space and fewer transfers.

use std::net::IpAddr;
use std::time::Instant;

use dfs_types::DataNodeId;
use dfs_types::blocks::DataNodeInfo;
use fastrand::Rng;

use super::ids::NodeIndex;
use super::invalidations::Invalidations;
use super::registry::{DataNodeRegistry, Node};

/// Most files are far smaller than a block, so when too few nodes have room for a whole one, this much will do.
const MIN_FREE_BYTES: u64 = 1 << 20;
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

/// Up to `request.replication` nodes to add to `members`, or the reason why no node suits.
pub(super) fn choose_targets(
    nodes: &DataNodeRegistry,
    picker: &mut NodePicker,
    members: &[DataNodeId],
    request: PlacementRequest,
    now: Instant,
) -> Result<Vec<DataNodeId>, &'static str> {
    let mut chosen: Vec<NodeIndex> = members.iter().filter_map(|&id| nodes.index_of(id)).collect();
    let existing = chosen.len();
    let mut candidates = candidates(nodes, request)?;
    candidates.retain(|index| !chosen.contains(index));
    let penalty = |index| (nodes.is_stale(index, now), nodes[index].usage.remaining < request.block_size);
    for _ in 0..request.replication {
        let best = all_min_by_key(&candidates, penalty);
        let choice = match chosen.as_slice() {
            [] => picker.pick_first(&best, request.origin, nodes),
            chosen => picker.pick_next(&best, chosen, nodes),
        };
        let Some(choice) = choice else { break };
        candidates.retain(|&index| index != choice);
        chosen.push(choice);
    }
    Ok(chosen[existing..].iter().map(|&index| nodes[index].info.id).collect())
}

fn candidates(nodes: &DataNodeRegistry, request: PlacementRequest) -> Result<Vec<NodeIndex>, &'static str> {
    let mut candidates: Vec<(NodeIndex, &Node)> = nodes.live().collect();
    let mut require = |suits: &dyn Fn(&Node) -> bool, otherwise| {
        candidates.retain(|(_, node)| suits(node));
        if candidates.is_empty() { Err(otherwise) } else { Ok(()) }
    };
    let all_failed = if nodes.live().any(|(_, node)| node.usage.remaining < request.block_size) {
        "space ran out on some, and any others failed during this write"
    } else {
        "all of them failed during this write"
    };
    require(&Node::is_live, "none is running")?;
    require(&Node::is_in_service, "all of them are decommissioned or in maintenance")?;
    require(&|node| node.usage.remaining >= request.block_size.min(MIN_FREE_BYTES), "space ran out on all of them")?;
    require(&|node| !request.exclude.contains(&node.info.id), all_failed)?;
    Ok(candidates.into_iter().map(|(index, _)| index).collect())
}

pub(super) fn is_freeing_space_for(
    nodes: &DataNodeRegistry,
    invalidations: &Invalidations,
    request: PlacementRequest,
) -> bool {
    let mut with_space = 0;
    let mut any_is_freeing = false;
    for (index, node) in nodes.iter() {
        if !node.is_in_service() || request.exclude.contains(&node.info.id) {
            continue;
        }
        if node.usage.remaining >= request.block_size {
            with_space += 1;
        } else if invalidations[index].is_freeing_space() {
            any_is_freeing = true;
        }
    }
    with_space < usize::from(request.replication) && any_is_freeing
}

pub(super) fn choose_gateway(
    nodes: &DataNodeRegistry,
    picker: &mut NodePicker,
    origin: Origin,
    is_excluded: impl Fn(&DataNodeInfo) -> bool,
    now: Instant,
) -> Option<DataNodeInfo> {
    let live: Vec<NodeIndex> = nodes.live().map(|(index, _)| index).collect();
    let penalty =
        |index: NodeIndex| (is_excluded(&nodes[index].info), nodes.is_stale(index, now), !nodes[index].is_in_service());
    let index = picker.pick_first(&all_min_by_key(&live, penalty), origin, nodes)?;
    Some(nodes[index].info.clone())
}

/// Picks among equally suitable nodes. It holds placement's only state.
#[derive(Debug)]
pub(super) struct NodePicker {
    random: Rng,
    /// Rotates the first replica among the DataNodes of a writer's host.
    round_robin: usize,
}

impl NodePicker {
    pub(super) fn new(random: Rng) -> Self {
        Self { random, round_robin: 0 }
    }

    /// The node that a writer talks to.
    fn pick_first(&mut self, candidates: &[NodeIndex], origin: Origin, nodes: &DataNodeRegistry) -> Option<NodeIndex> {
        if let Some(own) = origin.near.and_then(|id| nodes.index_of(id)).filter(|own| candidates.contains(own)) {
            return Some(own);
        }
        let local: Vec<NodeIndex> =
            candidates.iter().copied().filter(|&index| nodes[index].is_on_host(origin.ip)).collect();
        if local.is_empty() {
            return self.pick_weighted(candidates, nodes);
        }
        self.round_robin = self.round_robin.wrapping_add(1);
        Some(local[self.round_robin % local.len()])
    }

    /// One more node for a block that `chosen` hold or will hold.
    pub(super) fn pick_next(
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
        self.pick_weighted(&all_min_by_key(candidates, |index| !suits_racks(index)), nodes)
    }

    fn pick_weighted(&mut self, candidates: &[NodeIndex], nodes: &DataNodeRegistry) -> Option<NodeIndex> {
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

/// All the nodes that share the minimum key.
fn all_min_by_key<K: Ord>(indexes: &[NodeIndex], key: impl Fn(NodeIndex) -> K) -> Vec<NodeIndex> {
    let min = indexes.iter().map(|&index| key(index)).min();
    indexes.iter().copied().filter(|&index| Some(key(index)) == min).collect()
}
