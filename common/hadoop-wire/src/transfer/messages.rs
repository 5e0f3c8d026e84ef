//! The protobuf messages of Hadoop's `datatransfer.proto`, with the fields that `dfs` uses.
//!
//! Only tags and types reach the wire. Every field carries a label, because prost drops an unlabelled zero, and
//! Java refuses a message that lacks a required field.

use dfs_types::blocks::{Block, CHUNK_BYTES, DataNodeInfo, LocatedBlock};
use dfs_types::security::BlockToken;
use dfs_types::{BlockId, GenStamp};
use prost::{Enumeration, Message};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub enum Status {
    Success = 0,
    Error = 1,
    ErrorChecksum = 2,
    ErrorInvalid = 3,
    ErrorExists = 4,
    /// The block token was refused. A new one may do.
    ErrorAccessToken = 5,
    /// Sent by a reader that has received and verified everything.
    ChecksumOk = 6,
    ErrorUnsupported = 7,
}

/// Why a pipeline is being set up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub enum Stage {
    Append = 0,
    AppendRecovery = 1,
    StreamingRecovery = 3,
    CloseRecovery = 5,
    Create = 6,
    TransferBeingWritten = 7,
    TransferFinalized = 8,
}

#[derive(Clone, PartialEq, Message)]
pub struct ExtendedBlock {
    #[prost(string, required, tag = "1")]
    pub pool: String,
    #[prost(uint64, required, tag = "2")]
    pub id: u64,
    #[prost(uint64, required, tag = "3")]
    pub stamp: u64,
    /// In a write, a hint of how long the block may grow.
    #[prost(uint64, optional, tag = "4")]
    pub length: Option<u64>,
}

impl ExtendedBlock {
    pub fn new(pool: &str, block: Block) -> Self {
        Self { pool: pool.to_owned(), id: block.id.0, stamp: block.stamp.0, length: Some(block.length) }
    }

    pub fn block(&self) -> Block {
        Block { id: BlockId(self.id), stamp: GenStamp(self.stamp), length: self.length() }
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct Token {
    #[prost(bytes = "vec", required, tag = "1")]
    pub identifier: Vec<u8>,
    #[prost(bytes = "vec", required, tag = "2")]
    pub password: Vec<u8>,
    #[prost(string, required, tag = "3")]
    pub kind: String,
    #[prost(string, required, tag = "4")]
    pub service: String,
}

/// Java's client picks the token for a DataNode's RPC by this.
const BLOCK_TOKEN_KIND: &str = "HDFS_BLOCK_TOKEN";

impl From<&BlockToken> for Token {
    fn from(token: &BlockToken) -> Self {
        let (identifier, password) = token.parts();
        let kind = if token.is_empty() { "" } else { BLOCK_TOKEN_KIND };
        Self { identifier: identifier.into(), password: password.into(), kind: kind.into(), service: String::new() }
    }
}

impl From<&Token> for BlockToken {
    fn from(token: &Token) -> Self {
        Self::from_parts(&token.identifier, &token.password)
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct BaseHeader {
    #[prost(message, required, tag = "1")]
    pub block: ExtendedBlock,
    #[prost(message, optional, tag = "2")]
    pub token: Option<Token>,
}

#[derive(Clone, PartialEq, Message)]
pub struct OperationHeader {
    #[prost(message, required, tag = "1")]
    pub base: BaseHeader,
    #[prost(string, required, tag = "2")]
    pub client: String,
}

impl OperationHeader {
    pub fn new(located: &LocatedBlock, client: &str) -> Self {
        Self::for_block(&located.pool, located.block, &located.token, client)
    }

    pub fn for_block(pool: &str, block: Block, token: &BlockToken, client: &str) -> Self {
        let block = ExtendedBlock::new(pool, block);
        let token = Some(token.into());
        Self { base: BaseHeader { block, token }, client: client.to_owned() }
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeAddress {
    #[prost(string, required, tag = "1")]
    pub ip: String,
    #[prost(string, required, tag = "2")]
    pub host: String,
    #[prost(string, required, tag = "3")]
    pub uuid: String,
    #[prost(uint32, required, tag = "4")]
    pub data_port: u32,
    #[prost(uint32, required, tag = "5")]
    pub http_port: u32,
    #[prost(uint32, required, tag = "6")]
    pub rpc_port: u32,
}

/// A node of a pipeline.
#[derive(Clone, PartialEq, Message)]
pub struct Target {
    #[prost(message, required, tag = "1")]
    pub address: NodeAddress,
}

impl Target {
    /// How [`Response::first_bad_link`] names this node.
    pub fn link(&self) -> String {
        format!("{}:{}", self.address.ip, self.address.data_port)
    }
}

impl From<&DataNodeInfo> for Target {
    fn from(node: &DataNodeInfo) -> Self {
        let address = NodeAddress {
            ip: node.ip.to_string(),
            host: node.host.clone(),
            uuid: node.id.to_string(),
            data_port: node.data_port.into(),
            http_port: node.http_port.into(),
            // The data port answers Hadoop RPC too.
            rpc_port: node.data_port.into(),
        };
        Self { address }
    }
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Checksum {
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(uint32, required, tag = "2")]
    pub chunk_bytes: u32,
}

impl Checksum {
    pub const NONE: Self = Self { kind: 0, chunk_bytes: CHUNK_BYTES as u32 };
    pub const CRC32C: Self = Self { kind: 2, chunk_bytes: CHUNK_BYTES as u32 };
}

#[derive(Clone, PartialEq, Message)]
pub struct ReadBlock {
    #[prost(message, required, tag = "1")]
    pub header: OperationHeader,
    #[prost(uint64, required, tag = "2")]
    pub offset: u64,
    #[prost(uint64, required, tag = "3")]
    pub length: u64,
    #[prost(bool, optional, tag = "4", default = "true")]
    pub send_checksums: Option<bool>,
    /// Requests the replica's paths for a short-circuit read. This field is our extension, as are
    /// [`Response::short_circuit_files`] and [`ReadStatus::short_circuit_bytes`].
    #[prost(bool, optional, tag = "1000")]
    pub short_circuit: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
pub struct WriteBlock {
    #[prost(message, required, tag = "1")]
    pub header: OperationHeader,
    /// The nodes after the one that receives this.
    #[prost(message, repeated, tag = "2")]
    pub targets: Vec<Target>,
    #[prost(enumeration = "Stage", required, tag = "4")]
    pub stage: i32,
    #[prost(uint32, required, tag = "5")]
    pub pipeline_size: u32,
    #[prost(uint64, required, tag = "6")]
    pub min_bytes_received: u64,
    #[prost(uint64, required, tag = "7")]
    pub max_bytes_received: u64,
    /// Unless zero, the stamp that the replica is to take.
    #[prost(uint64, required, tag = "8")]
    pub latest_stamp: u64,
    #[prost(message, required, tag = "9")]
    pub checksum: Checksum,
    /// The writer's [`PipelineTimeout`](super::PipelineTimeout). This field is ours: Hadoop's clients leave it out.
    #[prost(uint32, optional, tag = "1000")]
    pub timeout_millis: Option<u32>,
}

/// Asks a node to copy its replica, as far as it is acknowledged, to a node that is about to join the pipeline.
#[derive(Clone, PartialEq, Message)]
pub struct TransferBlock {
    #[prost(message, required, tag = "1")]
    pub header: OperationHeader,
    #[prost(message, repeated, tag = "2")]
    pub targets: Vec<Target>,
    /// As in [`WriteBlock`].
    #[prost(uint32, optional, tag = "1000")]
    pub timeout_millis: Option<u32>,
}

/// Asks for a digest of as much of a block as the header states.
#[derive(Clone, PartialEq, Message)]
pub struct ChecksumBlock {
    #[prost(message, required, tag = "1")]
    pub header: BaseHeader,
    #[prost(message, optional, tag = "2")]
    pub options: Option<BlockChecksumOptions>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub enum BlockChecksumType {
    /// The MD5 of the chunks' checksums, laid end to end.
    Md5OfCrcs = 1,
    /// The CRC of all the bytes.
    CompositeCrc = 2,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct BlockChecksumOptions {
    #[prost(enumeration = "BlockChecksumType", optional, tag = "1")]
    pub kind: Option<i32>,
    /// Unless zero, asks for one CRC for each run of this many bytes, as erasure coding needs.
    #[prost(uint64, optional, tag = "2")]
    pub stripe_length: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct BlockChecksum {
    #[prost(uint32, required, tag = "1")]
    pub chunk_bytes: u32,
    /// The number of chunks in the whole replica.
    #[prost(uint64, required, tag = "2")]
    pub chunks: u64,
    #[prost(bytes = "vec", required, tag = "3")]
    pub bytes: Vec<u8>,
    #[prost(int32, optional, tag = "4")]
    pub checksum_kind: Option<i32>,
    #[prost(message, optional, tag = "5")]
    pub options: Option<BlockChecksumOptions>,
}

/// The response to a request. Compare `status` as a number: its getter maps an unknown value to success.
#[derive(Clone, PartialEq, Message)]
pub struct Response {
    #[prost(enumeration = "Status", required, tag = "1")]
    pub status: i32,
    /// The node at which a pipeline could not be set up. Empty blames the node that answers.
    #[prost(string, optional, tag = "2")]
    pub first_bad_link: Option<String>,
    #[prost(message, optional, tag = "3")]
    pub digest: Option<BlockChecksum>,
    #[prost(message, optional, tag = "4")]
    pub read: Option<ReadChecksumInfo>,
    #[prost(string, optional, tag = "5")]
    pub message: Option<String>,
    #[prost(message, optional, tag = "1000")]
    pub short_circuit_files: Option<ShortCircuitFiles>,
    /// The generation stamp of the replica that is read, which may be newer than the one that was asked for.
    #[prost(uint64, optional, tag = "1001")]
    pub stamp: Option<u64>,
}

impl Response {
    pub fn is_success(&self) -> bool {
        self.status == Status::Success as i32
    }

    pub fn is_token_error(&self) -> bool {
        self.status == Status::ErrorAccessToken as i32
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct ReadChecksumInfo {
    #[prost(message, required, tag = "1")]
    pub checksum: Checksum,
    /// The offset that was asked for, rounded down to the start of its chunk.
    #[prost(uint64, required, tag = "2")]
    pub offset: u64,
}

/// The paths of a finalized replica, for a reader on the same machine.
#[derive(Clone, PartialEq, Message)]
pub struct ShortCircuitFiles {
    #[prost(bytes, required, tag = "1")]
    pub data: Vec<u8>,
    #[prost(bytes, required, tag = "2")]
    pub checksums: Vec<u8>,
    /// Where in its file the first chunk's checksum is.
    #[prost(uint64, required, tag = "3")]
    pub checksums_start: u64,
    /// `device` and `inode` let the reader check that it opened the right data file.
    #[prost(uint64, required, tag = "4")]
    pub device: u64,
    #[prost(uint64, required, tag = "5")]
    pub inode: u64,
}

/// What a reader sends after the last packet, if it wants to keep the connection.
#[derive(Clone, PartialEq, Message)]
pub struct ReadStatus {
    #[prost(enumeration = "Status", required, tag = "1")]
    pub status: i32,
    /// How many more bytes it has read from [`ShortCircuitFiles`]. Another status follows one that has this.
    #[prost(uint64, optional, tag = "1000")]
    pub short_circuit_bytes: Option<u64>,
}

/// Acknowledges one packet.
#[derive(Clone, PartialEq, Message)]
pub struct Ack {
    #[prost(sint64, required, tag = "1")]
    pub seqno: i64,
    /// A status for each node, from the sender of the ack onwards.
    #[prost(enumeration = "Status", repeated, packed = "false", tag = "2")]
    pub replies: Vec<i32>,
    /// What went wrong, such as a full disk. This field is ours: Hadoop's clients skip it.
    #[prost(string, optional, tag = "1000")]
    pub message: Option<String>,
}

impl Ack {
    /// The `seqno` of a failure that concerns no packet in particular.
    pub const NO_PACKET: i64 = -2;

    /// The position in `replies` of the first node that failed.
    pub fn first_failure(&self) -> Option<usize> {
        self.replies.iter().position(|&status| status != Status::Success as i32)
    }
}
