//! What NameNodes send each other: protocol buffers, in calls like any other, on the same port.
//!
//! Members of different builds exchange these during an upgrade, so their tags are as fixed as those of stored records.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use prost::{Message, Oneof};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::storage::records::Empty;
use crate::storage::records::raft::{Entry, LogId, Position, Vote};

/// About how much of the log or of a checkpoint goes in one message.
pub(super) const BATCH_BYTES: usize = 1 << 20;
/// Room for the largest transaction, which grows by a third in base64.
pub(super) const MAX_MESSAGE_BYTES: usize = 2 * super::MAX_TRANSACTION_BYTES;

dfs_types::calls! {
    for Servers;
    "raft-append-entries": Request<AppendEntries> => Encoded<AppendReply>,
    "raft-request-vote": Request<RequestVote> => Encoded<VoteReply>,
    "raft-last-entry": Request<Empty> => Encoded<Accepted>,
    "raft-take-leadership": Request<TransferLeader> => (),
    "raft-checkpoint-chunk": Request<CheckpointChunk> => (),
    "raft-install-checkpoint": Request<InstallCheckpoint> => Encoded<Vote>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "T: Message + Default")]
pub(super) struct Request<T> {
    /// The recipient's id. Another NameNode at its address, such as the same machine with an empty disk, must not
    /// answer for it.
    pub(super) to: u64,
    pub(super) body: Encoded<T>,
}

/// A protocol buffer as a JSON string.
pub(super) struct Encoded<T>(pub(super) T);

#[derive(Clone, PartialEq, Message)]
pub(super) struct AppendEntries {
    #[prost(message, required, tag = "1")]
    pub(super) vote: Vote,
    #[prost(message, optional, tag = "2")]
    pub(super) previous: Option<LogId>,
    #[prost(message, repeated, tag = "3")]
    pub(super) entries: Vec<Entry>,
    #[prost(message, optional, tag = "4")]
    pub(super) committed: Option<LogId>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct AppendReply {
    #[prost(oneof = "AppendReplyKind", tags = "1, 2, 3")]
    pub(super) kind: Option<AppendReplyKind>,
}

#[derive(Clone, PartialEq, Oneof)]
pub(super) enum AppendReplyKind {
    #[prost(message, tag = "1")]
    Accepted(Accepted),
    /// The follower lacks the entry that the request continues.
    #[prost(message, tag = "2")]
    Conflict(LogId),
    #[prost(message, tag = "3")]
    HigherVote(Vote),
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Accepted {
    #[prost(message, optional, tag = "1")]
    pub(super) last: Option<LogId>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct RequestVote {
    #[prost(message, required, tag = "1")]
    pub(super) vote: Vote,
    #[prost(message, optional, tag = "2")]
    pub(super) last: Option<LogId>,
    /// The leader that asked the candidate to take over.
    #[prost(message, optional, tag = "3")]
    pub(super) transfer_from: Option<Vote>,
    #[prost(bool, tag = "4")]
    pub(super) is_pre_vote: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct VoteReply {
    #[prost(message, required, tag = "1")]
    pub(super) vote: Vote,
    #[prost(bool, tag = "2")]
    pub(super) granted: bool,
    #[prost(message, optional, tag = "3")]
    pub(super) last: Option<LogId>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct TransferLeader {
    #[prost(message, required, tag = "1")]
    pub(super) from: Vote,
    #[prost(uint64, tag = "2")]
    pub(super) to: u64,
    #[prost(message, optional, tag = "3")]
    pub(super) last: Option<LogId>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct CheckpointChunk {
    /// Random for each attempt: chunks of two transfers are never mixed.
    #[prost(uint64, tag = "1")]
    pub(super) transfer: u64,
    #[prost(uint64, tag = "2")]
    pub(super) offset: u64,
    #[prost(bytes = "bytes", tag = "3")]
    pub(super) bytes: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct InstallCheckpoint {
    #[prost(uint64, tag = "1")]
    pub(super) transfer: u64,
    #[prost(message, required, tag = "2")]
    pub(super) vote: Vote,
    #[prost(message, required, tag = "3")]
    pub(super) position: Position,
}

impl<T: Message> Serialize for Encoded<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(self.0.encode_to_vec()))
    }
}

impl<'de, T: Message + Default> Deserialize<'de> for Encoded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)?;
        T::decode(bytes.as_slice()).map(Self).map_err(de::Error::custom)
    }
}
