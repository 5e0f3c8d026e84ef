//! Keeps the block map in step with what DataNodes report and with the edits that change blocks.

use std::collections::BTreeMap;
use std::time::Instant;

use dfs_protocol::blocks::Block;
use dfs_protocol::calls::datanode::{Replica, ReplicaState, ReportReplicas, ReportReply};
use dfs_protocol::calls::repair::ReportCorrupt;
use dfs_protocol::{BlockId, DataNodeId, RequestId};

use super::BlockManager;
use super::registry::{NodeIndex, Status};
use crate::namespace::{BlockEvent, BlockState, Namespace};

impl BlockManager {
    /// `namespace` must have every edit that was acknowledged before the report was sent.
    pub(crate) fn report(
        &mut self,
        report: &ReportReplicas,
        request: RequestId,
        namespace: &Namespace,
        now: Instant,
    ) -> ReportReply {
        let Some(index) = self.nodes.heard(report.session, now) else { return ReportReply::Register };
        if !self.nodes[index].accept_report(request) {
            return ReportReply::Accepted;
        }
        let mut future_blocks = 0;
        for &replica in &report.held {
            match namespace.block_state(replica.block.id) {
                BlockState::Committed(block) => self.note_committed(replica, block, index),
                BlockState::UnderConstruction => self.note_unmatched(replica, index),
                BlockState::Freed => self.nodes[index].invalidations.add_freed(replica.block.id, replica.block.stamp),
                BlockState::FutureBlock => future_blocks += 1,
            }
        }
        if future_blocks > 0 {
            let node = report.session.node;
            tracing::warn!(%node, future_blocks, "a DataNode has blocks newer than this namespace; is it an old copy?");
        }
        for &block in &report.deleted {
            self.note_gone(block, index);
        }
        if self.nodes[index].has_reported() {
            self.dirty.extend(report.held.iter().map(|replica| replica.block.id).chain(report.deleted.clone()));
        } else if !report.partial {
            self.nodes[index].status = Status::Reported;
            self.request_scan(index);
        }
        ReportReply::Accepted
    }

    fn note_committed(&mut self, replica: Replica, block: Block, index: NodeIndex) {
        let node = self.nodes[index].info.id;
        // Only a copy mends a damaged replica.
        if matches(replica, block) && self.copies.finish(block.id, index) {
            self.clear_mark(block.id, node);
        }
        if matches(replica, block) && !self.is_marked(block.id, node) {
            self.forget_unmatched(block.id, index);
            self.holders.add(block.id, index, &self.nodes);
        } else {
            self.note_unmatched(replica, index);
        }
    }

    fn note_unmatched(&mut self, replica: Replica, index: NodeIndex) {
        self.holders.retain(replica.block.id, |holder| holder != index);
        self.unmatched.entry(replica.block.id).or_default().insert(index, replica);
    }

    fn note_gone(&mut self, block: BlockId, index: NodeIndex) {
        self.nodes[index].invalidations.deleted(block);
        self.holders.retain(block, |holder| holder != index);
        self.forget_unmatched(block, index);
        self.clear_mark(block, self.nodes[index].info.id);
    }

    fn forget_unmatched(&mut self, block: BlockId, index: NodeIndex) {
        if let Some(replicas) = self.unmatched.get_mut(&block) {
            replicas.remove(&index);
            if replicas.is_empty() {
                self.unmatched.remove(&block);
            }
        }
    }

    /// A complaint about another version of the block is ignored: its reader may have raced with a writer.
    pub(crate) fn report_corrupt(&mut self, &ReportCorrupt { block, node }: &ReportCorrupt, namespace: &Namespace) {
        let (BlockState::Committed(current), Some(index)) =
            (namespace.block_state(block.id), self.nodes.index_of(node))
        else {
            return;
        };
        let is_holder = self.holders.of(block.id).any(|holder| holder == index) && !self.nodes[index].is_dead();
        // A node that has yet to report the replica will do so when it joins.
        if current.stamp != block.stamp || (!is_holder && self.nodes[index].has_reported()) {
            return;
        }
        tracing::warn!(block = %block.id, %node, host = self.nodes[index].info.host, "a replica is corrupt");
        self.corrupt.entry(block.id).or_default().insert(node);
        if is_holder {
            self.note_unmatched(finalized(current), index);
        }
        self.dirty.insert(block.id);
    }

    fn is_marked(&self, block: BlockId, node: DataNodeId) -> bool {
        self.corrupt.get(&block).is_some_and(|nodes| nodes.contains(&node))
    }

    fn clear_mark(&mut self, block: BlockId, node: DataNodeId) {
        if let Some(nodes) = self.corrupt.get_mut(&block) {
            nodes.remove(&node);
            if nodes.is_empty() {
                self.corrupt.remove(&block);
            }
        }
    }

    /// Follows an edit that has been committed and applied.
    pub(crate) fn apply_event(&mut self, event: BlockEvent, namespace: &Namespace) {
        match event {
            BlockEvent::Committed(block) => {
                self.recoveries.remove(&block.id);
                for (index, replica) in self.unmatched.remove(&block.id).unwrap_or_default() {
                    self.note_committed(replica, block, index);
                }
                self.touch(block.id);
            }
            BlockEvent::Reopened(block) => {
                for index in self.withdraw(block.id) {
                    self.note_unmatched(finalized(block), index);
                }
            }
            // The replicas that were left behind are told apart once the block is committed.
            BlockEvent::Restamped(_) => {}
            BlockEvent::ReplicationChanged(block) => self.touch(block),
            BlockEvent::RecoveryBegun(block) => drop(self.recoveries.entry(block).or_default()),
            BlockEvent::DutyChanged(node) => {
                if let Some(index) = self.nodes.index_of(node) {
                    self.update_duty(index, namespace);
                }
            }
            BlockEvent::Freed { block, pipeline } => self.free(block, &pipeline),
        }
    }

    /// The first sweep covers whatever happens before it, such as the replay of the log.
    fn touch(&mut self, block: BlockId) {
        if !self.starting {
            self.dirty.insert(block);
        }
    }

    fn free(&mut self, block: Block, pipeline: &[DataNodeId]) {
        let writers = pipeline.iter().filter_map(|&id| self.nodes.index_of(id)).collect();
        let mut stamps: BTreeMap<NodeIndex, _> =
            [writers, self.withdraw(block.id)].concat().into_iter().map(|index| (index, block.stamp)).collect();
        for (index, replica) in self.unmatched.remove(&block.id).unwrap_or_default() {
            stamps.insert(index, replica.block.stamp.max(block.stamp));
        }
        for (index, stamp) in stamps {
            if self.nodes[index].is_live() {
                self.nodes[index].invalidations.add_freed(block.id, stamp);
            }
        }
        self.corrupt.remove(&block.id);
        self.recoveries.remove(&block.id);
    }

    /// Drops every plan for a block that is no longer committed, and gives the live nodes that held it.
    fn withdraw(&mut self, block: BlockId) -> Vec<NodeIndex> {
        let mut holders = self.holders.take(block);
        holders.retain(|&index| self.nodes[index].is_live());
        for &index in holders.iter().chain(self.unmatched.get(&block).into_iter().flat_map(BTreeMap::keys)) {
            self.nodes[index].invalidations.cancel_excess(block);
        }
        self.low_redundancy.remove(block);
        self.copies.abandon(block);
        holders
    }

    /// Whether a node has synced a replica of a block under construction, at this stamp and length.
    pub(crate) fn is_finalized(&self, block: Block) -> bool {
        self.unmatched.get(&block.id).is_some_and(|replicas| replicas.values().any(|&replica| matches(replica, block)))
    }
}

fn finalized(block: Block) -> Replica {
    Replica { block, state: ReplicaState::Finalized }
}

fn matches(replica: Replica, block: Block) -> bool {
    replica == finalized(block)
}
