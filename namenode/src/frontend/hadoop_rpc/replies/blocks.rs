//! Blocks and DataNodes, as Hadoop's clients read them.

use dfs_hadoop_wire::transfer::messages::{ExtendedBlock, NodeAddress, Target, Token};
use dfs_types::blocks::{self, DataNodeInfo};
use dfs_types::cluster::{DataNodeReport, Duty};
use prost::Message;

use crate::service::FileLocations;

const DISK: i32 = 1;

#[derive(Message)]
pub(crate) struct Node {
    #[prost(message, required, tag = "1")]
    pub(crate) address: NodeAddress,
    #[prost(uint64, optional, tag = "2")]
    pub(crate) capacity: Option<u64>,
    #[prost(uint64, optional, tag = "3")]
    pub(crate) used: Option<u64>,
    #[prost(uint64, optional, tag = "4")]
    pub(crate) remaining: Option<u64>,
    #[prost(uint64, optional, tag = "5")]
    pub(crate) used_by_pool: Option<u64>,
    #[prost(uint64, optional, tag = "7")]
    pub(crate) transfers: Option<u64>,
    #[prost(string, required, tag = "8")]
    pub(crate) rack: String,
    #[prost(int32, optional, tag = "10")]
    pub(crate) duty: Option<i32>,
    #[prost(uint64, optional, tag = "17")]
    pub(crate) replicas: Option<u64>,
}

impl From<&DataNodeInfo> for Node {
    fn from(node: &DataNodeInfo) -> Self {
        Self { address: Target::from(node).address, rack: node.rack.clone(), ..Self::default() }
    }
}

impl From<&DataNodeReport> for Node {
    fn from(DataNodeReport { info, usage, duty, blocks_to_hand_over, .. }: &DataNodeReport) -> Self {
        // Hadoop's `AdminState` has one state for leaving service, and the next for having left.
        let has_left = i32::from(*blocks_to_hand_over == 0);
        let duty = match duty {
            Duty::InService => 0,
            Duty::Decommission => 1 + has_left,
            Duty::Maintenance { .. } => 3 + has_left,
        };
        Self {
            capacity: Some(usage.capacity),
            used: Some(usage.used),
            remaining: Some(usage.remaining),
            used_by_pool: Some(usage.used),
            transfers: Some(usage.transfers),
            duty: Some(duty),
            replicas: Some(usage.replicas),
            ..info.into()
        }
    }
}

#[derive(Message)]
pub(crate) struct LocatedBlock {
    #[prost(message, required, tag = "1")]
    pub(crate) block: ExtendedBlock,
    #[prost(uint64, required, tag = "2")]
    pub(crate) offset: u64,
    #[prost(message, repeated, tag = "3")]
    pub(crate) nodes: Vec<Node>,
    #[prost(bool, required, tag = "4")]
    pub(crate) corrupt: bool,
    #[prost(message, required, tag = "5")]
    pub(crate) token: Token,
    /// Writers index this and the next by the position of a node.
    #[prost(int32, repeated, packed = "false", tag = "7")]
    pub(crate) storage_types: Vec<i32>,
    #[prost(string, repeated, tag = "8")]
    pub(crate) storage_ids: Vec<String>,
}

impl From<blocks::LocatedBlock> for LocatedBlock {
    fn from(blocks::LocatedBlock { pool, block, offset, locations, corrupt, token }: blocks::LocatedBlock) -> Self {
        Self {
            block: ExtendedBlock::new(&pool, block),
            offset,
            nodes: locations.iter().map(Node::from).collect(),
            corrupt,
            token: (&token).into(),
            storage_types: vec![DISK; locations.len()],
            storage_ids: locations.iter().map(|node| format!("DS-{}", node.id)).collect(),
        }
    }
}

#[derive(Message)]
pub(crate) struct LocatedBlocks {
    /// Leaves out a last block that is being written, about which readers ask its DataNodes.
    #[prost(uint64, required, tag = "1")]
    pub(crate) length: u64,
    #[prost(message, repeated, tag = "2")]
    pub(crate) blocks: Vec<LocatedBlock>,
    #[prost(bool, required, tag = "3")]
    pub(crate) open: bool,
    #[prost(message, optional, tag = "4")]
    pub(crate) last: Option<LocatedBlock>,
    #[prost(bool, required, tag = "5")]
    pub(crate) last_is_complete: bool,
}

impl From<FileLocations> for LocatedBlocks {
    fn from(FileLocations { length, open, blocks, last, last_is_growing }: FileLocations) -> Self {
        Self {
            length: last.as_ref().filter(|_| last_is_growing).map_or(length, |last| last.offset),
            blocks: blocks.into_iter().map(LocatedBlock::from).collect(),
            open,
            last_is_complete: last.is_some() && !last_is_growing,
            last: last.map(LocatedBlock::from),
        }
    }
}
