//! The DataNode protocol: registration, heartbeats, block reports, and the commands sent in reply.
//!
//! The NameNode deletes a replica only because it believes that others exist, so a DataNode guarantees the following:
//! - It has one heartbeat and one report in flight at most. Their [`RequestId`](crate::RequestId)s rise, and a retry
//!   keeps its id, so a message that was delayed is told apart from a fresh one.
//! - It reports the block of every [`InvalidateCommand`], whatever the outcome, and counts it in [`Usage::deletions`]
//!   until then.
//! - Before it registers again, it finishes or drops the deletions of the old session.

use serde::{Deserialize, Serialize};

use crate::blocks::{Block, DataNodeInfo};
use crate::cluster::Usage;
use crate::version::ServerVersion;
use crate::{BlockId, ClusterId, DataNodeId, GenStamp};

crate::calls! {
    for Servers;
    "register-datanode": Register => Registration,
    "heartbeat": Heartbeat => DataNodeCommands,
    "report-replicas": ReportReplicas => ReportReply,
}

/// The most replicas in one report. Other calls wait while the NameNode processes one.
pub const REPORT_PAGE: usize = 5000;

/// Makes the NameNode forget what it knew of this node's replicas. A full report must follow.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Register {
    pub info: DataNodeInfo,
    /// The cluster that this node's disks belong to, unless they are new.
    pub cluster: Option<ClusterId>,
    pub usage: Usage,
    #[serde(default)]
    pub version: ServerVersion,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Registration {
    pub cluster: ClusterId,
    pub pool: String,
    pub session: Session,
    pub heartbeat_millis: u64,
}

/// Identifies one registration of one node, so that delayed messages from an earlier one are recognized.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    pub node: DataNodeId,
    pub nonce: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Heartbeat {
    pub session: Session,
    pub usage: Usage,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DataNodeCommands {
    /// The NameNode does not know this session.
    Register,
    /// Executed only if `cluster` is the node's own, and `next_stamp` and then `term` are the highest that it has seen.
    #[serde(rename = "work")]
    Execute {
        cluster: ClusterId,
        /// It never falls. Raft's term does, on an old copy of the NameNode's directory, but then this jumps.
        #[serde(default)]
        next_stamp: u64,
        term: u64,
        delete: Vec<InvalidateCommand>,
        copy: Vec<ReplicateCommand>,
        recover: Vec<RecoverCommand>,
    },
}

/// Deletes the replica of `block` unless its stamp is above `stamp`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct InvalidateCommand {
    pub block: BlockId,
    pub stamp: GenStamp,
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

/// A page of the full report that follows registration, or the changes since. A node sends one at a time.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReportReplicas {
    pub session: Session,
    pub held: Vec<Replica>,
    /// Replicas that the node no longer has: deleted on command, or lost with a disk.
    pub deleted: Vec<BlockId>,
    /// More pages of the full report follow.
    #[serde(rename = "partial")]
    pub more_pages: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReportReply {
    Accepted,
    /// The NameNode does not know this session.
    Register,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replica {
    pub block: Block,
    pub state: ReplicaState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplicaState {
    /// Closed, and synced to disk.
    Finalized,
    BeingWritten,
    /// Was being written when its node stopped.
    AwaitingRecovery,
}
