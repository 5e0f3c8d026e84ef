//! Block locations, learnt from DataNodes' reports and never stored, and the commands that keep every block fully
//! replicated. Events and the time go in, and commands come out. [`BlockManager`] only routes events to its parts.
//!
//! An event marks blocks as dirty, or requests a scan of all blocks. A redundancy check of each block then queues a
//! replication or an invalidation. Both are only plans: the heartbeat that turns one into a command counts the
//! replicas again. A healthy block is in no queue.
//!
//! Deleting a replica cannot be undone, so it is never commanded in safe mode, and otherwise only if
//! - a committed edit has freed the block, or
//! - enough good replicas remain, on nodes in service that have sent a heartbeat since the deletion was planned.
//!
//! A replica is not counted from the moment that its deletion is sent until the outcome is known.

mod balancer;
mod blocks_map;
mod excess;
mod ids;
mod invalidations;
mod locate;
mod placement;
mod recovery;
mod redundancy;
mod registry;
mod replica_map;
mod replicas_by_state;
mod safe_mode;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod unknown_replicas;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use dfs_types::blocks::{Block, DataNodeInfo, LocatedBlock};
use dfs_types::calls::admin::Balancing;
use dfs_types::calls::datanode::{
    Heartbeat, InvalidateCommand, RecoverCommand, Replica, ReplicateCommand, ReportReplicas, ReportReply, Session,
};
use dfs_types::calls::repair::{CopyFailed, ReportCorrupt};
use dfs_types::cluster::{BlockHealth, DataNodeReport, Duty, Usage};
use dfs_types::{BlockId, DataNodeId, RequestId, Result};
use fastrand::Rng;

use self::balancer::Balancer;
use self::blocks_map::{BlocksMap, finalized};
use self::ids::NodeIndex;
use self::invalidations::Invalidations;
use self::placement::NodePicker;
pub(crate) use self::placement::{Origin, PlacementRequest};
use self::recovery::BlockRecoveries;
use self::redundancy::{Context, RedundancyMonitor};
use self::registry::{DataNodeRegistry, Node, Status};
pub(crate) use self::replica_map::MappedBlock;
use self::replicas_by_state::ClusterView;
use self::safe_mode::SafeMode;
use crate::namespace::{BlockEvent, BlockState, FileBlock, Namespace};

#[derive(Debug)]
pub(crate) struct BlockManager {
    nodes: DataNodeRegistry,
    blocks_map: BlocksMap,
    invalidations: Invalidations,
    redundancy: RedundancyMonitor,
    recoveries: BlockRecoveries,
    balancer: Balancer,
    safe_mode: SafeMode,
    picker: NodePicker,
    random: Rng,
}

/// The commands for one node.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Commands {
    pub(crate) delete: Vec<InvalidateCommand>,
    pub(crate) copy: Vec<ReplicateCommand>,
    pub(crate) recover: Vec<RecoverCommand>,
}

impl BlockManager {
    pub(crate) fn new(dead_after: Duration, seed: u64, now: Instant) -> Self {
        let mut random = Rng::with_seed(seed);
        Self {
            nodes: DataNodeRegistry::new(dead_after, now),
            blocks_map: BlocksMap::default(),
            invalidations: Invalidations::default(),
            redundancy: RedundancyMonitor::new(now),
            recoveries: BlockRecoveries::new(now),
            balancer: Balancer::default(),
            safe_mode: SafeMode::new(now),
            picker: NodePicker::new(random.fork()),
            random,
        }
    }

    /// Forgets every node, so that each registers and reports again.
    pub(crate) fn reset(&mut self, seed: u64, now: Instant) {
        *self = Self::new(self.nodes.dead_after(), seed, now);
    }

    /// Advances time, and checks a bounded number of blocks. Returns whether there is more to do at once.
    /// `wall_clock` is in milliseconds since the epoch.
    pub(crate) fn tick(&mut self, namespace: &Namespace, wall_clock: u64, now: Instant) -> bool {
        self.check_nodes(namespace, wall_clock, now);
        self.check_safe_mode(namespace, now);
        self.redundancy.process_timeouts(now);
        if self.safe_mode.is_starting() {
            return false;
        }
        let (redundancy, mut context) = self.redundancy_context(namespace, now);
        redundancy.check_dirty(&mut context);
        redundancy.continue_scan(&mut context) || redundancy.has_dirty()
    }

    fn view(&self) -> ClusterView<'_> {
        ClusterView { nodes: &self.nodes, blocks_map: &self.blocks_map, invalidations: &self.invalidations }
    }

    fn redundancy_context<'a>(
        &'a mut self,
        namespace: &'a Namespace,
        now: Instant,
    ) -> (&'a mut RedundancyMonitor, Context<'a>) {
        let context = Context {
            namespace,
            nodes: &self.nodes,
            blocks_map: &mut self.blocks_map,
            invalidations: &mut self.invalidations,
            balancer_moves: self.balancer.moves(),
            picker: &mut self.picker,
            random: &mut self.random,
            now,
        };
        (&mut self.redundancy, context)
    }
}

/// Sessions, heartbeats and liveness.
impl BlockManager {
    /// Starts a node's session, and ends any earlier one.
    pub(crate) fn register(
        &mut self,
        info: DataNodeInfo,
        usage: Usage,
        namespace: &Namespace,
        now: Instant,
    ) -> Result<Session> {
        for index in self.nodes.replaced_by(&info) {
            self.end_session(index, Status::Dead);
        }
        let duty = self.nodes.effective_duty(namespace.settings().duty(info.id));
        let node = Node::new(info, usage, duty, self.random.u64(..), now);
        let index = self.nodes.insert(node, self.redundancy.last_finished_scan())?;
        self.invalidations.add_node(index);
        Ok(self.nodes[index].session())
    }

    pub(crate) fn heartbeat_interval(&self) -> Duration {
        self.nodes.heartbeat_interval()
    }

    /// The node's commands, or `None` if it must register first.
    pub(crate) fn heartbeat(
        &mut self,
        heartbeat: &Heartbeat,
        request: RequestId,
        namespace: &Namespace,
        now: Instant,
    ) -> Option<Commands> {
        let index = self.nodes.record_contact(heartbeat.session, now)?;
        // Stale or repeated heartbeat: send no commands. The next heartbeat gets them.
        if !self.nodes.accept_heartbeat(index, request, heartbeat.usage, now) {
            return Some(Commands::default());
        }
        if heartbeat.usage.deletions == 0 {
            self.redundancy.mark_dirty(self.invalidations[index].finish_batch());
        }
        if self.safe_mode.is_on(namespace) || !self.nodes[index].has_reported() {
            return Some(Commands::default());
        }
        let mut copy = self.balancer.take_commands(index);
        let (redundancy, mut context) = self.redundancy_context(namespace, now);
        redundancy.check_dirty(&mut context);
        let delete = excess::next_batch(index, namespace, context.nodes, context.blocks_map, context.invalidations);
        redundancy.schedule_replications(index, &mut copy, &mut context);
        let recover = self.recoveries.assign(index, &self.nodes, &self.blocks_map, namespace, now);
        Some(Commands { delete, copy, recover })
    }

    fn check_nodes(&mut self, namespace: &Namespace, wall_clock: u64, now: Instant) {
        let last_check = self.nodes.advance_clock(wall_clock, now);
        for index in self.nodes.iter().map(|(index, _)| index).collect::<Vec<_>>() {
            self.update_duty(index, namespace);
            self.check_liveness(index, last_check, now);
        }
        self.nodes.recount();
    }

    fn check_liveness(&mut self, index: NodeIndex, last_check: Instant, now: Instant) {
        let node = &self.nodes[index];
        if node.is_dead() || !self.nodes.is_stale(index, now) {
            return;
        }
        let DataNodeInfo { id, host, .. } = &node.info;
        if !self.nodes.has_expired(index, now) {
            // The replications that were queued for a newly stale source must not wait until it is dead.
            if !self.nodes.is_stale(index, last_check) && self.redundancy.has_queued_for(index) {
                self.redundancy.request_full_scan();
            }
        } else if !matches!(node.duty, Duty::Maintenance { .. }) {
            tracing::warn!(node = %id, host, "a DataNode is dead; its replicas will be made again");
            self.end_session(index, Status::Dead);
        } else if node.is_live() {
            tracing::info!(node = %id, host, "a DataNode is down for maintenance");
            self.end_session(index, Status::DownForMaintenance);
        }
    }

    fn update_duty(&mut self, index: NodeIndex, namespace: &Namespace) {
        let duty = self.nodes.effective_duty(namespace.settings().duty(self.nodes[index].info.id));
        if duty != self.nodes[index].duty {
            self.nodes.set_duty(index, duty);
            self.rescan_all_after_change_of(index);
        }
    }

    /// The node must register again to come back, and its full report then shows the outcome of its commands.
    fn end_session(&mut self, index: NodeIndex, status: Status) {
        self.nodes.set_status(index, status);
        for block in self.invalidations.take(index).into_in_flight() {
            self.blocks_map.remove_holder(block, index);
        }
        self.blocks_map.remove_unmatched_on(index);
        self.safe_mode.unknown.remove_node(index);
        self.redundancy.cancel_replications(index);
        self.rescan_all_after_change_of(index);
    }

    /// Must follow every change of a node's status or duty.
    fn rescan_all_after_change_of(&mut self, index: NodeIndex) {
        self.nodes.set_first_scan_after_change(index, self.redundancy.request_full_scan());
    }
}

/// Reports from DataNodes and clients, and events from the namespace.
impl BlockManager {
    /// `namespace` must have every edit that was acknowledged before the report was sent.
    pub(crate) fn report(
        &mut self,
        report: &ReportReplicas,
        request: RequestId,
        namespace: &Namespace,
        now: Instant,
    ) -> ReportReply {
        let Some(index) = self.nodes.record_contact(report.session, now) else { return ReportReply::Register };
        if !self.nodes.accept_report(index, request) {
            return ReportReply::Accepted;
        }
        for &replica in &report.held {
            let state = namespace.blocks().state(replica.block.id);
            // A writer can make up a stamp, but not an id. So a stamp counts only at start-up, which its block prolongs.
            let is_evidence = state == BlockState::FutureBlock || self.safe_mode.is_starting();
            if is_evidence && namespace.blocks().is_unknown(replica.block) {
                self.safe_mode.unknown.add(index, replica.block);
            }
            match state {
                BlockState::Committed(block) => self.add_replica_of_committed(replica, block, index),
                BlockState::UnderConstruction => self.blocks_map.add_unmatched(replica, index),
                BlockState::Freed => self.invalidations[index].add_freed(replica.block.id, replica.block.stamp),
                BlockState::FutureBlock => {}
            }
        }
        for &block in &report.deleted {
            self.safe_mode.unknown.remove(index, block);
            self.invalidations[index].deleted(block);
            self.blocks_map.remove_replica(block, index, &self.nodes);
        }
        if self.nodes[index].has_reported() {
            let held = report.held.iter().map(|replica| replica.block.id);
            self.redundancy.mark_dirty(held.chain(report.deleted.iter().copied()));
        } else if !report.more_pages {
            self.nodes.set_status(index, Status::Reported);
            self.rescan_all_after_change_of(index);
        }
        ReportReply::Accepted
    }

    fn add_replica_of_committed(&mut self, replica: Replica, block: Block, index: NodeIndex) {
        // Ends the pending replication to this node, if there is one. Only such a copy clears a corruption mark.
        if replica == finalized(block) && self.redundancy.finish_replication(block.id, index) {
            self.blocks_map.clear_corrupt(block.id, self.nodes[index].info.id);
        }
        self.blocks_map.add_replica(replica, block, index, &self.nodes);
    }

    /// A report about another stamp of the block is ignored: its reader may have raced with a writer.
    pub(crate) fn report_corrupt(&mut self, &ReportCorrupt { block, node }: &ReportCorrupt, namespace: &Namespace) {
        let BlockState::Committed(current) = namespace.blocks().state(block.id) else { return };
        let Some(index) = self.nodes.index_of(node) else { return };
        let is_holder = self.blocks_map.is_holder(block.id, index) && !self.nodes[index].is_dead();
        // A node that is still sending its full report may yet report the replica.
        if current.stamp != block.stamp || (!is_holder && self.nodes[index].has_reported()) {
            return;
        }
        tracing::warn!(block = %block.id, %node, host = self.nodes[index].info.host, "a replica is corrupt");
        self.blocks_map.mark_corrupt(block.id, node);
        if is_holder {
            self.blocks_map.add_unmatched(finalized(current), index);
        }
        self.redundancy.mark_dirty([block.id]);
    }

    pub(crate) fn copy_failed(&mut self, failure: &CopyFailed, namespace: &Namespace, now: Instant) {
        if self.nodes.in_session(failure.session).is_none() {
            return;
        }
        let Some(target) = self.nodes.index_of(failure.target) else { return };
        let (redundancy, mut context) = self.redundancy_context(namespace, now);
        redundancy.fail_replication(failure.block, target, &mut context);
    }

    /// Takes an event of an edit that has been committed and applied.
    pub(crate) fn apply_event(&mut self, event: BlockEvent, namespace: &Namespace) {
        match event {
            BlockEvent::Committed(block) => {
                self.recoveries.remove(block.id);
                for (index, replica) in self.blocks_map.take_unmatched(block.id) {
                    self.add_replica_of_committed(replica, block, index);
                }
                self.mark_edited(block.id);
            }
            BlockEvent::Reopened(block) => {
                for index in self.uncommit(block.id) {
                    self.blocks_map.add_unmatched(finalized(block), index);
                }
            }
            BlockEvent::ReplicationChanged(block) => self.mark_edited(block),
            BlockEvent::RecoveryBegun(block) => self.recoveries.begin(block),
            BlockEvent::DutyChanged(node) => {
                if let Some(index) = self.nodes.index_of(node) {
                    self.update_duty(index, namespace);
                }
            }
            BlockEvent::Freed { block, pipeline } => self.free(block, &pipeline),
        }
    }

    /// The first scan covers every edit during start-up, such as the replay of the log.
    fn mark_edited(&mut self, block: BlockId) {
        if !self.safe_mode.is_starting() {
            self.redundancy.mark_dirty([block]);
        }
    }

    fn free(&mut self, block: Block, pipeline: &[DataNodeId]) {
        let holders = self.uncommit(block.id);
        let in_pipeline = pipeline.iter().filter_map(|&id| self.nodes.index_of(id));
        let mut stamps: BTreeMap<_, _> = in_pipeline.chain(holders).map(|index| (index, block.stamp)).collect();
        for (index, replica) in self.blocks_map.take_unmatched(block.id) {
            stamps.insert(index, replica.block.stamp.max(block.stamp));
        }
        for (index, stamp) in stamps {
            if self.nodes[index].is_live() {
                self.invalidations[index].add_freed(block.id, stamp);
            }
        }
        self.blocks_map.clear_all_corrupt(block.id);
        self.recoveries.remove(block.id);
    }

    /// Drops every plan for a block that is no longer committed, and returns the live nodes that held it.
    fn uncommit(&mut self, block: BlockId) -> Vec<NodeIndex> {
        let mut holders = self.blocks_map.take_holders(block);
        holders.retain(|&index| self.nodes[index].is_live());
        let unmatched = self.blocks_map.unmatched(block).map(|(index, _)| index);
        for index in holders.iter().copied().chain(unmatched) {
            self.invalidations[index].cancel_excess(block);
        }
        self.redundancy.remove_block(block);
        holders
    }
}

/// Reading, writing and recovering blocks.
impl BlockManager {
    /// Adds a block's live replicas, the best to read first, or its pipeline if it is being written.
    pub(crate) fn locate(&self, block: FileBlock, pool: String, origin: Origin, now: Instant) -> LocatedBlock {
        locate::locate(self.view(), block, pool, origin, now)
    }

    /// A pipeline of distinct nodes, shorter than requested if there are too few, or the reason why there is none.
    pub(crate) fn place(&mut self, request: PlacementRequest, now: Instant) -> Result<Vec<DataNodeId>, &'static str> {
        self.extend_pipeline(&[], request, now)
    }

    /// Additional nodes for a pipeline that already has `members`.
    pub(crate) fn extend_pipeline(
        &mut self,
        members: &[DataNodeId],
        request: PlacementRequest,
        now: Instant,
    ) -> Result<Vec<DataNodeId>, &'static str> {
        placement::choose_targets(&self.nodes, &mut self.picker, members, request, now)
    }

    /// Whether too few nodes have space for the whole block, and pending deletions may soon add one.
    pub(crate) fn is_freeing_space_for(&self, request: PlacementRequest) -> bool {
        placement::is_freeing_space_for(&self.nodes, &self.invalidations, request)
    }

    /// A live node for a caller to stream a file through.
    pub(crate) fn gateway(
        &mut self,
        origin: Origin,
        is_excluded: impl Fn(&DataNodeInfo) -> bool,
        now: Instant,
    ) -> Option<DataNodeInfo> {
        placement::choose_gateway(&self.nodes, &mut self.picker, origin, is_excluded, now)
    }

    /// Whether a node has synced a replica of a block under construction, at this stamp and length.
    pub(crate) fn is_finalized(&self, block: Block) -> bool {
        self.blocks_map.unmatched(block.id).any(|(_, replica)| replica == finalized(block))
    }

    /// The blocks whose recovery must begin again, at a newer stamp.
    pub(crate) fn stalled_recoveries(&self, namespace: &Namespace, now: Instant) -> Vec<BlockId> {
        if self.safe_mode.is_on(namespace) {
            return Vec::new();
        }
        self.recoveries.stalled(&self.nodes, namespace, now)
    }

    pub(crate) fn check_recovered(&self, block: Block, namespace: &Namespace) -> Result<()> {
        self.recoveries.check_result(block, namespace)
    }
}

/// Safe mode, and what the operator sees and does.
impl BlockManager {
    pub(crate) fn check_safe_mode(&mut self, namespace: &Namespace, now: Instant) {
        self.safe_mode.check(namespace, &self.nodes, &self.blocks_map, now);
    }

    /// For an operator, who need not wait for the blocks that are still missing. Replicas that are still unknown keep
    /// safe mode on, and those that have become garbage are deleted.
    pub(crate) fn leave_safe_mode(&mut self, namespace: &Namespace) {
        self.safe_mode.leave_startup();
        for (index, replica) in self.safe_mode.unknown.take_known(namespace) {
            if namespace.blocks().state(replica.id) == BlockState::Freed {
                self.invalidations[index].add_freed(replica.id, replica.stamp);
            }
        }
    }

    /// Why changes are refused, if they are.
    pub(crate) fn safe_mode(&self, namespace: &Namespace) -> Option<String> {
        self.safe_mode.reason(namespace, &self.blocks_map)
    }

    pub(crate) fn has_found_unknown_replicas(&self) -> bool {
        self.safe_mode.unknown.were_found()
    }

    /// Present while a live node has a replica that is newer than the namespace.
    pub(crate) fn unknown_replicas_reason(&self) -> Option<String> {
        self.safe_mode.unknown.reason()
    }

    pub(crate) fn highest_unknown_block(&self) -> Option<BlockId> {
        self.safe_mode.unknown.highest_id()
    }

    /// Present during start-up, when a block without replicas is more likely unreported than lost.
    pub(crate) fn startup_progress(&self, namespace: &Namespace) -> Option<String> {
        self.safe_mode.startup_progress(namespace, &self.blocks_map)
    }

    /// `threshold` is a fraction of a node's capacity.
    pub(crate) fn balance(&mut self, threshold: f64, namespace: &Namespace, now: Instant) -> Balancing {
        let view = ClusterView { nodes: &self.nodes, blocks_map: &self.blocks_map, invalidations: &self.invalidations };
        self.balancer.run(threshold, view, &mut self.redundancy, namespace, now)
    }

    pub(crate) fn health(&self) -> BlockHealth {
        let unknown_replicas = self.safe_mode.unknown.len();
        let invalidated: u64 = self.nodes.live().map(|(index, _)| self.invalidations[index].len()).sum();
        BlockHealth {
            replicas_to_delete: invalidated + unknown_replicas,
            unknown_replicas,
            surveying: self.redundancy.is_scan_due() || self.nodes.any_is_joining(),
            ..self.redundancy.health()
        }
    }

    pub(crate) fn info(&self, node: DataNodeId) -> Option<&DataNodeInfo> {
        self.nodes.index_of(node).map(|index| &self.nodes[index].info)
    }

    pub(crate) fn datanodes(&self, namespace: &Namespace, now: Instant) -> Vec<DataNodeReport> {
        let report = |(index, node): (NodeIndex, &Node)| DataNodeReport {
            info: node.info.clone(),
            live: node.is_live(),
            stale: node.is_live() && self.nodes.is_stale(index, now),
            duty: node.duty,
            blocks_to_hand_over: self.redundancy.blocks_needing(index, self.view(), namespace),
            unplaceable_blocks: self.redundancy.unplaceable_blocks_needing(index),
            usage: node.usage,
        };
        self.nodes.iter().map(report).collect()
    }

    pub(crate) fn replica_map(&self, block: FileBlock, replication: u16) -> MappedBlock {
        replica_map::map_block(self.view(), self.redundancy.pending(), block, replication)
    }
}
