//! Evens out the DataNodes' utilization. A move is a replication, after which the source's replica is deleted as
//! excess, so it never leaves a block with fewer replicas.
//!
//! Moves go in rounds, and a round is planned only when the nodes' usage shows the outcome of the previous one.

use std::collections::BTreeMap;
use std::time::Instant;

use dfs_types::BlockId;
use dfs_types::calls::admin::Balancing;
use dfs_types::calls::datanode::ReplicateCommand;

use super::ids::NodeIndex;
use super::redundancy::{CHECK_BATCH, RedundancyMonitor};
use super::registry::DataNodeRegistry;
use super::replicas_by_state::{ClusterView, ReplicasByState, classify_replicas};
use crate::namespace::Namespace;

/// How many of the emptiest nodes are tried for one replica.
const MAX_TARGETS_TRIED: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Balancer {
    /// The source of each move of this round.
    moves: BTreeMap<BlockId, NodeIndex>,
    /// Commands that wait for their source's next heartbeat.
    commands: BTreeMap<NodeIndex, Vec<ReplicateCommand>>,
    /// Where the search for blocks to move continues.
    cursor: Option<BlockId>,
    blocks_since_last_move: u64,
}

impl Balancer {
    pub(super) fn moves(&self) -> &BTreeMap<BlockId, NodeIndex> {
        &self.moves
    }

    pub(super) fn take_commands(&mut self, source: NodeIndex) -> Vec<ReplicateCommand> {
        self.commands.remove(&source).unwrap_or_default()
    }

    /// Reports progress, and plans the next round if the previous one is over.
    pub(super) fn run(
        &mut self,
        threshold: f64,
        view: ClusterView,
        redundancy: &mut RedundancyMonitor,
        namespace: &Namespace,
        now: Instant,
    ) -> Balancing {
        self.moves.retain(|&block, &mut source| is_in_progress(block, source, view, redundancy));
        let mut utilization = Utilization::new(view.nodes, threshold, now);
        let bytes_to_move = utilization.bytes_to_move();
        let mut finished = false;
        if self.moves.is_empty() && !redundancy.is_scan_due() {
            finished = bytes_to_move == 0 || self.blocks_since_last_move >= namespace.blocks().committed_count();
            if finished {
                *self = Self::default();
            } else {
                self.plan_round(&mut utilization, view, redundancy, namespace, now);
            }
        }
        Balancing { moves_under_way: self.moves.len() as u64, bytes_to_move, finished }
    }

    fn plan_round(
        &mut self,
        utilization: &mut Utilization,
        view: ClusterView,
        redundancy: &mut RedundancyMonitor,
        namespace: &Namespace,
        now: Instant,
    ) {
        let mut targets = utilization.targets();
        let mut blocks = namespace.blocks().committed_from(self.cursor.unwrap_or(BlockId(0)));
        for (block, replication) in blocks.by_ref().take(CHECK_BATCH) {
            self.blocks_since_last_move += 1;
            let counts = classify_replicas(view, block, replication);
            let Some((source, target)) = find_move(&counts, utilization, &targets, view, redundancy, now) else {
                continue;
            };
            utilization.apply_move(source, target, block.length as f64);
            redundancy.start_replication(block, source, target, now);
            let command = ReplicateCommand { block, target: view.nodes[target].info.clone() };
            self.commands.entry(source).or_default().push(command);
            self.moves.insert(block.id, source);
            // The target goes to the back, so that the targets fill in turn.
            targets.retain(|&other| other != target);
            if utilization.deviation(target, 0.0) < 0.0 {
                targets.push(target);
            }
        }
        self.cursor = blocks.next().map(|(block, _)| block.id);
        // Blocks may have been skipped only because this round's nodes were busy.
        if !self.moves.is_empty() {
            self.blocks_since_last_move = 0;
        }
    }
}

/// A move lasts until its replication has ended and the source's replica is deleted or no longer in excess.
fn is_in_progress(block: BlockId, source: NodeIndex, view: ClusterView, redundancy: &RedundancyMonitor) -> bool {
    let invalidations = &view.invalidations[source];
    redundancy.pending().targets(block).next().is_some()
        || redundancy.is_dirty(block)
        || invalidations.is_excess(block)
        || invalidations.is_in_flight(block)
}

/// A source and a target. Only a block that needs nothing else is moved, and never onto fewer racks.
fn find_move(
    counts: &ReplicasByState,
    utilization: &Utilization,
    targets: &[NodeIndex],
    view: ClusterView,
    redundancy: &RedundancyMonitor,
    now: Instant,
) -> Option<(NodeIndex, NodeIndex)> {
    let pending = redundancy.pending();
    let is_exactly_replicated =
        counts.in_service.len() == counts.replication && counts.good().count() == counts.replication;
    if !is_exactly_replicated || !counts.bad.is_empty() || pending.targets(counts.block.id).next().is_some() {
        return None;
    }
    let mut sources = counts.in_service.clone();
    sources.retain(|&source| utilization.deviation(source, 0.0) > 0.0 && !pending.sending(source).is_full());
    sources.sort_by(|&one, &other| utilization.deviation(other, 0.0).total_cmp(&utilization.deviation(one, 0.0)));
    let racks_after = |source: NodeIndex, target: NodeIndex| {
        view.nodes.racks_of(counts.in_service.iter().map(|&index| if index == source { target } else { index }))
    };
    for source in sources {
        for &target in targets.iter().take(MAX_TARGETS_TRIED) {
            if !counts.in_service.contains(&target)
                && utilization.would_help(source, target, counts.block.length as f64)
                && redundancy.can_receive(target, counts.block, view, now)
                && racks_after(source, target) >= racks_after(source, source)
            {
                return Some((source, target));
            }
        }
    }
    None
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
        let eligible = nodes.iter().filter(|&(index, node)| {
            node.is_in_service() && node.has_reported() && !nodes.is_stale(index, now) && node.usage.capacity > 0
        });
        let nodes: BTreeMap<_, _> =
            eligible.map(|(index, node)| (index, (node.usage.used as f64, node.usage.capacity as f64))).collect();
        let (used, capacity) = nodes.values().fold((0.0, 0.0), |sum, node| (sum.0 + node.0, sum.1 + node.1));
        Self { nodes, mean: used / f64::max(capacity, 1.0), threshold }
    }

    /// How far a node's utilization would be above the cluster's mean with `bytes` more.
    fn deviation(&self, index: NodeIndex, bytes: f64) -> f64 {
        self.nodes.get(&index).map_or(0.0, |(used, capacity)| (used + bytes) / capacity - self.mean)
    }

    fn bytes_to_move(&self) -> u64 {
        let beyond = |sign: f64| -> f64 {
            let bytes =
                |(&index, &(_, capacity))| (sign * self.deviation(index, 0.0) - self.threshold).max(0.0) * capacity;
            self.nodes.iter().map(bytes).sum()
        };
        beyond(1.0).max(beyond(-1.0)).ceil() as u64
    }

    /// The nodes that are emptier than the cluster, the emptiest first.
    fn targets(&self) -> Vec<NodeIndex> {
        let mut targets: Vec<NodeIndex> =
            self.nodes.keys().copied().filter(|&index| self.deviation(index, 0.0) < 0.0).collect();
        targets.sort_by(|&one, &other| self.deviation(one, 0.0).total_cmp(&self.deviation(other, 0.0)));
        targets
    }

    /// A move must help a node that is past the threshold, and must not overshoot, or blocks would move back and forth
    /// for ever.
    fn would_help(&self, source: NodeIndex, target: NodeIndex, bytes: f64) -> bool {
        let (over, under) = (self.deviation(source, 0.0), -self.deviation(target, 0.0));
        over.min(under) > 0.0
            && over.max(under) > self.threshold
            && self.deviation(source, -bytes) >= self.deviation(target, bytes)
    }

    fn apply_move(&mut self, source: NodeIndex, target: NodeIndex, bytes: f64) {
        self.nodes.entry(source).and_modify(|(used, _)| *used -= bytes);
        self.nodes.entry(target).and_modify(|(used, _)| *used += bytes);
    }
}
