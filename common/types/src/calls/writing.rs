//! Calls for append, truncate, concat, leases and pipeline recovery.

use serde::{Deserialize, Serialize};

use super::namespace::OpenFile;
use crate::blocks::{Block, LocatedBlock};
use crate::files::FileStatus;
use crate::{ClientName, DataNodeId, DfsPath};

crate::calls! {
    for Users;
    "append": Append => Appended,
    "new-stamp": NewStamp => LocatedBlock,
    "add-datanode": AddDataNode => LocatedBlock,
    "update-pipeline": UpdatePipeline => (),
    "fsync": Fsync => (),
    "renew-lease": RenewLease => Lease,
    "recover-lease": RecoverLease => CloseStatus,
    "truncate": Truncate => CloseStatus,
    "concat": Concat => (),
}

/// Opens a closed file again, for `writer`. If its last writer's lease has lapsed, this starts recovery and fails
/// with `TryAgain`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Append {
    pub path: DfsPath,
    pub writer: ClientName,
    /// Leaves a partly filled last block as it is.
    pub new_block: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Appended {
    pub status: FileStatus,
    /// The last block, if it is to be filled: under construction again, at its old stamp and length.
    pub last: Option<LocatedBlock>,
}

/// Reserves a stamp for rebuilding the pipeline of `block`. The block keeps its old one until [`UpdatePipeline`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NewStamp {
    pub file: OpenFile,
    pub block: Block,
}

/// Lists `survivors`, then one more node for the pipeline if there is any. It changes nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AddDataNode {
    pub file: OpenFile,
    pub block: Block,
    pub survivors: Vec<DataNodeId>,
    pub exclude: Vec<DataNodeId>,
}

/// Records a rebuilt pipeline, whose nodes all have the new stamp on disk. Replicas at older stamps become stale.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UpdatePipeline {
    pub file: OpenFile,
    pub old: Block,
    pub new: Block,
    pub nodes: Vec<DataNodeId>,
}

/// Records how much of the last block is synced, so that the file's listed length counts it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fsync {
    pub file: OpenFile,
    pub last: Option<Block>,
}

/// Renews the lease on every file that `writer` has open.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RenewLease {
    pub writer: ClientName,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Lease {
    /// The soft limit: after this long without a renewal, another writer may take the files over.
    pub lapses_after_millis: u64,
}

/// Takes a file from its writer, and closes it with every byte that was flushed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecoverLease {
    pub path: DfsPath,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Truncate {
    pub path: DfsPath,
    pub length: u64,
    pub writer: ClientName,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CloseStatus {
    Closed,
    /// The file stays open until the replicas of its last block have agreed on a length.
    Recovering,
}

/// Moves the blocks of `sources` to the end of `target`, and deletes the sources.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Concat {
    pub target: DfsPath,
    pub sources: Vec<DfsPath>,
}
