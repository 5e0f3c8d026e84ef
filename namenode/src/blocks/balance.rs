//! Evens out how full the DataNodes are. A move is a copy, after which the surplus rules drop the source's replica, so
//! it can never leave a block with fewer replicas.
//!
//! Moves go in rounds, and a round is planned only when the nodes' figures show the outcome of the one before.

use std::collections::BTreeMap;
use std::time::Instant;

use dfs_protocol::BlockId;
use dfs_protocol::calls::admin::Balancing;
use dfs_protocol::calls::repair::ReplicateCommand;

use super::census::Census;
use super::nodes::{Nodes, Slot};
use super::{BlockManager, REVIEW_BATCH};
use crate::namespace::Namespace;

/// How many of the emptiest nodes are tried for one replica.
const TARGETS_TRIED: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Balancer {
    /// The source of each move of this round.
    moves: BTreeMap<BlockId, Slot>,
    /// Orders that wait for their source's next heartbeat.
    orders: BTreeMap<Slot, Vec<ReplicateCommand>>,
    /// Where the search for blocks goes on, and how many it has seen since one could be moved.
    cursor: Option<BlockId>,
    fruitless: u64,
}

impl Balancer {
    pub(super) fn is_moving(&self, block: BlockId, source: Slot) -> bool {
        self.moves.get(&block) == Some(&source)
    }

    pub(super) fn take_orders(&mut self, source: Slot) -> Vec<ReplicateCommand> {
        self.orders.remove(&source).unwrap_or_default()
    }
}

/// How full each node in service will be after the moves planned so far.
struct Scales {
    /// Bytes used, and capacity.
    nodes: BTreeMap<Slot, (f64, f64)>,
    mean: f64,
    threshold: f64,
}

impl Scales {
    fn new(nodes: &Nodes, threshold: f64, now: Instant) -> Self {
        let weighed = nodes.iter().filter(|&(slot, node)| {
            node.is_serving() && node.has_reported() && !nodes.is_stale(slot, now) && node.usage.capacity > 0
        });
        let nodes: BTreeMap<_, _> =
            weighed.map(|(slot, node)| (slot, (node.usage.used as f64, node.usage.capacity as f64))).collect();
        let (used, capacity) = nodes.values().fold((0.0, 0.0), |sum, node| (sum.0 + node.0, sum.1 + node.1));
        Self { nodes, mean: used / f64::max(capacity, 1.0), threshold }
    }

    /// How far above the cluster's a node's fullness would lie with `bytes` more.
    fn excess(&self, slot: Slot, bytes: f64) -> f64 {
        self.nodes.get(&slot).map_or(0.0, |(used, capacity)| (used + bytes) / capacity - self.mean)
    }

    fn bytes_to_move(&self) -> u64 {
        let beyond = |sign: f64| -> f64 {
            let bytes = |(&slot, &(_, capacity))| (sign * self.excess(slot, 0.0) - self.threshold).max(0.0) * capacity;
            self.nodes.iter().map(bytes).sum()
        };
        beyond(1.0).max(beyond(-1.0)).ceil() as u64
    }

    /// The nodes that are emptier than the cluster, the emptiest first.
    fn takers(&self) -> Vec<Slot> {
        let mut takers: Vec<Slot> = self.nodes.keys().copied().filter(|&slot| self.excess(slot, 0.0) < 0.0).collect();
        takers.sort_by(|&one, &other| self.excess(one, 0.0).total_cmp(&self.excess(other, 0.0)));
        takers
    }

    /// A move must serve a node that is past the threshold, and not overshoot, or it would be undone for ever.
    fn would_help(&self, source: Slot, target: Slot, bytes: f64) -> bool {
        let (over, under) = (self.excess(source, 0.0), -self.excess(target, 0.0));
        over.min(under) > 0.0
            && over.max(under) > self.threshold
            && self.excess(source, -bytes) >= self.excess(target, bytes)
    }

    fn shift(&mut self, source: Slot, target: Slot, bytes: f64) {
        self.nodes.entry(source).and_modify(|(used, _)| *used -= bytes);
        self.nodes.entry(target).and_modify(|(used, _)| *used += bytes);
    }
}

impl BlockManager {
    /// `threshold` is a share of a node's capacity.
    pub(crate) fn balance(&mut self, threshold: f64, namespace: &Namespace, now: Instant) -> Balancing {
        let mut moves = std::mem::take(&mut self.balancer.moves);
        moves.retain(|&block, &mut source| self.is_unsettled(block, source));
        self.balancer.moves = moves;
        let mut scales = Scales::new(&self.nodes, threshold, now);
        let (bytes_to_move, mut finished) = (scales.bytes_to_move(), false);
        if self.balancer.moves.is_empty() && !self.sweep.is_due() {
            finished = bytes_to_move == 0 || self.balancer.fruitless >= namespace.committed_block_count();
            if finished {
                self.balancer = Balancer::default();
            } else {
                self.plan_round(&mut scales, namespace, now);
            }
        }
        Balancing { moves_under_way: self.balancer.moves.len() as u64, bytes_to_move, finished }
    }

    fn is_unsettled(&self, block: BlockId, source: Slot) -> bool {
        let garbage = &self.nodes[source].garbage;
        self.copies.targets(block).next().is_some()
            || self.touched.contains(&block)
            || garbage.is_spare(block)
            || garbage.is_ordered(block)
    }

    fn plan_round(&mut self, scales: &mut Scales, namespace: &Namespace, now: Instant) {
        let mut takers = scales.takers();
        let mut blocks = namespace.committed_blocks(self.balancer.cursor.unwrap_or(BlockId(0)));
        for (block, replication) in blocks.by_ref().take(REVIEW_BATCH) {
            self.balancer.fruitless += 1;
            let census = self.census(block, replication);
            let Some((source, target)) = self.find_move(&census, scales, &takers, now) else { continue };
            scales.shift(source, target, block.length as f64);
            self.copies.start(block, source, target, now);
            let order = ReplicateCommand { block, target: self.nodes[target].info.clone() };
            self.balancer.orders.entry(source).or_default().push(order);
            self.balancer.moves.insert(block.id, source);
            self.balancer.fruitless = 0;
            // The target goes to the back, so that the takers fill in turn.
            takers.retain(|&taker| taker != target);
            takers.extend(Some(target).filter(|&target| scales.excess(target, 0.0) < 0.0));
        }
        self.balancer.cursor = blocks.next().map(|(block, _)| block.id);
        // Blocks may have been passed over only because this round's nodes were busy.
        if !self.balancer.moves.is_empty() {
            self.balancer.fruitless = 0;
        }
    }

    /// Only a block that needs nothing else is moved, and never onto fewer racks.
    fn find_move(&self, census: &Census, scales: &Scales, takers: &[Slot], now: Instant) -> Option<(Slot, Slot)> {
        let is_plain = census.serving.len() == census.wanted && census.good().count() == census.wanted;
        if !is_plain || !census.bad.is_empty() || self.copies.targets(census.block.id).next().is_some() {
            return None;
        }
        let mut sources = census.serving.clone();
        sources.retain(|&source| scales.excess(source, 0.0) > 0.0 && !self.copies.sending(source).is_full());
        sources.sort_by(|&one, &other| scales.excess(other, 0.0).total_cmp(&scales.excess(one, 0.0)));
        let racks_with = |source: Slot, target: Slot| {
            self.nodes.racks_of(census.serving.iter().map(|&slot| if slot == source { target } else { slot }))
        };
        let pairs = sources
            .into_iter()
            .flat_map(|source| takers.iter().take(TARGETS_TRIED).map(move |&target| (source, target)));
        pairs.filter(|(_, target)| !census.serving.contains(target)).find(|&(source, target)| {
            scales.would_help(source, target, census.block.length as f64)
                && self.can_receive(target, census, now)
                && racks_with(source, target) >= racks_with(source, source)
        })
    }
}
