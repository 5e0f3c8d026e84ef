//! Replication and block recovery commands, and the reports about them.

use serde::{Deserialize, Serialize};

use super::datanode::Session;
use crate::blocks::{Block, DataNodeInfo};
use crate::{BlockId, DataNodeId, GenStamp};

crate::calls! {
    for Users;
    "report-corrupt": ReportCorrupt => (),
}

crate::calls! {
    for Servers;
    "copy-failed": CopyFailed => (),
    "commit-recovery": CommitRecovery => (),
}

/// Sends this node's replica to `target`, which reports it once it is synced. A damaged or stale replica that the
/// target holds is replaced then, and not before.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplicateCommand {
    pub block: Block,
    pub target: DataNodeInfo,
}

/// Makes the replicas of a block under construction agree, and finalizes them at `stamp`. The node that gets the
/// command is the primary. A recovery with a higher stamp overrides one with a lower.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecoverCommand {
    /// Replicas at an older stamp take no part, nor do those shorter than this length, which is known to be synced.
    pub block: Block,
    pub stamp: GenStamp,
    /// Every node that may hold a replica, dead ones too.
    pub nodes: Vec<DataNodeInfo>,
    pub truncate_to: Option<u64>,
}

/// A reader or a scrubber found that a replica does not match its checksums. On a cluster with authentication, only a
/// superuser's report is trusted: for anyone else, the DataNode is asked to verify the replica.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReportCorrupt {
    pub block: Block,
    pub node: DataNodeId,
}

/// Lets the NameNode try again at once, rather than after a timeout.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CopyFailed {
    pub session: Session,
    pub block: BlockId,
    pub target: DataNodeId,
}

/// Ends a recovery, and closes the file. A length of zero drops the block: no node had a byte of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CommitRecovery {
    /// At the recovery's stamp and the agreed length.
    pub block: Block,
    pub nodes: Vec<DataNodeId>,
}
