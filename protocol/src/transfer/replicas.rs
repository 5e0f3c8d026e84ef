//! Calls to a DataNode's HTTP port about one of its replicas.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::blocks::{Block, DataNodeInfo};
use crate::calls::datanode::ReplicaState;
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

/// How far a replica has got. A node without one, or with a stale one, answers `None`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetReplicaLength {
    pub pool: String,
    /// At the length that is known to be synced.
    pub block: Block,
    /// One for reading.
    #[serde(default)]
    pub token: BlockToken,
}

/// Puts a replica on disk as far as the block's length, while its writer goes on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SyncReplica {
    pub pool: String,
    pub block: Block,
}

/// Reads a replica against its checksums. The node reports any damage as its own finding.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckReplica {
    pub pool: String,
    pub block: Block,
}

/// The first step of a recovery: stops the replica's writer, shuts out all with older stamps, and measures it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct InitReplicaRecovery {
    pub pool: String,
    /// As in [`GetReplicaLength`].
    pub block: Block,
    pub recovery: GenStamp,
}

/// The second step: cuts a halted replica to the block's length, and finalizes it at the recovery's stamp.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FinalizeReplicaRecovery {
    pub pool: String,
    pub block: Block,
    /// Cuts even through a damaged chunk, which then goes on failing its checksum.
    #[serde(default)]
    pub despite_damage: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplicaLength {
    pub state: ReplicaState,
    /// The bytes that the replica can vouch for.
    pub length: u64,
    /// Those of them that the writer may have been told are stored. A node that has restarted cannot tell, and
    /// counts them all.
    pub visible: u64,
}

/// Where a node takes these calls.
pub fn url_of(node: &DataNodeInfo) -> Result<Url> {
    let address = format!("http://{}:{}", node.host, node.http_port);
    address.parse().map_err(|error: url::ParseError| Error::Unreachable { address, reason: error.to_string() })
}
