//! Refuses a move that would push a descendant past the limits on path length or depth, where it could no longer be
//! named.
//!
//! This is checked before an edit is logged, not when it is applied: old logs hold such moves and must replay.

use dfs_types::calls::namespace::{Publish, PublishPartitions};
use dfs_types::{DfsPath, InodeId, MAX_DEPTH, MAX_NAME_BYTES, MAX_PATH_CHARS, Result};

use super::trash::{CHECKPOINT_GROWTH, trash_error};
use super::{Change, Namespace, User, invalid};

/// The size of a path.
#[derive(Debug, Clone, Copy)]
struct PathSize {
    chars: usize,
    levels: usize,
}

impl PathSize {
    fn of(path: &DfsPath) -> Self {
        Self { chars: 0, levels: 0 }.join(path.names())
    }

    fn join<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        names.into_iter().fold(self, |size, name| size.longer(1, name.chars().count()))
    }

    fn longer(self, levels: usize, chars_per_name: usize) -> Self {
        Self { chars: self.chars + levels * (1 + chars_per_name), levels: self.levels + levels }
    }

    fn is_allowed(self) -> bool {
        self.chars <= MAX_PATH_CHARS && self.levels <= MAX_DEPTH
    }
}

impl Namespace {
    /// Any other error in the change is left for `apply` to find.
    pub(crate) fn check_path_limits(&self, change: &Change, user: &User, now: u64) -> Result<()> {
        match change {
            Change::Rename { from, to, into_directory } => {
                let enters = *into_directory && self.find(&to.path).is_some_and(|target| self.is_dir(target));
                self.check_move_limits(from, &to.path, PathSize::of(&to.path).join(enters.then(|| from.name())), user)
            }
            Change::Publish { call: Publish { staging, target, .. }, .. }
            | Change::PublishPartitions { call: PublishPartitions { staging, target, .. }, .. } => {
                self.check_move_limits(staging, target, PathSize::of(target), user)
            }
            Change::Trash { path, .. } => {
                let Ok(Some(to)) = self.place_in_trash(path, user, now) else { return Ok(()) };
                let size = PathSize { chars: PathSize::of(&to).chars + CHECKPOINT_GROWTH, ..PathSize::of(&to) };
                self.check_move_limits(path, &to, size, user).map_err(|_| trash_error(path, "a path in it is too long"))
            }
            _ => Ok(()),
        }
    }

    fn check_move_limits(&self, from: &DfsPath, to: &DfsPath, size: PathSize, user: &User) -> Result<()> {
        let old = PathSize::of(from);
        let grows = size.chars > old.chars || size.levels > old.levels;
        if grows && self.resolve(from, user).is_ok_and(|id| !self.fits(id, size)) {
            let limits = format!("{MAX_PATH_CHARS} characters or {MAX_DEPTH} levels");
            return Err(invalid(from, format!("cannot move to {to}, where a path in it would pass {limits}")));
        }
        Ok(())
    }

    /// Looks only into trees that have enough directories to pass a limit, so the usual move costs nothing.
    fn fits(&self, top: InodeId, size: PathSize) -> bool {
        let mut unchecked = vec![(top, size)];
        while let Some((id, size)) = unchecked.pop() {
            if !size.is_allowed() {
                return false;
            }
            let entries = self.entries(id).map(|entry| (entry, size.join([self.inode(entry).name.as_str()])));
            if self.may_exceed_limits(id, size) {
                unchecked.extend(entries.filter(|&(entry, size)| self.may_exceed_limits(entry, size)));
            }
        }
        true
    }

    fn may_exceed_limits(&self, id: InodeId, size: PathSize) -> bool {
        let levels = if self.is_dir(id) { self.content_summary(id).directories as usize } else { 0 };
        !size.longer(levels, MAX_NAME_BYTES).is_allowed()
    }
}
