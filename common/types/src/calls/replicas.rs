//! Calls to a DataNode's HTTP port about one of its replicas.

use serde::{Deserialize, Serialize};
use url::Url;

use super::datanode::ReplicaState;
use crate::blocks::{Block, DataNodeInfo};
use crate::security::BlockToken;
use crate::{Error, GenStamp, Result};

crate::calls! {
    for Users;
    "get-replica-length": GetReplicaLength => Option<ReplicaLength>,
}

crate::calls! {
    for Servers;
    "sync-replica": SyncReplica => (),
    "check-replica": CheckReplica => (),
    "init-replica-recovery": InitReplicaRecovery => Option<ReplicaLength>,
    "finalize-replica-recovery": FinalizeReplicaRecovery => (),
}

/// Asks for a replica's length. A node without one, or with a stale one, answers `None`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetReplicaLength {
    pub pool: String,
    /// At the length that is known to be synced.
    pub block: Block,
    /// A token with read access.
    #[serde(default)]
    pub token: BlockToken,
}

/// Syncs a replica up to the block's length, without stopping its writer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SyncReplica {
    pub pool: String,
    pub block: Block,
}

/// Verifies a replica's checksums. The node itself reports any corruption to the NameNode.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckReplica {
    pub pool: String,
    pub block: Block,
}

/// The first step of block recovery: stops the replica's writer, fences older stamps, and returns the replica's length.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct InitReplicaRecovery {
    pub pool: String,
    /// As in [`GetReplicaLength`].
    pub block: Block,
    pub recovery: GenStamp,
}

/// The second step: truncates the replica to the block's length, and finalizes it at the recovery's stamp.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FinalizeReplicaRecovery {
    pub pool: String,
    pub block: Block,
    /// Truncates even inside a corrupt chunk, which then keeps failing its checksum.
    #[serde(default)]
    pub despite_damage: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplicaLength {
    pub state: ReplicaState,
    /// The bytes that are known to be valid.
    pub length: u64,
    /// The bytes that may have been acknowledged to the writer. A restarted node cannot tell, and counts them all.
    pub visible: u64,
}

/// The base URL for these calls on `node`.
pub fn url_of(node: &DataNodeInfo) -> Result<Url> {
    let address = format!("http://{}:{}", node.host, node.http_port);
    address.parse().map_err(|error: url::ParseError| Error::Unreachable { address, reason: error.to_string() })
}
