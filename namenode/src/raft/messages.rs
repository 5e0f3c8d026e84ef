//! What NameNodes send each other. These are calls like any other, on the same port.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest, TransferLeaderResponse,
    VoteRequest, VoteResponse,
};
use openraft::type_config::alias::{SnapshotMetaOf, VoteOf};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::Types;

/// About how much of the log or of a checkpoint goes in one message.
pub(super) const BATCH_BYTES: usize = 1 << 20;
/// One edit may be as large as the largest call, and then grows by a third in base64.
pub(super) const MAX_MESSAGE_BYTES: usize = 32 << 20;

dfs_types::calls! {
    for Servers;
    "raft-append": Message<AppendEntriesRequest<Types>> => AppendEntriesResponse<Types>,
    "raft-vote": Message<VoteRequest<Types>> => VoteResponse<Types>,
    "raft-pre-vote": Message<PreVote> => VoteResponse<Types>,
    "raft-transfer-leader": Message<TransferLeaderRequest<Types>> => TransferLeaderResponse<Types>,
    "raft-snapshot-part": Message<CheckpointChunk> => (),
    "raft-install-snapshot": Message<InstallCheckpoint> => SnapshotResponse<Types>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound(serialize = "T: Serialize", deserialize = "T: DeserializeOwned"))]
pub(super) struct Message<T> {
    /// The recipient's id. Another NameNode at its address, such as the same machine with an empty disk, must not
    /// answer for it.
    pub(super) to: u64,
    /// In the log's own encoding, so that every member applies exactly what the leader stored.
    #[serde(serialize_with = "pack", deserialize_with = "unpack")]
    pub(super) body: T,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PreVote(pub(super) VoteRequest<Types>);

#[derive(Serialize, Deserialize)]
pub(super) struct CheckpointChunk {
    /// Random for each attempt, so that chunks of two transfers are never mixed.
    pub(super) transfer: u64,
    pub(super) offset: u64,
    pub(super) bytes: bytes::Bytes,
}

#[derive(Serialize, Deserialize)]
pub(super) struct InstallCheckpoint {
    pub(super) transfer: u64,
    pub(super) vote: VoteOf<Types>,
    pub(super) meta: SnapshotMetaOf<Types>,
}

fn pack<S: Serializer>(body: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(postcard::to_stdvec(body).map_err(ser::Error::custom)?))
}

fn unpack<'de, T: DeserializeOwned, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)?;
    postcard::from_bytes(&bytes).map_err(|error| de::Error::custom(format_args!("{error}; is it from a newer dfs?")))
}
