//! Format 1's trash.

use chrono::{DateTime, NaiveDateTime};
use dfs_types::{DfsPath, InodeId};

use super::{Replay, require};
use crate::namespace::{Attributes, Mutation};

const TRASH: &str = ".Trash";
const CURRENT: &str = "Current";
const CHECKPOINT_NAME: &str = "%y%m%d%H%M%S";
const MAX_NAME_BYTES: usize = 255;

impl Replay<'_> {
    fn own_trash(&self) -> Option<DfsPath> {
        DfsPath::home(&self.user.name).and_then(|home| home.child(TRASH)).ok()
    }

    /// The inner `None` if `path` was in a trash already, and is now deleted.
    pub(super) fn trash(&mut self, path: &DfsPath, recursive: bool) -> Option<Option<DfsPath>> {
        let id = self.deletable(path, recursive)?;
        if matches!(path.names().take(3).collect::<Vec<_>>()[..], ["user", _, TRASH]) {
            self.remove(id);
            return Some(None);
        }
        let current = self.own_trash()?.child(CURRENT).ok()?;
        require(!current.starts_with(path))?;
        let place = self.place(&self.unused_path(&current, path)?, true)?;
        self.may_create(&place, self.is_dir(id))?;
        let creates_current = self.namespace.tree().find(&current).is_none();
        self.move_to(id, &place, 0o700);
        if creates_current && let Some(current) = self.namespace.tree().find(&current) {
            let accessed = Some(self.now);
            self.emit(Mutation::SetAttributes(current, Attributes { accessed, ..Attributes::default() }));
        }
        Some(Some(place.path))
    }

    /// `path` below `current`, with a number after each name that is taken.
    fn unused_path(&self, current: &DfsPath, path: &DfsPath) -> Option<DfsPath> {
        let tree = self.namespace.tree();
        path.names().zip(1..).try_fold(current.clone(), |above, (name, depth)| {
            let (dir, is_ancestor) = (tree.find(&above), depth < path.names().count());
            let is_usable = |name: &String| {
                dir.and_then(|dir| tree.child(dir, name)).is_none_or(|taken| is_ancestor && tree.is_dir(taken))
            };
            let numbered = (self.now..).map(|number| {
                let number = number.to_string();
                format!("{}{number}", &name[..name.floor_char_boundary(MAX_NAME_BYTES - number.len())])
            });
            above.child(&std::iter::once(name.to_owned()).chain(numbered).find(is_usable)?).ok()
        })
    }

    pub(super) fn expunge(&mut self, keep: Option<u64>) -> Option<()> {
        match (self.look_up(&self.own_trash()?)?, keep) {
            (None, _) => {}
            (Some(trash), Some(keep)) => self.sweep_trash(trash, keep),
            (Some(trash), None) => self.remove_entries(trash, |_| true),
        }
        Some(())
    }

    fn remove_entries(&mut self, dir: InodeId, has_name: impl Fn(&str) -> bool) {
        let tree = self.namespace.tree();
        let entries: Vec<_> = tree.entries(dir).filter(|&entry| has_name(tree.name(entry))).collect();
        entries.into_iter().for_each(|entry| self.remove(entry));
    }

    pub(super) fn sweep_trash(&mut self, trash: InodeId, keep: u64) {
        let (tree, now) = (self.namespace.tree(), self.now);
        if !tree.contains(trash) || tree.name(trash) != TRASH {
            return;
        }
        self.remove_entries(trash, |name| {
            NaiveDateTime::parse_from_str(name, CHECKPOINT_NAME)
                .is_ok_and(|made| now.saturating_add_signed(-(made.and_utc().timestamp() + 1) * 1000) >= keep)
        });
        let tree = self.namespace.tree();
        if let Some(current) = tree.child(trash, CURRENT)
            && let Some(time) = now.try_into().ok().and_then(DateTime::from_timestamp_millis)
            && let name = time.format(CHECKPOINT_NAME).to_string()
            && now.saturating_sub(tree.inode(current).accessed.into()) >= keep / 4
            && tree.child(trash, &name).is_none()
        {
            self.emit(Mutation::Unlink(current));
            self.emit(Mutation::Link { id: current, parent: trash, name });
        }
    }
}
