//! One file or directory, laid out so that the usual file (a short name, one block) needs no allocation of its own.
//!
//! Checkpoints store these types. What only some inodes have, such as a writer, lives in a table beside them.

use std::sync::Arc;

use dfs_types::blocks::CHUNK_BYTES;
use dfs_types::{BlockId, InodeId};
use serde::{Deserialize, Serialize};

use super::children::Children;
use super::content_summary::ContentSummary;
use super::principals::PrincipalId;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Inode {
    pub(super) parent: InodeId,
    pub(super) name: Name,
    pub(super) owner: PrincipalId,
    pub(super) group: PrincipalId,
    pub(super) mode: u16,
    pub(super) modified: Time,
    pub(super) accessed: Time,
    pub(super) body: Body,
}

// Memory per file is what limits the size of a cluster.
const _: () = assert!(size_of::<Inode>() <= 80);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Body {
    File(File),
    Directory(Directory),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Directory {
    /// A checkpoint stores these separately, since there can be millions.
    #[serde(skip)]
    pub(super) children: Children,
    pub(super) content_summary: Box<ContentSummary>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct File {
    pub(super) replication: u16,
    chunks_per_block: u32,
    pub(super) blocks: BlockList,
}

impl Inode {
    pub(super) fn file(&self) -> Option<&File> {
        match &self.body {
            Body::File(file) => Some(file),
            Body::Directory(_) => None,
        }
    }

    pub(super) fn children(&self) -> Option<&Children> {
        match &self.body {
            Body::File(_) => None,
            Body::Directory(directory) => Some(&directory.children),
        }
    }

    /// A directory has none.
    pub(super) fn block_ids(&self) -> &[BlockId] {
        self.file().map(|file| file.blocks.as_slice()).unwrap_or_default()
    }
}

impl Body {
    pub(super) fn directory() -> Self {
        Self::Directory(Directory {
            children: Children::default(),
            content_summary: Box::new(ContentSummary::directories(1)),
        })
    }
}

impl File {
    pub(super) fn new(replication: u16, block_size: u64) -> Self {
        let chunks_per_block = (block_size / CHUNK_BYTES as u64).try_into().expect("block sizes are checked first");
        Self { replication, chunks_per_block, blocks: BlockList::Empty }
    }

    pub(super) fn block_size(&self) -> u64 {
        u64::from(self.chunks_per_block) * CHUNK_BYTES as u64
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum BlockList {
    Empty,
    One(BlockId),
    Many(Arc<Vec<BlockId>>),
}

impl BlockList {
    pub(super) fn as_slice(&self) -> &[BlockId] {
        match self {
            Self::Empty => &[],
            Self::One(id) => std::slice::from_ref(id),
            Self::Many(ids) => ids,
        }
    }

    pub(super) fn push(&mut self, id: BlockId) {
        match self {
            Self::Empty => *self = Self::One(id),
            Self::One(first) => *self = Self::Many(Arc::new(vec![*first, id])),
            Self::Many(ids) => Arc::make_mut(ids).push(id),
        }
    }

    pub(super) fn pop(&mut self) -> Option<BlockId> {
        match self {
            Self::Many(ids) => Arc::make_mut(ids).pop(),
            _ => std::mem::replace(self, Self::Empty).as_slice().last().copied(),
        }
    }
}

/// Milliseconds since the epoch, in six bytes, which last beyond the year 10000.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(from = "u64", into = "u64")]
pub(super) struct Time([u8; 6]);

impl From<u64> for Time {
    fn from(millis: u64) -> Self {
        let [low @ .., _, _] = millis.min((1 << 48) - 1).to_le_bytes();
        Self(low)
    }
}

impl From<Time> for u64 {
    fn from(Time([a, b, c, d, e, f]): Time) -> Self {
        Self::from_le_bytes([a, b, c, d, e, f, 0, 0])
    }
}

/// As many bytes as fit in the space that a boxed name and its tag take anyway.
const INLINE_NAME_BYTES: usize = 22;

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "&str")]
pub(super) enum Name {
    Inline { length: u8, bytes: [u8; INLINE_NAME_BYTES] },
    Boxed(Box<str>),
}

impl Name {
    pub(super) fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).expect("made from a str")
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Inline { length, bytes } => &bytes[..usize::from(*length)],
            Self::Boxed(name) => name.as_bytes(),
        }
    }
}

impl From<&str> for Name {
    fn from(name: &str) -> Self {
        if name.len() > INLINE_NAME_BYTES {
            return Self::Boxed(name.into());
        }
        let mut bytes = [0; INLINE_NAME_BYTES];
        bytes[..name.len()].copy_from_slice(name.as_bytes());
        Self::Inline { length: name.len() as u8, bytes }
    }
}

impl Serialize for Name {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
