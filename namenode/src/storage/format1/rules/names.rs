//! Format 1's mkdir, rename, delete and job commit.

use dfs_types::{DfsPath, InodeId, SchedulerEpoch};

use super::checks::{HOME_DEPTH, Place};
use super::{DIRECTORY_MODE, Replay, require};
use crate::namespace::{Attributes, ContentSummary, Mutation, ROOT};
use crate::storage::format1::edits::Destination;

const MAX_PARTITIONS: usize = 20_000;
const SUCCESS_MARKER: &str = "_SUCCESS";

fn may_rename(from: &DfsPath, to: &DfsPath) -> Option<()> {
    require(!to.is_root() && !to.starts_with(from))
}

impl Replay<'_> {
    pub(super) fn add(&mut self, parent: InodeId, name: &str, mode: u16, layout: Option<(u16, u64)>) -> InodeId {
        let tree = self.namespace.tree();
        let (id, group) = (tree.next_id(), tree.group(parent).to_owned());
        self.emit(Mutation::AddInode { id, owner: self.user.name.clone(), group, mode, layout });
        self.emit(Mutation::Link { id, parent, name: name.to_owned() });
        id
    }

    pub(super) fn remove(&mut self, id: InodeId) {
        self.emit(Mutation::Unlink(id));
        self.emit(Mutation::Delete(id));
    }

    /// Deletes what is in a place and makes its missing parents. Returns the last of those.
    pub(super) fn clear(&mut self, place: &Place, mode: u16) -> InodeId {
        place.existing.into_iter().for_each(|existing| self.remove(existing));
        place.missing_parents().fold(place.dir, |dir, (name, depth)| {
            let is_home_or_above = depth <= HOME_DEPTH && self.home_of(&place.path).is_some();
            let made = self.add(dir, name, if is_home_or_above { DIRECTORY_MODE } else { mode | 0o300 }, None);
            if is_home_or_above && dir == ROOT {
                let owner = Some(self.namespace.tree().owner(ROOT).to_owned());
                self.emit(Mutation::SetAttributes(made, Attributes { owner, ..Attributes::default() }));
            }
            made
        })
    }

    pub(super) fn move_to(&mut self, id: InodeId, place: &Place, mode: u16) {
        self.emit(Mutation::Unlink(id));
        let parent = self.clear(place, mode);
        self.emit(Mutation::Link { id, parent, name: place.path.name().to_owned() });
    }

    /// `id` gains `growth` in the same edit.
    fn checked_move(&mut self, id: InodeId, place: &Place, growth: ContentSummary) -> Option<()> {
        self.may_unlink(id)?;
        self.may_add(place, self.namespace.content_summary(id) + growth, Some(id))?;
        self.move_to(id, place, DIRECTORY_MODE);
        Some(())
    }

    pub(super) fn mkdir(&mut self, path: &DfsPath, parents: bool, mode: u16) -> Option<()> {
        let place = self.place(path, parents)?;
        if let Some(id) = place.existing {
            return require(self.is_dir(id));
        }
        self.may_add(&place, ContentSummary::directories(1), None)?;
        let dir = self.clear(&place, mode);
        self.add(dir, path.name(), mode, None);
        Some(())
    }

    pub(super) fn deletable(&self, path: &DfsPath, recursive: bool) -> Option<InodeId> {
        let id = self.resolve(path)?;
        require(id != ROOT && (recursive || !self.namespace.tree().has_children(id)))?;
        self.may_delete(id).map(|()| id)
    }

    pub(super) fn delete(&mut self, path: &DfsPath, recursive: bool) -> Option<()> {
        self.deletable(path, recursive).map(|id| self.remove(id))
    }

    pub(super) fn rename(&mut self, from: &DfsPath, mut to: Destination, into_directory: bool) -> Option<()> {
        let id = self.resolve(from)?;
        if into_directory && id != ROOT {
            if self.resolve(&to.path).is_some_and(|target| self.is_dir(target)) {
                to.path = to.path.child(from.name()).ok()?;
            }
            if to.path == *from {
                return Some(());
            }
        }
        self.rename_inode(id, from, &to, ContentSummary::default())
    }

    pub(super) fn rename_inode(
        &mut self,
        id: InodeId,
        from: &DfsPath,
        to: &Destination,
        growth: ContentSummary,
    ) -> Option<()> {
        may_rename(from, &to.path)?;
        let place = self.place(&to.path, false)?;
        if let Some(old) = place.existing {
            require(to.overwrite && self.is_dir(old) == self.is_dir(id) && !self.namespace.tree().has_children(old))?;
        }
        self.checked_move(id, &place, growth)
    }

    pub(super) fn staging(&self, staging: &DfsPath, target: &DfsPath, epoch: SchedulerEpoch) -> Option<InodeId> {
        require(epoch == self.namespace.settings().scheduler_epoch() && !staging.starts_with(target))?;
        may_rename(staging, target)?;
        self.resolve(staging)
    }

    pub(super) fn publish(
        &mut self,
        staging: InodeId,
        target: &DfsPath,
        replaces: Option<(InodeId, u64)>,
        trash: bool,
    ) -> Option<()> {
        let existing = self.place(target, true)?.existing;
        require(existing.map(|id| (id, self.namespace.tree().inode(id).modified.into())) == replaces)?;
        self.replace(staging, target, trash)
    }

    pub(super) fn publish_partitions(
        &mut self,
        staging: InodeId,
        target: &DfsPath,
        depth: u8,
        trash: bool,
    ) -> Option<()> {
        let tree = self.namespace.tree();
        let mut moves = vec![(staging, target.clone())];
        for _ in 0..depth {
            let entries = moves.iter().flat_map(|(dir, to)| tree.entries(*dir).map(move |entry| (entry, to)));
            let directories = entries.filter(|&(entry, _)| tree.is_dir(entry)).take(MAX_PARTITIONS + 1);
            moves = directories.map(|(dir, to)| Some((dir, to.child(tree.name(dir)).ok()?))).collect::<Option<_>>()?;
            require(moves.len() <= MAX_PARTITIONS)?;
        }
        let marker = tree.child(staging, SUCCESS_MARKER).filter(|&marker| depth > 0 && !tree.is_dir(marker));
        self.mkdir(target, true, DIRECTORY_MODE)?;
        moves.iter().try_for_each(|(partition, to)| self.replace(*partition, to, trash))?;
        let Some(marker) = marker else { return Some(()) };
        let to = target.child(SUCCESS_MARKER).ok()?;
        let worth_keeping = self.namespace.tree().find(&to).is_some_and(|old| self.is_dir(old));
        self.replace(marker, &to, trash && worth_keeping)
    }

    fn replace(&mut self, id: InodeId, to: &DfsPath, trash: bool) -> Option<()> {
        if trash && self.namespace.tree().find(to).is_some() {
            self.trash(to, true)?;
        }
        self.checked_move(id, &self.place(to, true)?, ContentSummary::default())
    }
}
