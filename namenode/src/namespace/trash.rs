//! Each user's trash, laid out as Hadoop's is, so that its clients can share it.
//!
//! What is deleted goes to `/user/NAME/.Trash/Current`, under its old path. In time `Current` becomes a checkpoint,
//! named after that moment, and a checkpoint is deleted when it has been kept for long enough.

use std::fmt::Display;

use chrono::{DateTime, NaiveDateTime};
use dfs_types::{DfsPath, Error, InodeId, MAX_NAME_BYTES, Result};

use super::{Author, Namespace, ROOT, User, invalid};

const HOMES: &str = "user";
const TRASH: &str = ".Trash";
const CURRENT: &str = "Current";
const CHECKPOINT_NAME: &str = "%y%m%d%H%M%S";
/// How much longer a checkpoint's name is than `Current`.
pub(super) const CHECKPOINT_GROWTH: usize = "260131091200".len() - CURRENT.len();
const PRIVATE_MODE: u16 = 0o700;
/// `Current` collects files for `keep` divided by this, so a file stays at most that much longer than `keep`.
const CHECKPOINTS_KEPT: u64 = 4;

impl Namespace {
    /// Returns the new path, or `None` if `path` was already in a trash and is now deleted. Quotas are not checked.
    pub(super) fn trash(&mut self, path: &DfsPath, recursive: bool, author: Author) -> Result<Option<DfsPath>> {
        let id = self.resolve_for_delete(path, recursive, author.user)?;
        let Some(to) = self.place_in_trash(path, author.user, author.at)? else {
            self.delete_subtree(id, author);
            return Ok(None);
        };
        let current = trash_of(&author.user.name)?.child(CURRENT)?;
        let refused = |error| trash_error(path, error);
        let resolved = self.resolve_entry(&to, true, author.user).map_err(refused)?;
        self.check_create_permission(&resolved, self.is_dir(id), author.user).map_err(refused)?;
        let creates_current = self.find(&current).is_none();
        self.move_to(id, &resolved, PRIVATE_MODE, author);
        if creates_current && let Some(current) = self.find(&current) {
            // Nothing else uses a directory's access time, so it records when this `Current` was created.
            self.inode_mut(current).accessed = author.at.into();
        }
        Ok(Some(to))
    }

    /// Where `path` would go, unless it is in a trash already.
    pub(super) fn place_in_trash(&self, path: &DfsPath, user: &User, now: u64) -> Result<Option<DfsPath>> {
        if matches!(path.names().take(3).collect::<Vec<_>>()[..], [HOMES, _, TRASH]) {
            return Ok(None);
        }
        let current = trash_of(&user.name).and_then(|trash| trash.child(CURRENT));
        let current = current.map_err(|_| trash_error(path, "this user can have no home"))?;
        if current.starts_with(path) {
            return Err(trash_error(path, "the trash lies inside it"));
        }
        self.free_path(&current, path, now).map(Some).map_err(|_| trash_error(path, "its path is too long"))
    }

    /// `path` below `current`, with a number appended to each name that an earlier deletion already uses.
    fn free_path(&self, current: &DfsPath, path: &DfsPath, now: u64) -> Result<DfsPath> {
        let mut dir = self.find(current);
        let mut names = path.names().peekable();
        let mut free_path = current.to_string();
        while let Some(name) = names.next() {
            let entry = |name: &str| self.search(dir?, name).1;
            let is_ancestor = names.peek().is_some();
            let numbered = (now..).map(|number| numbered(name, number));
            let mut candidates = [name.to_owned()].into_iter().chain(numbered);
            let name = candidates.find(|name| entry(name).is_none_or(|taken| is_ancestor && self.is_dir(taken)));
            let name = name.expect("there are more numbers than entries");
            dir = entry(&name);
            free_path.extend(["/", &name]);
        }
        free_path.parse()
    }

    /// Deletes the caller's checkpoints that are older than `keep` milliseconds, or else all of the trash.
    pub(super) fn expunge(&mut self, keep: Option<u64>, author: Author) -> Result<()> {
        let trash = match self.resolve(&trash_of(&author.user.name)?, author.user) {
            Err(Error::NotFound { .. }) => return Ok(()),
            found => found?,
        };
        match keep {
            Some(keep) => self.sweep_trash(trash, keep, author),
            None => {
                self.entries(trash).collect::<Vec<_>>().into_iter().for_each(|entry| self.delete_subtree(entry, author))
            }
        }
        Ok(())
    }

    /// The trashes in which [`Change::SweepTrash`](super::Change::SweepTrash) has something to do.
    pub(crate) fn trashes_to_sweep(&self, keep: u64, now: u64) -> Vec<InodeId> {
        let homes = self.search(ROOT, HOMES).1.into_iter().flat_map(|homes| self.entries(homes));
        let trashes = homes.filter_map(|home| self.search(home, TRASH).1);
        let due = |trash| !self.expired(trash, keep, now).is_empty() || self.due_checkpoint(trash, keep, now).is_some();
        trashes.filter(|&trash| due(trash)).collect()
    }

    pub(super) fn sweep_trash(&mut self, trash: InodeId, keep: u64, author: Author) {
        if !self.is_in_tree(trash) || self.inode(trash).name.as_str() != TRASH {
            return;
        }
        for checkpoint in self.expired(trash, keep, author.at) {
            self.delete_subtree(checkpoint, author);
        }
        if let Some((current, name)) = self.due_checkpoint(trash, keep, author.at) {
            self.unlink(current, author);
            self.link(current, trash, &name, author);
        }
    }

    fn expired(&self, trash: InodeId, keep: u64, now: u64) -> Vec<InodeId> {
        let made = |entry| NaiveDateTime::parse_from_str(self.inode(entry).name.as_str(), CHECKPOINT_NAME).ok();
        // The name is rounded down to a second, so measure the age from the next second.
        let age = |made: NaiveDateTime| now.saturating_add_signed(-(made.and_utc().timestamp() + 1) * 1000);
        self.entries(trash).filter(|&entry| made(entry).is_some_and(|made| age(made) >= keep)).collect()
    }

    /// `Current` and its new name, if it is time for it to become a checkpoint.
    fn due_checkpoint(&self, trash: InodeId, keep: u64, now: u64) -> Option<(InodeId, String)> {
        let current = self.search(trash, CURRENT).1?;
        let name = DateTime::from_timestamp_millis(now.try_into().ok()?)?.format(CHECKPOINT_NAME).to_string();
        let is_old_enough = now.saturating_sub(self.inode(current).accessed.into()) >= keep / CHECKPOINTS_KEPT;
        (is_old_enough && self.search(trash, &name).1.is_none()).then_some((current, name))
    }
}

pub(crate) fn trash_of(user: &str) -> Result<DfsPath> {
    DfsPath::home(user)?.child(TRASH)
}

pub(super) fn trash_error(path: &DfsPath, reason: impl Display) -> Error {
    invalid(path, format!("cannot go to the trash ({reason}); delete it with -skipTrash"))
}

fn numbered(name: &str, number: u64) -> String {
    let number = number.to_string();
    format!("{}{number}", &name[..name.floor_char_boundary(MAX_NAME_BYTES - number.len())])
}
