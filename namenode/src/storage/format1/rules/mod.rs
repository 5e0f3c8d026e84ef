//! Format 1's rules, reduced to whether an edit was accepted and what it changed. They share no code with today's
//! rules, which are free to change.

mod attributes;
mod checks;
mod names;
mod reopening;
mod trash;
mod writing;

use dfs_types::SchedulerEpoch;

use super::edits::{Change, User};
use crate::namespace::{ManualSafeMode, Mutation, Namespace, Outcome, ROOT};

const DIRECTORY_MODE: u16 = 0o755;
const FREE_BATCH: usize = 2048;

#[derive(Debug, PartialEq)]
pub(super) enum Refusal {
    Final,
    /// The one refusal that the retry cache did not keep.
    TryAgain,
}

/// One edit under way. A rule refuses by returning `None`, possibly half-way, since it works on an overlay.
pub(super) struct Replay<'a> {
    namespace: Namespace,
    user: &'a User,
    now: u64,
    mutations: Vec<Mutation>,
    should_try_again: bool,
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

impl<'a> Replay<'a> {
    pub(super) fn new(namespace: &Namespace, user: &'a User, now: u64) -> Self {
        Self { namespace: namespace.overlay(), user, now, mutations: Vec::new(), should_try_again: false }
    }

    pub(super) fn execute(&mut self, change: Change) -> Result<Outcome, Refusal> {
        let outcome = self.dispatch(change);
        outcome.ok_or(if self.should_try_again { Refusal::TryAgain } else { Refusal::Final })
    }

    /// Frees a batch of what was deleted, as every edit did, and returns all the mutations.
    pub(super) fn finish(mut self) -> Vec<Mutation> {
        for _ in 0..FREE_BATCH {
            let Some(id) = self.namespace.pending_deletes().last() else { break };
            let inode = self.namespace.tree().inode(id);
            let mutation = match inode.children().and_then(|children| children.runs().next_back()) {
                Some(run) => Mutation::DeleteChildren { dir: id, count: run.len() },
                None if inode.block_ids().is_empty() => Mutation::FreeInode(id),
                None => Mutation::RemoveBlocks { file: id, count: 1 },
            };
            self.emit(mutation);
        }
        self.mutations
    }

    fn emit(&mut self, mutation: Mutation) {
        self.namespace.apply_without_events(&mutation, self.now);
        self.mutations.push(mutation);
    }

    /// As [`require`], for a refusal that told the caller to try again.
    fn require_or_retry(&mut self, condition: bool) -> Option<()> {
        self.should_try_again = !condition;
        require(condition)
    }

    fn dispatch(&mut self, change: Change) -> Option<Outcome> {
        let settings = self.namespace.settings();
        match change {
            Change::Create(file) => return self.create(file, false),
            Change::CreateInheriting(file) => return self.create(file, true),
            Change::AddBlock { file, previous, pipeline } => {
                return self.add_block(&file, previous.map(Into::into), pipeline);
            }
            Change::NewStamp(file, block) => return self.new_stamp(&file, block.into()),
            Change::Complete { file, last, rename } => return self.complete(&file, last.map(Into::into), rename),
            Change::Append { path, writer, last } => {
                return self.append(path, writer, last.map(|(block, nodes)| (block.into(), nodes)));
            }
            Change::Truncate { path, length, writer, cut } => {
                let cut = cut.map(|(block, nodes)| (block.into(), nodes));
                return self.truncate(&path, length, writer, cut).map(Outcome::CloseStatus);
            }
            Change::RecoverLease { path, holder } => {
                return self.recover_lease(&path, holder).map(Outcome::CloseStatus);
            }
            Change::Trash { path, recursive } => return self.trash(&path, recursive).map(Outcome::Trashed),
            Change::RegisterScheduler(url) => {
                let epoch = SchedulerEpoch(settings.scheduler_epoch().0 + 1);
                self.emit(Mutation::SetScheduler { url: Some(url), epoch });
                return Some(Outcome::Epoch(epoch));
            }
            Change::Format(_) if settings.cluster().is_some() => {}
            Change::Format(cluster) => {
                self.emit(Mutation::SetClusterId(cluster));
                let (owner, group) = (self.user.name.clone(), "supergroup".to_owned());
                self.emit(Mutation::AddInode { id: ROOT, owner, group, mode: DIRECTORY_MODE, layout: None });
            }
            Change::SetSafeMode(on) => {
                let entered = settings.manual_safe_mode().unwrap_or(ManualSafeMode::Operator);
                self.emit(Mutation::SetSafeMode(on.then_some(entered)));
            }
            Change::SetDuty(node, duty) => self.emit(Mutation::SetDuty { node, duty: duty.into() }),
            Change::Mkdir { path, parents, mode } => self.mkdir(&path, parents, mode)?,
            Change::Rename { from, to, into_directory } => self.rename(&from, to, into_directory)?,
            Change::Delete { path, recursive } => self.delete(&path, recursive)?,
            Change::Publish { staging, target, replaces, epoch, trash } => {
                self.publish(self.staging(&staging, &target, epoch)?, &target, replaces, trash)?;
            }
            Change::PublishPartitions { staging, target, depth, epoch, trash } => {
                self.publish_partitions(self.staging(&staging, &target, epoch)?, &target, depth, trash)?;
                self.delete(&staging, true)?;
            }
            Change::AbandonBlock(file, block) => self.abandon_block(&file, block.into())?,
            Change::UpdatePipeline { file, new, nodes, .. } => self.update_pipeline(&file, new.into(), nodes)?,
            Change::Fsync(file, last) => self.fsync(&file, last.map(Into::into))?,
            Change::Concat { target, sources } => self.concat(&target, &sources)?,
            Change::ExpireLease(file, writer) => self.expire_lease(file, &writer),
            Change::RetryRecovery(block) => self.retry_recovery(block),
            Change::CommitRecovery(block) => self.commit_recovery(block.into())?,
            Change::SetReplication(path, replication) => self.set_replication(&path, replication)?,
            Change::SetTimes { path, modified, accessed } => self.set_times(&path, modified, accessed)?,
            Change::SetOwner { path, owner, group } => self.set_owner(&path, owner, group)?,
            Change::SetMode(path, mode) => self.set_mode(&path, mode)?,
            Change::SetQuota { path, names, space } => self.set_quota(&path, names, space)?,
            Change::SetXattr { path, name, value, flag } => self.set_xattr(&path, name.into(), value, flag)?,
            Change::RemoveXattr(path, name) => self.remove_xattr(&path, name.into())?,
            Change::Expunge { keep } => self.expunge(keep)?,
            Change::SweepTrash { trash, keep } => self.sweep_trash(trash, keep),
            Change::FreeDeleted => {}
        }
        Some(Outcome::Done)
    }
}
