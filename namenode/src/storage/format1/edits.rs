//! The requests that format 1 logged. Postcard is positional, so a nested struct reads the same as its fields in a row.

use dfs_types::xattr::{XattrName, XattrNamespace};
use dfs_types::{
    BlockId, ClientName, ClusterId, DataNodeId, DfsPath, GenStamp, InodeId, SchedulerEpoch, blocks, cluster,
};
use serde::Deserialize;
use url::Url;
use uuid::Uuid;

#[derive(Deserialize)]
pub(super) struct Edit {
    pub(super) request: RequestId,
    pub(super) user: User,
    pub(super) at: u64,
    pub(super) change: Change,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub(super) struct RequestId(Uuid, u64);

#[derive(Deserialize)]
pub(super) struct User {
    pub(super) name: String,
    pub(super) groups: Vec<String>,
    pub(super) superuser: bool,
}

#[derive(Deserialize)]
pub(super) enum Change {
    Format(ClusterId),
    Mkdir { path: DfsPath, parents: bool, mode: u16 },
    Create(NewFile),
    AddBlock { file: OpenFile, previous: Option<Block>, pipeline: Vec<DataNodeId> },
    AbandonBlock(OpenFile, Block),
    Complete { file: OpenFile, last: Option<Block>, rename: Option<Destination> },
    Rename { from: DfsPath, to: Destination, into_directory: bool },
    Delete { path: DfsPath, recursive: bool },
    FreeDeleted,
    RegisterScheduler(Url),
    Publish { staging: DfsPath, target: DfsPath, replaces: Option<(InodeId, u64)>, epoch: SchedulerEpoch, trash: bool },
    PublishPartitions { staging: DfsPath, target: DfsPath, depth: u8, epoch: SchedulerEpoch, trash: bool },
    Append { path: DfsPath, writer: ClientName, last: Option<(Block, Vec<DataNodeId>)> },
    Truncate { path: DfsPath, length: u64, writer: ClientName, cut: Option<(Block, Vec<DataNodeId>)> },
    Concat { target: DfsPath, sources: Vec<DfsPath> },
    NewStamp(OpenFile, Block),
    UpdatePipeline { file: OpenFile, _old: Block, new: Block, nodes: Vec<DataNodeId> },
    Fsync(OpenFile, Option<Block>),
    RecoverLease { path: DfsPath, holder: Option<ClientName> },
    ExpireLease(InodeId, ClientName),
    RetryRecovery(BlockId),
    CommitRecovery(Block),
    SetReplication(DfsPath, u16),
    SetTimes { path: DfsPath, modified: Option<u64>, accessed: Option<u64> },
    SetOwner { path: DfsPath, owner: Option<String>, group: Option<String> },
    SetMode(DfsPath, u16),
    // The inner `None` lifts a quota, and the outer keeps it.
    SetQuota { path: DfsPath, names: Option<Option<u64>>, space: Option<Option<u64>> },
    Trash { path: DfsPath, recursive: bool },
    Expunge { keep: Option<u64> },
    SweepTrash { trash: InodeId, keep: u64 },
    SetDuty(DataNodeId, Duty),
    SetSafeMode(bool),
    SetXattr { path: DfsPath, name: QualifiedName, value: Vec<u8>, flag: XattrFlag },
    RemoveXattr(DfsPath, QualifiedName),
    CreateInheriting(NewFile),
}

#[derive(Deserialize)]
pub(super) struct NewFile {
    pub(super) path: DfsPath,
    pub(super) writer: ClientName,
    pub(super) parents: bool,
    pub(super) overwrite: bool,
    pub(super) temporary: bool,
    pub(super) mode: u16,
    pub(super) replication: u16,
    pub(super) block_size: u64,
}

#[derive(Deserialize)]
pub(super) struct OpenFile {
    pub(super) path: DfsPath,
    pub(super) id: InodeId,
    pub(super) writer: ClientName,
}

#[derive(Deserialize)]
pub(super) struct Destination {
    pub(super) path: DfsPath,
    pub(super) overwrite: bool,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Block(BlockId, GenStamp, u64);

#[derive(Deserialize)]
pub(super) enum Duty {
    InService,
    Decommission,
    Maintenance(u64),
}

/// An extended attribute's name.
#[derive(Deserialize)]
pub(super) enum QualifiedName {
    User(String),
    Trusted(String),
    Security(String),
    System(String),
    Raw(String),
}

#[derive(PartialEq, Deserialize)]
pub(super) enum XattrFlag {
    Create,
    Replace,
    CreateOrReplace,
}

impl From<RequestId> for dfs_types::RequestId {
    fn from(RequestId(client, call): RequestId) -> Self {
        Self { client, call }
    }
}

impl From<Block> for blocks::Block {
    fn from(Block(id, stamp, length): Block) -> Self {
        Self { id, stamp, length }
    }
}

impl From<Duty> for cluster::Duty {
    fn from(duty: Duty) -> Self {
        match duty {
            Duty::InService => Self::InService,
            Duty::Decommission => Self::Decommission,
            Duty::Maintenance(until) => Self::Maintenance { until },
        }
    }
}

impl From<QualifiedName> for XattrName {
    fn from(name: QualifiedName) -> Self {
        let (namespace, key) = match name {
            QualifiedName::User(key) => (XattrNamespace::User, key),
            QualifiedName::Trusted(key) => (XattrNamespace::Trusted, key),
            QualifiedName::Security(key) => (XattrNamespace::Security, key),
            QualifiedName::System(key) => (XattrNamespace::System, key),
            QualifiedName::Raw(key) => (XattrNamespace::Raw, key),
        };
        Self { namespace, key }
    }
}
