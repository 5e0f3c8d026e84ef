//! The replicated state: the tree of files, their blocks, and who is writing them. No I/O, clock or randomness.
//!
//! Invariants:
//! - [`Namespace::apply`] is the only way to change it, and the same edits always give the same state.
//! - An edit that fails changes nothing: each rule checks everything first.
//! - Ids and stamps come from counters that only rise, so a block below the counter that no file has is garbage.
//! - A clone is cheap and unaffected by later edits. Checkpoints are written from one.

mod append_truncate_concat;
mod attributes;
mod block_table;
mod browsing;
mod checkpoint;
mod children;
mod content_summary;
mod directory_ops;
mod edit;
mod inode;
mod job_commit;
mod path_limits;
mod pending_deletes;
mod permissions;
mod principals;
mod quotas;
mod reading;
mod recovery;
mod required_access;
mod retry_cache;
#[cfg(test)]
mod tests;
mod trash;
mod tree;
mod writing;
mod xattrs;

use std::collections::BTreeMap;
use std::fmt::Display;

use dfs_types::cluster::Duty;
use dfs_types::{
    BlockId, ClientName, ClusterId, DataNodeId, DfsPath, Error, GenStamp, InodeId, RequestId, SchedulerEpoch,
};
use serde::{Deserialize, Serialize};
use url::Url;

pub(crate) use self::block_table::BlockState;
use self::block_table::{OpenBlock, StoredBlock};
pub(crate) use self::browsing::{Page, Selection, SortKey};
pub(crate) use self::checkpoint::CheckpointRecord;
use self::content_summary::Quotas;
pub(crate) use self::edit::{BlockEvent, Change, Edit, EditResult, FileBlock, NewFile, Outcome};
use self::inode::Inode;
pub(crate) use self::permissions::{STICKY, User};
use self::principals::PrincipalTable;
pub(crate) use self::recovery::Recovery;
pub(crate) use self::required_access::RequiredAccess;
use self::retry_cache::RetryCache;
#[cfg(test)]
pub(crate) use self::tests::{dump, random_edit};
pub(crate) use self::trash::trash_of;
use self::xattrs::Xattrs;
use crate::id_map::IdMap;

pub(crate) const DIRECTORY_MODE: u16 = 0o755;
pub(crate) const FILE_MODE: u16 = 0o644;
/// The group of the root, which new inodes inherit unless it is changed.
pub(crate) const SUPERGROUP: &str = "supergroup";

// The counters start where HDFS's do, since its clients and tools have only ever seen such values.
const ROOT: InodeId = InodeId(16_385);
const FIRST_BLOCK: BlockId = BlockId((1 << 30) + 1);
const FIRST_STAMP: GenStamp = GenStamp(1001);

#[derive(Debug, Clone, Default)]
pub(crate) struct Namespace {
    metadata: Metadata,
    inodes: IdMap<Inode>,
    blocks: IdMap<StoredBlock>,
    xattrs: IdMap<Xattrs>,
    /// Collected while an edit is applied, and empty between edits.
    events: Vec<BlockEvent>,
}

/// Everything that does not grow with the number of files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Metadata {
    cluster: Option<ClusterId>,
    next_inode: InodeId,
    next_block: BlockId,
    next_stamp: GenStamp,
    directories: u64,
    principals: PrincipalTable,
    lease_holders: BTreeMap<InodeId, LeaseHolder>,
    open_blocks: BTreeMap<BlockId, OpenBlock>,
    quotas: BTreeMap<InodeId, Quotas>,
    duties: BTreeMap<DataNodeId, Duty>,
    manual_safe_mode: Option<ManualSafeMode>,
    /// The roots of deleted subtrees that are waiting to be freed.
    pending_deletes: Vec<InodeId>,
    scheduler: Option<Url>,
    scheduler_epoch: SchedulerEpoch,
    retry_cache: RetryCache,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct LeaseHolder {
    name: ClientName,
    /// The file is deleted if the lease expires before this writer completes it.
    temporary: bool,
}

/// A safe mode that only the operator ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ManualSafeMode {
    Operator,
    /// The namespace came from a backup, so DataNodes may hold newer blocks that somebody still wants.
    Restored,
}

/// Who makes an edit, and when.
#[derive(Debug, Clone, Copy)]
struct Author<'a> {
    user: &'a User,
    at: u64,
}

impl Default for Metadata {
    fn default() -> Self {
        Self {
            cluster: None,
            next_inode: ROOT,
            next_block: FIRST_BLOCK,
            next_stamp: FIRST_STAMP,
            directories: 0,
            principals: PrincipalTable::default(),
            lease_holders: BTreeMap::new(),
            open_blocks: BTreeMap::new(),
            quotas: BTreeMap::new(),
            duties: BTreeMap::new(),
            manual_safe_mode: None,
            pending_deletes: Vec::new(),
            scheduler: None,
            scheduler_epoch: SchedulerEpoch(0),
            retry_cache: RetryCache::default(),
        }
    }
}

impl Namespace {
    /// Validates and applies an edit, unless its request is in the retry cache.
    pub(crate) fn apply(&mut self, Edit { request, user, at, change }: Edit) -> (EditResult, Vec<BlockEvent>) {
        debug_assert!(self.events.is_empty(), "the previous edit took its events");
        if let Some(result) = self.cached_result(request) {
            return (result, Vec::new());
        }
        let result = self.execute(change, Author { user: &user, at });
        self.free_pending_deletes();
        if !matches!(result, Err(Error::TryAgain { .. })) {
            self.metadata.retry_cache.insert(request, at, result.clone());
        }
        (result, std::mem::take(&mut self.events))
    }

    pub(crate) fn cached_result(&self, request: RequestId) -> Option<EditResult> {
        self.metadata.retry_cache.get(request)
    }

    fn execute(&mut self, change: Change, author: Author) -> EditResult {
        let user = author.user;
        match change {
            Change::Create(file) => return self.create(file, Some(DIRECTORY_MODE), author).map(Outcome::File),
            Change::CreateInheriting(file) => return self.create(file, None, author).map(Outcome::File),
            Change::AddBlock { file, previous, pipeline } => {
                return self.add_block(&file, previous, pipeline).map(Outcome::Block);
            }
            Change::NewStamp(call) => return self.new_stamp(call).map(Outcome::Block),
            Change::Complete { file, last, rename } => {
                return self.complete(&file, last, rename, author).map(Outcome::File);
            }
            Change::Append { path, writer, last } => return self.append(path, writer, last, author),
            Change::Truncate { path, length, writer, cut } => {
                return self.truncate(&path, length, writer, cut, author).map(Outcome::CloseStatus);
            }
            Change::RecoverLease { path, holder } => {
                return self.recover_lease(&path, holder, author).map(Outcome::CloseStatus);
            }
            Change::Trash { path, recursive } => return self.trash(&path, recursive, author).map(Outcome::Trashed),
            Change::RegisterScheduler { url } => return Ok(Outcome::Epoch(self.register_scheduler(url))),
            Change::Format { cluster } => self.format(cluster, author),
            Change::Mkdir { path, parents, mode } => self.mkdir(&path, parents, mode, author)?,
            Change::Rename { from, to, into_directory } => self.rename(&from, to, into_directory, author)?,
            Change::Delete { path, recursive } => self.delete(&path, recursive, author)?,
            Change::Publish { call, trash } => self.publish(call, trash, author)?,
            Change::PublishPartitions { call, trash } => self.publish_partitions(call, trash, author)?,
            Change::AbandonBlock { file, block } => self.abandon_block(&file, block)?,
            Change::UpdatePipeline(call) => self.update_pipeline(call)?,
            Change::Fsync(call) => self.fsync(call)?,
            Change::Concat(call) => self.concat(call, author)?,
            Change::ExpireLease { file, writer } => self.expire_lease(file, &writer, author),
            Change::RetryRecovery { block } => self.retry_recovery(block),
            Change::CommitRecovery { block } => self.commit_recovery(block, author)?,
            Change::SetReplication(call) => self.set_replication(call, user)?,
            Change::SetTimes(call) => self.set_times(call, user)?,
            Change::SetOwner(call) => self.set_owner(call, user)?,
            Change::SetMode(call) => self.set_mode(call, user)?,
            Change::SetQuota(call) => self.set_quota(call, user)?,
            Change::SetXattr(call) => self.set_xattr(call, user)?,
            Change::RemoveXattr(call) => self.remove_xattr(call, user)?,
            Change::Expunge { keep } => self.expunge(keep, author)?,
            Change::SweepTrash { trash, keep } => self.sweep_trash(trash, keep, author),
            Change::SetDuty { node, duty } => self.set_duty(node, duty),
            Change::SetSafeMode { on } => self.set_safe_mode(on),
            // Every edit ends by freeing a batch.
            Change::FreeDeleted => {}
        }
        Ok(Outcome::Done)
    }

    fn register_scheduler(&mut self, url: Url) -> SchedulerEpoch {
        self.metadata.scheduler = Some(url);
        self.metadata.scheduler_epoch.0 += 1;
        self.metadata.scheduler_epoch
    }

    fn set_safe_mode(&mut self, on: bool) {
        if on {
            // Keeps `Restored` if it is set.
            self.metadata.manual_safe_mode.get_or_insert(ManualSafeMode::Operator);
        } else {
            self.metadata.manual_safe_mode = None;
        }
    }

    fn set_duty(&mut self, node: DataNodeId, duty: Duty) {
        match duty {
            Duty::InService => self.metadata.duties.remove(&node),
            _ => self.metadata.duties.insert(node, duty),
        };
        self.events.push(BlockEvent::DutyChanged(node));
    }
}

fn invalid(path: &DfsPath, reason: impl Display) -> Error {
    Error::InvalidArgument { reason: format!("{path}: {reason}") }
}
