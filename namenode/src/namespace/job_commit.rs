//! Job commit: the output replaces the target in one edit, with the permissions of the user who ran the job.

use dfs_types::calls::namespace::{Publish, PublishPartitions};
use dfs_types::files::Version;
use dfs_types::{DfsPath, Error, InodeId, Result, SchedulerEpoch};

use super::content_summary::ContentSummary;
use super::directory_ops::check_rename_paths;
use super::{Author, DIRECTORY_MODE, Namespace, User, invalid};

/// One edit moves all the partitions, and blocks other calls meanwhile.
const MAX_PARTITIONS: usize = 20_000;
const SUCCESS_MARKER: &str = "_SUCCESS";

impl Namespace {
    /// Checks that the user may put a directory at `path`, in place of whatever is there.
    pub(crate) fn check_writable(&self, path: &DfsPath, user: &User) -> Result<()> {
        if path.is_root() {
            return Err(invalid(path, "the root cannot be replaced"));
        }
        self.check_create_permission(&self.resolve_entry(path, true, user)?, true, user)
    }

    pub(super) fn publish(&mut self, call: Publish, trash: bool, author: Author) -> Result<()> {
        let Publish { staging, target, replaces, epoch } = call;
        let id = self.resolve_staging(&staging, &target, epoch, author.user)?;
        let existing = self.resolve_entry(&target, true, author.user)?.existing;
        if existing.map(|id| Version { id, modified: self.inode(id).modified.into() }) != replaces {
            return Err(Error::TargetChanged { path: target });
        }
        self.atomically(|namespace| namespace.replace(id, &staging, &target, trash, author))
    }

    pub(super) fn publish_partitions(&mut self, call: PublishPartitions, trash: bool, author: Author) -> Result<()> {
        let PublishPartitions { staging, target, depth, epoch } = call;
        let id = self.resolve_staging(&staging, &target, epoch, author.user)?;
        let mut moves = vec![(id, target.clone())];
        for _ in 0..depth {
            moves = self.directories_inside(&moves, &target)?;
        }
        let marker = self.search(id, SUCCESS_MARKER).1.filter(|&marker| depth > 0 && !self.is_dir(marker));
        self.atomically(|namespace| {
            namespace.mkdir(&target, true, DIRECTORY_MODE, author)?;
            for (partition, to) in &moves {
                namespace.replace(*partition, &staging, to, trash, author)?;
            }
            if let Some(marker) = marker {
                let to = target.child(SUCCESS_MARKER)?;
                let worth_keeping = namespace.find(&to).is_some_and(|old| namespace.is_dir(old));
                namespace.replace(marker, &staging, &to, trash && worth_keeping, author)?;
            }
            namespace.delete(&staging, true, author)
        })
    }

    fn resolve_staging(
        &self,
        staging: &DfsPath,
        target: &DfsPath,
        epoch: SchedulerEpoch,
        user: &User,
    ) -> Result<InodeId> {
        if epoch != self.metadata.scheduler_epoch {
            return Err(Error::SchedulerReplaced);
        }
        let id = self.resolve(staging, user)?;
        check_rename_paths(staging, target)?;
        if staging.starts_with(target) {
            return Err(invalid(target, "cannot be replaced, since the job's own files lie in it"));
        }
        Ok(id)
    }

    /// The next level of partitions, each with its destination.
    fn directories_inside(&self, level: &[(InodeId, DfsPath)], target: &DfsPath) -> Result<Vec<(InodeId, DfsPath)>> {
        let entries = level.iter().flat_map(|(dir, to)| self.entries(*dir).map(move |entry| (entry, to)));
        let directories = entries.filter(|&(entry, _)| self.is_dir(entry)).take(MAX_PARTITIONS + 1);
        let next = directories.map(|(dir, to)| Ok((dir, to.child(self.inode(dir).name.as_str())?)));
        let next = next.collect::<Result<Vec<_>>>()?;
        if next.len() > MAX_PARTITIONS {
            return Err(invalid(target, format!("one job can replace at most {MAX_PARTITIONS} partitions")));
        }
        Ok(next)
    }

    fn replace(&mut self, id: InodeId, from: &DfsPath, to: &DfsPath, trash: bool, author: Author) -> Result<()> {
        if trash && self.find(to).is_some() {
            self.trash(to, true, author)?;
        }
        let resolved = self.resolve_entry(to, true, author.user)?;
        self.check_move(id, from, &resolved, ContentSummary::default(), author.user)?;
        self.move_to(id, &resolved, DIRECTORY_MODE, author);
        Ok(())
    }

    /// Runs several rules as one, undoing them all if any refuses. That costs a clone, so it is for rare edits.
    fn atomically(&mut self, steps: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        // No rule touches the retry cache, which is the slow part to clone.
        let retry_cache = std::mem::take(&mut self.metadata.retry_cache);
        let before = self.clone();
        let outcome = steps(self);
        if outcome.is_err() {
            *self = before;
        }
        self.metadata.retry_cache = retry_cache;
        outcome
    }
}
