//! The replicated state: the tree of files, their blocks, and who is writing them. No I/O, clock or randomness.
//!
//! What always holds:
//! - [`Namespace::apply`] is the only way to change it, and the same edits always give the same state.
//! - An edit that fails changes nothing: each rule checks everything first.
//! - Ids and stamps come from counters that only rise, so a block below the counter that no file has is garbage.
//! - A clone is cheap and frozen, which is what a snapshot is written from.

mod access;
mod accounts;
mod answers;
mod attributes;
mod block_table;
mod browsing;
mod children;
mod edit;
mod image;
mod inode;
mod naming;
mod needs;
mod publishing;
mod reach;
mod reading;
mod reaping;
mod recovery;
mod reshaping;
#[cfg(test)]
mod tests;
mod totals;
mod trash;
mod tree;
mod writing;
mod xattrs;

use std::collections::BTreeMap;
use std::fmt::Display;

use dfs_protocol::cluster::Duty;
use dfs_protocol::{
    BlockId, ClientName, ClusterId, DataNodeId, DfsPath, Error, GenStamp, InodeId, RequestId, SchedulerEpoch,
};
use serde::{Deserialize, Serialize};
use url::Url;

pub(crate) use self::access::{STICKY, User};
use self::accounts::Accounts;
use self::answers::Answers;
pub(crate) use self::block_table::BlockState;
use self::block_table::{OpenBlock, StoredBlock};
pub(crate) use self::browsing::{Page, Selection, SortKey};
pub(crate) use self::edit::{Answer, BlockEvent, Change, Edit, FileBlock, NewFile, Outcome};
pub(crate) use self::image::Part;
use self::inode::Inode;
pub(crate) use self::needs::Need;
pub(crate) use self::recovery::Recovery;
#[cfg(test)]
pub(crate) use self::tests::random_edit;
use self::totals::Quotas;
pub(crate) use self::trash::trash_of;
use self::xattrs::Xattrs;
use crate::id_map::IdMap;

pub(crate) const DIRECTORY_MODE: u16 = 0o755;
pub(crate) const FILE_MODE: u16 = 0o644;
/// The group of the root, and so of all that has not been given another.
pub(crate) const SUPERGROUP: &str = "supergroup";

// The counters start where HDFS's do, since its clients and tools have only ever seen such values.
const ROOT: InodeId = InodeId(16_385);
const FIRST_BLOCK: BlockId = BlockId((1 << 30) + 1);
const FIRST_STAMP: GenStamp = GenStamp(1001);

#[derive(Debug, Clone, Default)]
pub(crate) struct Namespace {
    ledger: Ledger,
    inodes: IdMap<Inode>,
    blocks: IdMap<StoredBlock>,
    xattrs: IdMap<Xattrs>,
    /// Gathered while an edit is applied, and empty between edits.
    events: Vec<BlockEvent>,
}

/// Everything that does not grow with the number of files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Ledger {
    cluster: Option<ClusterId>,
    next_inode: InodeId,
    next_block: BlockId,
    next_stamp: GenStamp,
    directories: u64,
    accounts: Accounts,
    writers: BTreeMap<InodeId, Writer>,
    open_blocks: BTreeMap<BlockId, OpenBlock>,
    quotas: BTreeMap<InodeId, Quotas>,
    duties: BTreeMap<DataNodeId, Duty>,
    hold: Option<Hold>,
    /// Inodes that have left the tree and wait to be freed, with all below them.
    doomed: Vec<InodeId>,
    scheduler: Option<Url>,
    scheduler_epoch: SchedulerEpoch,
    answers: Answers,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Writer {
    name: ClientName,
    /// The file is a draft, worthless unless this writer completes it.
    temporary: bool,
}

/// A safe mode that only the operator ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Hold {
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

impl Default for Ledger {
    fn default() -> Self {
        Self {
            cluster: None,
            next_inode: ROOT,
            next_block: FIRST_BLOCK,
            next_stamp: FIRST_STAMP,
            directories: 0,
            accounts: Accounts::default(),
            writers: BTreeMap::new(),
            open_blocks: BTreeMap::new(),
            quotas: BTreeMap::new(),
            duties: BTreeMap::new(),
            hold: None,
            doomed: Vec::new(),
            scheduler: None,
            scheduler_epoch: SchedulerEpoch(0),
            answers: Answers::default(),
        }
    }
}

impl Namespace {
    /// Checks an edit and carries it out, unless its request was answered before.
    pub(crate) fn apply(&mut self, Edit { request, user, at, change }: Edit) -> (Answer, Vec<BlockEvent>) {
        if let Some(answer) = self.answer_to(request) {
            return (answer, Vec::new());
        }
        let answer = self.carry_out(change, Author { user: &user, at });
        self.reap();
        if !matches!(answer, Err(Error::TryAgain { .. })) {
            self.ledger.answers.remember(request, at, answer.clone());
        }
        (answer, std::mem::take(&mut self.events))
    }

    pub(crate) fn answer_to(&self, request: RequestId) -> Option<Answer> {
        self.ledger.answers.get(request)
    }

    fn carry_out(&mut self, change: Change, author: Author) -> Answer {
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
                return self.truncate(&path, length, writer, cut, author).map(Outcome::Closure);
            }
            Change::RecoverLease { path, holder } => {
                return self.recover_lease(&path, holder, author).map(Outcome::Closure);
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
            Change::SetSafeMode { on } => self.ledger.hold = on.then(|| self.hold().unwrap_or(Hold::Operator)),
            // Every edit ends by reaping a batch.
            Change::Reap => {}
        }
        Ok(Outcome::Done)
    }

    fn register_scheduler(&mut self, url: Url) -> SchedulerEpoch {
        self.ledger.scheduler = Some(url);
        self.ledger.scheduler_epoch.0 += 1;
        self.ledger.scheduler_epoch
    }

    fn set_duty(&mut self, node: DataNodeId, duty: Duty) {
        match duty {
            Duty::InService => self.ledger.duties.remove(&node),
            _ => self.ledger.duties.insert(node, duty),
        };
        self.events.push(BlockEvent::DutyChanged(node));
    }
}

fn invalid(path: &DfsPath, reason: impl Display) -> Error {
    Error::InvalidArgument { reason: format!("{path}: {reason}") }
}
