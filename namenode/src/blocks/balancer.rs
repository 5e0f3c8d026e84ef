//! Evens out how full the DataNodes are. A move is a copy, after which the surplus rules drop the source's replica, so
//! it can never leave a block with fewer replicas.
//!
//! Moves go in rounds, and a round is planned only when the nodes' figures show the outcome of the one before.

use std::collections::BTreeMap;
use std::time::Instant;

use dfs_protocol::BlockId;
use dfs_protocol::calls::admin::Balancing;
use dfs_protocol::calls::repair::ReplicateCommand;

use super::registry::{DataNodeRegistry, NodeIndex};
use super::replica_counts::ReplicaCounts;
use super::{BlockManager, CHECK_BATCH};
use crate::namespace::Namespace;

/// How many of the emptiest nodes are tried for one replica.
const TARGETS_TRIED: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Balancer {
    /// The source of each move of this round.
    moves: BTreeMap<BlockId, NodeIndex>,
    /// Orders that wait for their source's next heartbeat.
    orders: BTreeMap<NodeIndex, Vec<ReplicateCommand>>,
    /// Where the search for blocks goes on, and how many it has seen since one could be moved.
    cursor: Option<BlockId>,
    blocks_since_last_move: u64,
}

impl Balancer {
    pub(super) fn is_moving(&self, block: BlockId, source: NodeIndex) -> bool {
        self.moves.get(&block) == Some(&source)
    }

    pub(super) fn take_orders(&mut self, source: NodeIndex) -> Vec<ReplicateCommand> {
        self.orders.remove(&source).unwrap_or_default()
    }
}

/// How full each node in service will be after the moves planned so far.
struct Utilization {
    /// Bytes used, and capacity.
    nodes: BTreeMap<NodeIndex, (f64, f64)>,
    mean: f64,
    threshold: f64,
}

impl Utilization {
    fn new(nodes: &DataNodeRegistry, threshold: f64, now: Instant) -> Self {
        let weighed = nodes.iter().filter(|&(index, node)| {
            node.is_in_service() && node.has_reported() && !nodes.is_stale(index, now) && node.usage.capacity > 0
        });
        let nodes: BTreeMap<_, _> =
            weighed.map(|(index, node)| (index, (node.usage.used as f64, node.usage.capacity as f64))).collect();
        let (used, capacity) = nodes.values().fold((0.0, 0.0), |sum, node| (sum.0 + node.0, sum.1 + node.1));
        Self { nodes, mean: used / f64::max(capacity, 1.0), threshold }
    }

    /// How far above the cluster's a node's fullness would lie with `bytes` more.
    fn excess(&self, index: NodeIndex, bytes: f64) -> f64 {
        self.nodes.get(&index).map_or(0.0, |(used, capacity)| (used + bytes) / capacity - self.mean)
    }

    fn bytes_to_move(&self) -> u64 {
        let beyond = |sign: f64| -> f64 {
            let bytes =
                |(&index, &(_, capacity))| (sign * self.excess(index, 0.0) - self.threshold).max(0.0) * capacity;
            self.nodes.iter().map(bytes).sum()
        };
        beyond(1.0).max(beyond(-1.0)).ceil() as u64
    }

    /// The nodes that are emptier than the cluster, the emptiest first.
    fn targets(&self) -> Vec<NodeIndex> {
        let mut targets: Vec<NodeIndex> =
            self.nodes.keys().copied().filter(|&index| self.excess(index, 0.0) < 0.0).collect();
        targets.sort_by(|&one, &other| self.excess(one, 0.0).total_cmp(&self.excess(other, 0.0)));
        targets
    }

    /// A move must serve a node that is past the threshold, and not overshoot, or it would be undone for ever.
    fn would_help(&self, source: NodeIndex, target: NodeIndex, bytes: f64) -> bool {
        let (over, under) = (self.excess(source, 0.0), -self.excess(target, 0.0));
        over.min(under) > 0.0
            && over.max(under) > self.threshold
            && self.excess(source, -bytes) >= self.excess(target, bytes)
    }

    fn shift(&mut self, source: NodeIndex, target: NodeIndex, bytes: f64) {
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
        let mut utilization = Utilization::new(&self.nodes, threshold, now);
        let (bytes_to_move, mut finished) = (utilization.bytes_to_move(), false);
        if self.balancer.moves.is_empty() && !self.scan.is_due() {
            finished = bytes_to_move == 0 || self.balancer.blocks_since_last_move >= namespace.committed_block_count();
            if finished {
                self.balancer = Balancer::default();
            } else {
                self.plan_round(&mut utilization, namespace, now);
            }
        }
        Balancing { moves_under_way: self.balancer.moves.len() as u64, bytes_to_move, finished }
    }

    fn is_unsettled(&self, block: BlockId, source: NodeIndex) -> bool {
        let invalidations = &self.nodes[source].invalidations;
        self.copies.targets(block).next().is_some()
            || self.dirty.contains(&block)
            || invalidations.is_excess(block)
            || invalidations.is_in_flight(block)
    }

    fn plan_round(&mut self, utilization: &mut Utilization, namespace: &Namespace, now: Instant) {
        let mut targets = utilization.targets();
        let mut blocks = namespace.committed_blocks(self.balancer.cursor.unwrap_or(BlockId(0)));
        for (block, replication) in blocks.by_ref().take(CHECK_BATCH) {
            self.balancer.blocks_since_last_move += 1;
            let counts = self.counts(block, replication);
            let Some((source, target)) = self.find_move(&counts, utilization, &targets, now) else { continue };
            utilization.shift(source, target, block.length as f64);
            self.copies.start(block, source, target, now);
            let order = ReplicateCommand { block, target: self.nodes[target].info.clone() };
            self.balancer.orders.entry(source).or_default().push(order);
            self.balancer.moves.insert(block.id, source);
            self.balancer.blocks_since_last_move = 0;
            // The target goes to the back, so that the takers fill in turn.
            targets.retain(|&other| other != target);
            targets.extend(Some(target).filter(|&target| utilization.excess(target, 0.0) < 0.0));
        }
        self.balancer.cursor = blocks.next().map(|(block, _)| block.id);
        // Blocks may have been passed over only because this round's nodes were busy.
        if !self.balancer.moves.is_empty() {
            self.balancer.blocks_since_last_move = 0;
        }
    }

    /// Only a block that needs nothing else is moved, and never onto fewer racks.
    fn find_move(
        &self,
        counts: &ReplicaCounts,
        utilization: &Utilization,
        targets: &[NodeIndex],
        now: Instant,
    ) -> Option<(NodeIndex, NodeIndex)> {
        let is_plain = counts.in_service.len() == counts.wanted && counts.good().count() == counts.wanted;
        if !is_plain || !counts.bad.is_empty() || self.copies.targets(counts.block.id).next().is_some() {
            return None;
        }
        let mut sources = counts.in_service.clone();
        sources.retain(|&source| utilization.excess(source, 0.0) > 0.0 && !self.copies.sending(source).is_full());
        sources.sort_by(|&one, &other| utilization.excess(other, 0.0).total_cmp(&utilization.excess(one, 0.0)));
        let racks_with = |source: NodeIndex, target: NodeIndex| {
            self.nodes.racks_of(counts.in_service.iter().map(|&index| if index == source { target } else { index }))
        };
        let pairs = sources
            .into_iter()
            .flat_map(|source| targets.iter().take(TARGETS_TRIED).map(move |&target| (source, target)));
        pairs.filter(|(_, target)| !counts.in_service.contains(target)).find(|&(source, target)| {
            utilization.would_help(source, target, counts.block.length as f64)
                && self.can_receive(target, counts, now)
                && racks_with(source, target) >= racks_with(source, source)
        })
    }
}
