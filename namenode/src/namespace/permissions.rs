//! Permission checks: POSIX modes with the sticky bit. A superuser may do anything.

use dfs_types::calls::attributes::Access;
use dfs_types::{DfsPath, Error, InodeId, Result, SYSTEM_DIR};
use serde::{Deserialize, Serialize};

use super::{Namespace, ROOT};

pub(crate) const STICKY: u16 = 0o1000;

/// A caller with the rights that it had when it called. An edit stores them, so replay needs no configuration.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct User {
    pub(crate) name: String,
    /// Besides the group that has the user's own name.
    pub(crate) groups: Vec<String>,
    pub(crate) superuser: bool,
}

impl User {
    pub(super) fn is_in(&self, group: &str) -> bool {
        self.name == group || self.groups.iter().any(|ours| ours == group)
    }

    /// Only a superuser may create, move or delete the system directory, whatever the root's mode.
    pub(super) fn check_system_dir(&self, name: &str, path: &DfsPath) -> Result<()> {
        if !self.superuser && SYSTEM_DIR.strip_prefix('/') == Some(name) {
            return Err(self.denied(path, format!("{SYSTEM_DIR} belongs to the cluster")));
        }
        Ok(())
    }

    pub(crate) fn denied(&self, path: &DfsPath, reason: impl Into<String>) -> Error {
        Error::PermissionDenied { path: path.clone(), user: self.name.clone(), reason: reason.into() }
    }
}

impl Namespace {
    /// Resolves `path`, and checks traverse permission on each ancestor.
    pub(super) fn resolve(&self, path: &DfsPath, user: &User) -> Result<InodeId> {
        path.names().try_fold(ROOT, |dir, name| {
            if self.is_dir(dir) {
                self.check_permission(dir, Access::EXECUTE, path, user)?;
            }
            self.search(dir, name).1.ok_or_else(|| Error::NotFound { path: path.clone() })
        })
    }

    /// An inode's current path. Ids are easy to guess, so the user needs traverse permission, and errors name only
    /// `known_as`.
    pub(crate) fn path_for(&self, id: InodeId, known_as: &DfsPath, user: &User) -> Result<DfsPath> {
        let path = self.path_of(id, known_as)?;
        match self.resolve(&path, user) {
            Ok(_) => Ok(path),
            Err(_) => Err(user.denied(known_as, "needs execute access to a directory above it")),
        }
    }

    /// Finds a file, to which the user must have `access`.
    pub(super) fn resolve_file(&self, path: &DfsPath, access: Access, user: &User) -> Result<InodeId> {
        let id = self.resolve(path, user)?;
        if self.is_dir(id) {
            return Err(Error::IsADirectory { path: path.clone() });
        }
        self.check_permission(id, access, path, user).map(|()| id)
    }

    pub(crate) fn check_access(&self, path: &DfsPath, access: Access, user: &User) -> Result<()> {
        self.check_permission(self.resolve(path, user)?, access, path, user)
    }

    /// Checks the mode of `id`, on behalf of a call about `path`.
    pub(super) fn check_permission(&self, id: InodeId, access: Access, path: &DfsPath, user: &User) -> Result<()> {
        if user.superuser {
            return Ok(());
        }
        let inode = self.inode(id);
        let principals = &self.metadata.principals;
        let owner = principals.name(inode.owner);
        let group = principals.name(inode.group);
        let mode = inode.mode;
        let class = if owner == user.name {
            mode >> 6
        } else if user.is_in(group) {
            mode >> 3
        } else {
            mode
        };
        if access.is_within(class) {
            return Ok(());
        }
        let guarded = self.path_of(id, path)?;
        Err(user.denied(path, format!("needs {access} access to {guarded} ({owner}:{group}, mode {mode:03o})")))
    }

    pub(super) fn owns(&self, id: InodeId, user: &User) -> bool {
        user.superuser || self.metadata.principals.name(self.inode(id).owner) == user.name
    }

    /// Checks that `id` may be taken out of its directory.
    pub(super) fn check_unlink_permission(&self, id: InodeId, path: &DfsPath, user: &User) -> Result<()> {
        let dir = self.inode(id).parent;
        self.check_permission(dir, Access::WRITE, path, user)?;
        if dir == ROOT {
            user.check_system_dir(self.inode(id).name.as_str(), path)?;
        }
        if self.is_restricted_by_sticky_bit(dir, user) && !self.owns(id, user) {
            let dir = self.path_of(dir, path)?;
            let name = self.inode(id).name.as_str();
            return Err(user.denied(path, format!("{dir} has the sticky bit, and {name} belongs to someone else")));
        }
        Ok(())
    }

    /// Checks that `id` and all below it may be deleted. Files are checked one by one only in a sticky directory.
    pub(super) fn check_delete_permission(&self, id: InodeId, path: &DfsPath, user: &User) -> Result<()> {
        self.check_unlink_permission(id, path, user)?;
        let mut unchecked = if user.superuser { Vec::new() } else { vec![id] };
        while let Some(dir) = unchecked.pop() {
            if !self.has_children(dir) {
                continue;
            }
            self.check_permission(dir, Access::ALL, path, user)?;
            if self.is_restricted_by_sticky_bit(dir, user) {
                self.entries(dir).try_for_each(|entry| self.check_unlink_permission(entry, path, user))?;
            }
            if self.content_summary(dir).directories > 1 {
                unchecked.extend(self.entries(dir).filter(|&entry| self.is_dir(entry)));
            }
        }
        Ok(())
    }

    fn is_restricted_by_sticky_bit(&self, dir: InodeId, user: &User) -> bool {
        self.is_sticky_dir(dir) && !self.owns(dir, user)
    }

    pub(super) fn is_sticky_dir(&self, id: InodeId) -> bool {
        self.is_dir(id) && self.inode(id).mode & STICKY != 0
    }
}
