//! Loads format 1's checkpoint.

use std::collections::{BTreeMap, VecDeque};

use dfs_types::blocks::Block;
use dfs_types::xattr::Xattr;
use dfs_types::{BlockId, ClientName, ClusterId, DataNodeId, GenStamp, InodeId, SchedulerEpoch};
use serde::Deserialize;
use url::Url;

use super::Converter;
use super::edits::{Duty, QualifiedName, RequestId};
use super::retry_cache::{Error, Outcome};
use crate::namespace::{
    self, CheckpointRecord, ContentSummary, Counters, File, LeaseHolder, ManualSafeMode, Mutation, Namespace,
    PrincipalId, Quotas,
};

const CHUNK_BYTES: u64 = 512;
const LENGTH_BITS: u32 = 48;

#[derive(Deserialize)]
pub(super) enum Record {
    Metadata(Box<Metadata>),
    Inode(InodeId, Inode),
    Children(InodeId, Vec<InodeId>),
    Block { id: BlockId, stamp: GenStamp, replication_and_length: u64 },
    Xattrs(InodeId, Vec<(QualifiedName, Vec<u8>)>),
}

#[derive(Deserialize)]
pub(super) struct Metadata {
    cluster: Option<ClusterId>,
    next: (InodeId, BlockId, GenStamp),
    _directories: u64,
    principals: Vec<String>,
    _principals_by_name: BTreeMap<String, u32>,
    lease_holders: BTreeMap<InodeId, (ClientName, bool)>,
    open_blocks: BTreeMap<BlockId, OpenBlock>,
    quotas: BTreeMap<InodeId, (Option<u64>, Option<u64>)>,
    duties: BTreeMap<DataNodeId, Duty>,
    /// Present in a manual safe mode.
    is_restored: Option<bool>,
    pending_deletes: Vec<InodeId>,
    scheduler: Option<Url>,
    scheduler_epoch: SchedulerEpoch,
    results: BTreeMap<RequestId, Result<Outcome, Error>>,
    oldest_first: VecDeque<(u64, RequestId)>,
}

#[derive(Deserialize)]
struct OpenBlock {
    file: InodeId,
    pipeline: Vec<DataNodeId>,
    recovery_stamp: Option<GenStamp>,
    truncating: bool,
}

#[derive(Deserialize)]
pub(super) struct Inode {
    parent: InodeId,
    name: String,
    owner: u32,
    group: u32,
    mode: u16,
    modified: u64,
    accessed: u64,
    body: Body,
}

#[derive(Deserialize)]
enum Body {
    File { replication: u16, chunks_per_block: u32, blocks: BlockList },
    Directory { files: u64, directories: u64, length: u64, space: u64 },
}

#[derive(Deserialize)]
enum BlockList {
    Empty,
    One(BlockId),
    Many(Vec<BlockId>),
}

#[derive(Default)]
pub(super) struct Loader {
    namespace: Namespace,
    /// It comes first, but refers to inodes and blocks, so it is loaded last.
    metadata: Option<Box<Metadata>>,
}

impl Loader {
    pub(super) fn load(&mut self, record: Record) -> Result<(), &'static str> {
        let namespace = &mut self.namespace;
        match record {
            Record::Metadata(metadata) => self.metadata = Some(metadata),
            Record::Inode(id, inode) => namespace.load_record(CheckpointRecord::Inode(id, inode.into()))?,
            Record::Children(dir, run) => namespace.load_record(CheckpointRecord::Children(dir, run))?,
            Record::Block { id, stamp, replication_and_length } => {
                let block = Block { id, stamp, length: replication_and_length % (1 << LENGTH_BITS) };
                let replication = (replication_and_length >> LENGTH_BITS) as u16;
                namespace.load_record(CheckpointRecord::Block(block, replication))?;
            }
            Record::Xattrs(id, all) => {
                for (name, value) in all {
                    namespace.apply_without_events(&Mutation::SetXattr(id, Xattr { name: name.into(), value }), 0);
                }
            }
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Converter, &'static str> {
        let mut namespace = self.namespace;
        let mut metadata = self.metadata.ok_or("a part of it is missing")?;
        let oldest_first = std::mem::take(&mut metadata.oldest_first);
        for &(at, request) in &oldest_first {
            if let Some(Ok(outcome)) = metadata.results.remove(&request) {
                namespace.load_record(CheckpointRecord::Reply(request.into(), at, outcome.into()))?;
            }
        }
        for name in std::mem::take(&mut metadata.principals) {
            namespace.load_record(CheckpointRecord::Principal(name))?;
        }
        metadata.into_mutations().iter().for_each(|mutation| namespace.apply_without_events(mutation, 0));
        namespace.check_complete()?;
        let answered = oldest_first.iter().map(|&(_, request)| request).collect();
        Ok(Converter { namespace, checkpointed: None, answered, oldest_first })
    }
}

impl Metadata {
    fn into_mutations(self) -> Vec<Mutation> {
        let (inode, block, stamp) = self.next;
        let safe_mode = |is_restored| if is_restored { ManualSafeMode::Restored } else { ManualSafeMode::Operator };
        let mut mutations = vec![
            Mutation::AdvanceCounters(Counters { inode, block, stamp }),
            Mutation::SetSafeMode(self.is_restored.map(safe_mode)),
            Mutation::SetScheduler { url: self.scheduler, epoch: self.scheduler_epoch },
        ];
        mutations.extend(self.cluster.map(Mutation::SetClusterId));
        mutations.extend(self.pending_deletes.into_iter().map(Mutation::Delete));
        mutations.extend(self.duties.into_iter().map(|(node, duty)| Mutation::SetDuty { node, duty: duty.into() }));
        for (id, (names, space)) in self.quotas {
            mutations.push(Mutation::SetQuotas(id, Quotas { names, space }));
        }
        for (file, (name, temporary)) in self.lease_holders {
            mutations.push(Mutation::Open(file, LeaseHolder { name, temporary }));
        }
        for (id, OpenBlock { file, pipeline, recovery_stamp, truncating }) in self.open_blocks {
            mutations.push(Mutation::ReopenBlock { file, id, pipeline });
            mutations.extend(recovery_stamp.map(|stamp| Mutation::BeginRecovery { id, stamp, truncating }));
        }
        mutations
    }
}

impl From<Inode> for namespace::Inode {
    fn from(Inode { parent, name, owner, group, mode, modified, accessed, body }: Inode) -> Self {
        let body = match body {
            Body::File { replication, chunks_per_block, blocks } => {
                let file = File::new(replication, u64::from(chunks_per_block) * CHUNK_BYTES);
                namespace::Body::File(match blocks {
                    BlockList::Empty => file,
                    BlockList::One(id) => file.with_blocks([id]),
                    BlockList::Many(ids) => file.with_blocks(ids),
                })
            }
            Body::Directory { files, directories, length, space } => {
                namespace::Body::directory(ContentSummary { files, directories, length, space })
            }
        };
        Self {
            parent,
            name: name.as_str().into(),
            owner: PrincipalId(owner),
            group: PrincipalId(group),
            mode,
            modified: modified.into(),
            accessed: accessed.into(),
            body,
        }
    }
}
