//! Format 1's path resolution, permissions and quotas.

use dfs_types::{DfsPath, InodeId};

use super::{Replay, require};
use crate::namespace::{ContentSummary, ROOT};

pub(super) const READ: u16 = 4;
pub(super) const WRITE: u16 = 2;
const EXECUTE: u16 = 1;
const STICKY: u16 = 0o1000;
const SYSTEM_DIR: &str = ".dfs";
pub(super) const HOME_DEPTH: usize = 2;

/// The place for a new entry: the deepest directory above it that exists, that one's depth, and what is there now.
pub(super) struct Place {
    pub(super) path: DfsPath,
    pub(super) dir: InodeId,
    depth: usize,
    pub(super) existing: Option<InodeId>,
}

impl Place {
    pub(super) fn missing_parents(&self) -> impl Iterator<Item = (&str, usize)> {
        self.path.names().zip(1..self.path.names().count()).skip(self.depth)
    }
}

impl Replay<'_> {
    pub(super) fn is_dir(&self, id: InodeId) -> bool {
        self.namespace.tree().is_dir(id)
    }

    pub(super) fn is_member(&self, group: &str) -> bool {
        self.user.name == group || self.user.groups.iter().any(|ours| ours == group)
    }

    pub(super) fn owns(&self, id: InodeId) -> bool {
        self.user.superuser || self.namespace.tree().owner(id) == self.user.name
    }

    pub(super) fn is_sticky_dir(&self, id: InodeId) -> bool {
        self.is_dir(id) && self.namespace.tree().inode(id).mode & STICKY != 0
    }

    pub(super) fn may(&self, id: InodeId, access: u16) -> Option<()> {
        let tree = self.namespace.tree();
        let shift = if self.owns(id) { 6 } else { 3 * u16::from(self.is_member(tree.group(id))) };
        require(self.user.superuser || (tree.inode(id).mode >> shift) & access == access)
    }

    /// The inner `None` if nothing is there.
    pub(super) fn look_up(&self, path: &DfsPath) -> Option<Option<InodeId>> {
        path.names().try_fold(Some(ROOT), |dir, name| match dir {
            Some(dir) if self.is_dir(dir) => self.may(dir, EXECUTE).map(|()| self.namespace.tree().child(dir, name)),
            _ => Some(None),
        })
    }

    pub(super) fn resolve(&self, path: &DfsPath) -> Option<InodeId> {
        self.look_up(path)?
    }

    pub(super) fn resolve_file(&self, path: &DfsPath, access: u16) -> Option<InodeId> {
        let id = self.resolve(path).filter(|&id| !self.is_dir(id))?;
        self.may(id, access).map(|()| id)
    }

    /// The user's home, if `path` is that or lies in it.
    pub(super) fn home_of(&self, path: &DfsPath) -> Option<DfsPath> {
        DfsPath::home(&self.user.name).ok().filter(|home| path.starts_with(home))
    }

    pub(super) fn place(&self, path: &DfsPath, parents: bool) -> Option<Place> {
        let place = |dir, depth, existing| Some(Place { path: path.clone(), dir, depth, existing });
        let Some(parent) = path.parent() else { return place(ROOT, 0, Some(ROOT)) };
        let mut dir = ROOT;
        for (depth, name) in parent.names().enumerate() {
            self.may(dir, EXECUTE)?;
            let Some(child) = self.namespace.tree().child(dir, name) else {
                require(parents || self.home_of(path).is_some_and(|home| home.starts_with(&parent)))?;
                return place(dir, depth, None);
            };
            require(self.is_dir(child))?;
            dir = child;
        }
        self.may(dir, EXECUTE)?;
        place(dir, parent.names().count(), self.namespace.tree().child(dir, path.name()))
    }

    pub(super) fn may_create(&self, place: &Place, is_dir: bool) -> Option<()> {
        require(self.user.superuser || place.dir != ROOT || place.path.names().next() != Some(SYSTEM_DIR))?;
        let makes_home = self.home_of(&place.path).is_some_and(|home| is_dir || home != place.path);
        match place.existing {
            Some(old) => self.may_delete(old),
            None if place.depth < HOME_DEPTH && makes_home => Some(()),
            None => self.may(place.dir, WRITE),
        }
    }

    pub(super) fn may_unlink(&self, id: InodeId) -> Option<()> {
        let tree = self.namespace.tree();
        let dir = tree.inode(id).parent;
        self.may(dir, WRITE)?;
        require(self.user.superuser || dir != ROOT || tree.name(id) != SYSTEM_DIR)?;
        require(!self.is_sticky_dir(dir) || self.owns(dir) || self.owns(id))
    }

    pub(super) fn may_delete(&self, id: InodeId) -> Option<()> {
        let tree = self.namespace.tree();
        self.may_unlink(id)?;
        let mut unchecked = if self.user.superuser { Vec::new() } else { vec![id] };
        while let Some(dir) = unchecked.pop() {
            for entry in tree.entries(dir) {
                self.may(dir, READ | WRITE | EXECUTE)?;
                self.may_unlink(entry)?;
                unchecked.extend(self.is_dir(entry).then_some(entry));
            }
        }
        Some(())
    }

    /// The `moved` inode is already counted in its own ancestors. A directory over its quota may still shrink.
    pub(super) fn fits(&self, id: InodeId, growth: ContentSummary, moved: Option<InodeId>) -> Option<()> {
        let tree = self.namespace.tree();
        let within = |quota: Option<u64>, before: u64, after: u64| quota.is_none_or(|quota| after <= quota.max(before));
        require(tree.self_and_ancestors(id).filter(|&dir| self.is_dir(dir)).all(|dir| {
            let inside = moved.filter(|&moved| tree.self_and_ancestors(moved).any(|above| above == dir));
            let before = self.namespace.content_summary(dir);
            let after = before + growth - inside.map(|moved| self.namespace.content_summary(moved)).unwrap_or_default();
            let quotas = tree.quotas(dir);
            within(quotas.names, before.names(), after.names()) && within(quotas.space, before.space, after.space)
        }))
    }

    /// Whether the user may put `entry` in a place, and the quotas allow it.
    pub(super) fn may_add(&self, place: &Place, entry: ContentSummary, moved: Option<InodeId>) -> Option<()> {
        self.may_create(place, entry.directories > 0)?;
        let replaced = place.existing.map(|old| self.namespace.content_summary(old)).unwrap_or_default();
        self.fits(place.dir, entry + ContentSummary::directories(place.missing_parents().count()) - replaced, moved)
    }
}
