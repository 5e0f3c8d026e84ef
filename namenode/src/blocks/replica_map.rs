//! Every replica of one block, good or bad, as a person is shown them.

use dfs_protocol::{BlockId, DataNodeId};
use schemars::JsonSchema;
use serde::Serialize;

use super::BlockManager;
use super::registry::NodeIndex;
use crate::namespace::FileBlock;

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct MappedBlock {
    pub(crate) id: BlockId,
    /// Where it starts in its file, in bytes.
    pub(crate) offset: u64,
    pub(crate) length: u64,
    pub(crate) health: Health,
    pub(crate) replicas: Vec<MappedReplica>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Health {
    Healthy,
    UnderReplicated,
    /// No live DataNode has a good replica.
    Missing,
    Writing,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct MappedReplica {
    pub(crate) datanode: DataNodeId,
    pub(crate) state: Condition,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Condition {
    Good,
    /// It failed its checksums.
    Corrupt,
    /// It missed a write, or was left unfinished.
    Stale,
    /// Its DataNode is switched off for maintenance.
    Offline,
    /// Repair is making it.
    Copying,
    Writing,
}

impl BlockManager {
    pub(crate) fn replica_map(
        &self,
        FileBlock { block, offset, pipeline }: FileBlock,
        replication: u16,
    ) -> MappedBlock {
        let mapped = |health, replicas| MappedBlock { id: block.id, offset, length: block.length, health, replicas };
        if let Some(pipeline) = pipeline {
            let writing = |datanode| MappedReplica { datanode, state: Condition::Writing };
            return mapped(Health::Writing, pipeline.into_iter().map(writing).collect());
        }
        let counts = self.counts(block, replication);
        let is_live = |index: NodeIndex| self.nodes[index].is_live();
        let is_accused = |index: NodeIndex| {
            self.corrupt.get(&block.id).is_some_and(|nodes| nodes.contains(&self.nodes[index].info.id))
        };
        let good =
            counts.good().map(|index| (index, if is_live(index) { Condition::Good } else { Condition::Offline }));
        let bad = counts.bad.iter();
        let bad = bad.map(|&(index, _)| (index, if is_accused(index) { Condition::Corrupt } else { Condition::Stale }));
        let coming = self.copies.targets(block.id).map(|index| (index, Condition::Copying));
        let replica = |(index, state): (NodeIndex, _)| MappedReplica { datanode: self.nodes[index].info.id, state };
        let health = match counts.missing_replicas() {
            _ if !counts.good().any(is_live) => Health::Missing,
            0 => Health::Healthy,
            _ => Health::UnderReplicated,
        };
        mapped(health, good.chain(bad).chain(coming).map(replica).collect())
    }
}
