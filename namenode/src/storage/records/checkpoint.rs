//! The records of a checkpoint or a backup.

use std::io;

use dfs_types::{BlockId, InodeId, RequestId};
use prost::{Message, Oneof};

use super::mutation::MutationRecord;
use super::reply::Reply;
use super::{Block, Id128, known, narrow};
use crate::namespace::{self, Body, ContentSummary, PrincipalId, Subtree};

#[derive(Clone, PartialEq, Message)]
pub(in crate::storage) struct CheckpointRecord {
    #[prost(oneof = "Kind", tags = "1, 2, 3, 4, 5, 6, 7")]
    kind: Option<Kind>,
}

#[derive(Clone, PartialEq, Oneof)]
enum Kind {
    #[prost(string, tag = "1")]
    Principal(String),
    #[prost(message, tag = "2")]
    Inode(Inode),
    #[prost(message, tag = "3")]
    Children(Children),
    #[prost(message, tag = "4")]
    Block(StoredBlock),
    #[prost(message, tag = "5")]
    Reply(CachedReply),
    #[prost(message, tag = "6")]
    Mutation(MutationRecord),
    #[prost(message, tag = "7")]
    Evicted(EvictedCall),
}

#[derive(Clone, PartialEq, Message)]
struct Inode {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    parent: u64,
    #[prost(string, tag = "3")]
    name: String,
    /// This and the group are positions among the principals.
    #[prost(uint32, tag = "4")]
    owner: u32,
    #[prost(uint32, tag = "5")]
    group: u32,
    #[prost(uint32, tag = "6")]
    mode: u32,
    #[prost(uint64, tag = "7")]
    modified: u64,
    #[prost(uint64, tag = "8")]
    accessed: u64,
    #[prost(oneof = "InodeBody", tags = "9, 10")]
    body: Option<InodeBody>,
}

#[derive(Clone, PartialEq, Oneof)]
enum InodeBody {
    #[prost(message, tag = "9")]
    File(File),
    #[prost(message, tag = "10")]
    Directory(Totals),
}

#[derive(Clone, PartialEq, Message)]
struct File {
    #[prost(uint32, tag = "1")]
    replication: u32,
    #[prost(uint64, tag = "2")]
    block_size: u64,
    #[prost(uint64, repeated, tag = "3")]
    blocks: Vec<u64>,
}

#[derive(Clone, PartialEq, Message)]
struct Totals {
    #[prost(uint64, tag = "1")]
    files: u64,
    #[prost(uint64, tag = "2")]
    directories: u64,
    #[prost(uint64, tag = "3")]
    length: u64,
    #[prost(uint64, tag = "4")]
    space: u64,
    #[prost(uint64, tag = "5")]
    changes: u64,
    #[prost(uint64, optional, tag = "6")]
    last_changed: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
struct Children {
    #[prost(uint64, tag = "1")]
    dir: u64,
    #[prost(uint64, repeated, tag = "2")]
    ids: Vec<u64>,
}

#[derive(Clone, PartialEq, Message)]
struct StoredBlock {
    #[prost(message, required, tag = "1")]
    block: Block,
    #[prost(uint32, tag = "2")]
    replication: u32,
}

#[derive(Clone, PartialEq, Message)]
struct CachedReply {
    #[prost(uint64, tag = "1")]
    at: u64,
    #[prost(message, required, tag = "2")]
    reply: Reply,
}

#[derive(Clone, PartialEq, Message)]
struct EvictedCall {
    #[prost(message, required, tag = "1")]
    client: Id128,
    #[prost(uint64, tag = "2")]
    call: u64,
    #[prost(uint64, tag = "3")]
    at: u64,
}

impl From<namespace::CheckpointRecord> for CheckpointRecord {
    fn from(record: namespace::CheckpointRecord) -> Self {
        use namespace::CheckpointRecord as Record;
        let kind = match record {
            Record::Principal(name) => Kind::Principal(name),
            Record::Inode(id, inode) => Kind::Inode(Inode::new(id, &inode)),
            Record::Children(InodeId(dir), ids) => {
                Kind::Children(Children { dir, ids: ids.into_iter().map(|id| id.0).collect() })
            }
            Record::Block(block, replication) => {
                Kind::Block(StoredBlock { block: block.into(), replication: replication.into() })
            }
            Record::Reply(request, at, outcome) => Kind::Reply(CachedReply { at, reply: Reply::new(request, outcome) }),
            Record::Evicted(RequestId { client, call }, at) => {
                Kind::Evicted(EvictedCall { client: client.into(), call, at })
            }
            Record::Mutation(mutation) => Kind::Mutation(mutation.into()),
        };
        Self { kind: Some(kind) }
    }
}

impl TryFrom<CheckpointRecord> for namespace::CheckpointRecord {
    type Error = io::Error;

    fn try_from(record: CheckpointRecord) -> io::Result<Self> {
        Ok(match known(record.kind)? {
            Kind::Principal(name) => Self::Principal(name),
            Kind::Inode(inode) => Self::Inode(InodeId(inode.id), inode.try_into()?),
            Kind::Children(Children { dir, ids }) => {
                Self::Children(InodeId(dir), ids.into_iter().map(InodeId).collect())
            }
            Kind::Block(StoredBlock { block, replication }) => Self::Block(block.into(), narrow(replication)?),
            Kind::Reply(CachedReply { at, reply }) => {
                let (request, outcome) = reply.into_parts()?;
                Self::Reply(request, at, outcome)
            }
            Kind::Evicted(EvictedCall { client, call, at }) => {
                Self::Evicted(RequestId { client: client.into(), call }, at)
            }
            Kind::Mutation(mutation) => Self::Mutation(mutation.try_into()?),
        })
    }
}

impl Inode {
    fn new(id: InodeId, inode: &namespace::Inode) -> Self {
        let body = match &inode.body {
            Body::File(file) => InodeBody::File(File {
                replication: file.replication.into(),
                block_size: file.block_size(),
                blocks: inode.block_ids().iter().map(|id| id.0).collect(),
            }),
            Body::Directory(directory) => {
                let Subtree { summary, changes, last_changed } = *directory.subtree;
                let ContentSummary { files, directories, length, space } = summary;
                let last_changed = last_changed.map(|id| id.0);
                InodeBody::Directory(Totals { files, directories, length, space, changes, last_changed })
            }
        };
        Self {
            id: id.0,
            parent: inode.parent.0,
            name: inode.name.as_str().to_owned(),
            owner: inode.owner.0,
            group: inode.group.0,
            mode: inode.mode.into(),
            modified: inode.modified.into(),
            accessed: inode.accessed.into(),
            body: Some(body),
        }
    }
}

impl TryFrom<Inode> for namespace::Inode {
    type Error = io::Error;

    fn try_from(inode: Inode) -> io::Result<Self> {
        let body = match known(inode.body)? {
            InodeBody::File(File { replication, block_size, blocks }) => {
                let file = namespace::File::new(narrow(replication)?, block_size);
                Body::File(file.with_blocks(blocks.into_iter().map(BlockId)))
            }
            InodeBody::Directory(Totals { files, directories, length, space, changes, last_changed }) => {
                let summary = ContentSummary { files, directories, length, space };
                Body::directory(Subtree { summary, changes, last_changed: last_changed.map(InodeId) })
            }
        };
        Ok(Self {
            parent: InodeId(inode.parent),
            name: inode.name.as_str().into(),
            owner: PrincipalId(inode.owner),
            group: PrincipalId(inode.group),
            mode: narrow(inode.mode)?,
            modified: inode.modified.into(),
            accessed: inode.accessed.into(),
            body,
        })
    }
}
