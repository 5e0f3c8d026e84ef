//! Keeps the block map in step with what DataNodes report and with the edits that change blocks.

use std::collections::BTreeMap;
use std::time::Instant;

use dfs_protocol::blocks::Block;
use dfs_protocol::calls::datanode::{Replica, ReplicaState, ReportReplicas, ReportReply};
use dfs_protocol::calls::repair::ReportCorrupt;
use dfs_protocol::{BlockId, DataNodeId, RequestId};

use super::BlockManager;
use super::nodes::{Slot, Status};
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
        let Some(slot) = self.nodes.heard(report.session, now) else { return ReportReply::Register };
        if !self.nodes[slot].take_report(request) {
            return ReportReply::Accepted;
        }
        let mut unborn = 0;
        for &replica in &report.held {
            match namespace.block_state(replica.block.id) {
                BlockState::Committed(block) => self.note_committed(replica, block, slot),
                BlockState::UnderConstruction => self.note_unmatched(replica, slot),
                BlockState::Freed => self.nodes[slot].garbage.add_freed(replica.block.id, replica.block.stamp),
                BlockState::Unborn => unborn += 1,
            }
        }
        if unborn > 0 {
            let node = report.session.node;
            tracing::warn!(%node, unborn, "a DataNode has blocks newer than this namespace; is it an old copy?");
        }
        for &block in &report.deleted {
            self.note_gone(block, slot);
        }
        if self.nodes[slot].has_reported() {
            self.touched.extend(report.held.iter().map(|replica| replica.block.id).chain(report.deleted.clone()));
        } else if !report.partial {
            self.nodes[slot].status = Status::ReportReply;
            self.take_stock(slot);
        }
        ReportReply::Accepted
    }

    fn note_committed(&mut self, replica: Replica, block: Block, slot: Slot) {
        let node = self.nodes[slot].info.id;
        // Only a copy mends a damaged replica.
        if matches(replica, block) && self.copies.finish(block.id, slot) {
            self.clear_mark(block.id, node);
        }
        if matches(replica, block) && !self.is_marked(block.id, node) {
            self.forget_unmatched(block.id, slot);
            self.holders.add(block.id, slot, &self.nodes);
        } else {
            self.note_unmatched(replica, slot);
        }
    }

    fn note_unmatched(&mut self, replica: Replica, slot: Slot) {
        self.holders.retain(replica.block.id, |holder| holder != slot);
        self.unmatched.entry(replica.block.id).or_default().insert(slot, replica);
    }

    fn note_gone(&mut self, block: BlockId, slot: Slot) {
        self.nodes[slot].garbage.deleted(block);
        self.holders.retain(block, |holder| holder != slot);
        self.forget_unmatched(block, slot);
        self.clear_mark(block, self.nodes[slot].info.id);
    }

    fn forget_unmatched(&mut self, block: BlockId, slot: Slot) {
        if let Some(replicas) = self.unmatched.get_mut(&block) {
            replicas.remove(&slot);
            if replicas.is_empty() {
                self.unmatched.remove(&block);
            }
        }
    }

    /// A complaint about another version of the block is ignored: its reader may have raced with a writer.
    pub(crate) fn report_corrupt(&mut self, &ReportCorrupt { block, node }: &ReportCorrupt, namespace: &Namespace) {
        let (BlockState::Committed(current), Some(slot)) = (namespace.block_state(block.id), self.nodes.slot(node))
        else {
            return;
        };
        let is_holder = self.holders.of(block.id).any(|holder| holder == slot) && !self.nodes[slot].is_dead();
        // A node that has yet to report the replica will do so when it joins.
        if current.stamp != block.stamp || (!is_holder && self.nodes[slot].has_reported()) {
            return;
        }
        tracing::warn!(block = %block.id, %node, host = self.nodes[slot].info.host, "a replica is corrupt");
        self.corrupt.entry(block.id).or_default().insert(node);
        if is_holder {
            self.note_unmatched(finalized(current), slot);
        }
        self.touched.insert(block.id);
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
    pub(crate) fn follow(&mut self, event: BlockEvent, namespace: &Namespace) {
        match event {
            BlockEvent::Committed(block) => {
                self.recoveries.remove(&block.id);
                for (slot, replica) in self.unmatched.remove(&block.id).unwrap_or_default() {
                    self.note_committed(replica, block, slot);
                }
                self.touch(block.id);
            }
            BlockEvent::Reopened(block) => {
                for slot in self.withdraw(block.id) {
                    self.note_unmatched(finalized(block), slot);
                }
            }
            // The replicas that were left behind are told apart once the block is committed.
            BlockEvent::Restamped(_) => {}
            BlockEvent::ReplicationChanged(block) => self.touch(block),
            BlockEvent::RecoveryBegun(block) => drop(self.recoveries.entry(block).or_default()),
            BlockEvent::DutyChanged(node) => {
                if let Some(slot) = self.nodes.slot(node) {
                    self.update_duty(slot, namespace);
                }
            }
            BlockEvent::Freed { block, pipeline } => self.free(block, &pipeline),
        }
    }

    /// The first sweep covers whatever happens before it, such as the replay of the log.
    fn touch(&mut self, block: BlockId) {
        if !self.starting {
            self.touched.insert(block);
        }
    }

    fn free(&mut self, block: Block, pipeline: &[DataNodeId]) {
        let writers = pipeline.iter().filter_map(|&id| self.nodes.slot(id)).collect();
        let mut stamps: BTreeMap<Slot, _> =
            [writers, self.withdraw(block.id)].concat().into_iter().map(|slot| (slot, block.stamp)).collect();
        for (slot, replica) in self.unmatched.remove(&block.id).unwrap_or_default() {
            stamps.insert(slot, replica.block.stamp.max(block.stamp));
        }
        for (slot, stamp) in stamps {
            if self.nodes[slot].is_live() {
                self.nodes[slot].garbage.add_freed(block.id, stamp);
            }
        }
        self.corrupt.remove(&block.id);
        self.recoveries.remove(&block.id);
    }

    /// Drops every plan for a block that is no longer committed, and gives the live nodes that held it.
    fn withdraw(&mut self, block: BlockId) -> Vec<Slot> {
        let mut holders = self.holders.take(block);
        holders.retain(|&slot| self.nodes[slot].is_live());
        for &slot in holders.iter().chain(self.unmatched.get(&block).into_iter().flat_map(BTreeMap::keys)) {
            self.nodes[slot].garbage.reprieve(block);
        }
        self.backlog.remove(block);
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
