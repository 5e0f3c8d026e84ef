//! The rules for mkdir, rename and delete, and path resolution for new entries.

use dfs_types::calls::attributes::Access;
use dfs_types::calls::namespace::Destination;
use dfs_types::{DfsPath, Error, InodeId, Result};

use super::content_summary::ContentSummary;
use super::inode::Body;
use super::{Author, DIRECTORY_MODE, Namespace, ROOT, User, invalid};

/// Lets the owner of an implicitly created parent directory create entries in it.
const OWNER_WRITE_AND_ENTER: u16 = 0o300;
/// The levels in `/user/NAME`.
const HOME_DEPTH: usize = 2;

/// A path resolved as far as it exists, as the place for a new entry.
#[derive(Debug)]
pub(super) struct ResolvedPath {
    pub(super) path: DfsPath,
    /// The deepest directory above `path` that exists, and its depth.
    dir: InodeId,
    depth: usize,
    /// The inode at `path`, if there is one.
    pub(super) existing: Option<InodeId>,
}

impl ResolvedPath {
    /// The directories that must be made above the entry, with their depths.
    pub(super) fn missing_parents(&self) -> impl Iterator<Item = (&str, usize)> {
        self.path.names().zip(1..self.path.names().count()).skip(self.depth)
    }
}

impl Namespace {
    /// Resolves `path` and checks traverse permission. Parents may be missing with `parents`, or if they are the user's
    /// home.
    pub(super) fn resolve_entry(&self, path: &DfsPath, parents: bool, user: &User) -> Result<ResolvedPath> {
        let resolved = |dir, depth, existing| Ok(ResolvedPath { path: path.clone(), dir, depth, existing });
        let Some(parent) = path.parent() else { return resolved(ROOT, 0, Some(ROOT)) };
        let mut dir = ROOT;
        for (depth, name) in parent.names().enumerate() {
            self.check_permission(dir, Access::EXECUTE, path, user)?;
            match self.search(dir, name).1 {
                Some(child) if self.is_dir(child) => dir = child,
                Some(file) => return Err(Error::NotADirectory { path: self.path_of(file, path)? }),
                None if parents || home_of(user, path).is_some_and(|home| home.starts_with(&parent)) => {
                    return resolved(dir, depth, None);
                }
                None => return Err(Error::NotFound { path: parent.clone() }),
            }
        }
        self.check_permission(dir, Access::EXECUTE, path, user)?;
        resolved(dir, parent.names().count(), self.search(dir, path.name()).1)
    }

    /// Checks that the user may create or replace the entry. Anyone may create their own home.
    pub(super) fn check_create_permission(&self, resolved: &ResolvedPath, is_dir: bool, user: &User) -> Result<()> {
        let makes_home = || home_of(user, &resolved.path).is_some_and(|home| is_dir || home != resolved.path);
        if resolved.dir == ROOT {
            user.check_system_dir(resolved.path.names().next().unwrap_or_default(), &resolved.path)?;
        }
        match resolved.existing {
            Some(old) => self.check_delete_permission(old, &resolved.path, user),
            None if resolved.depth < HOME_DEPTH && makes_home() => Ok(()),
            None => self.check_permission(resolved.dir, Access::WRITE, &resolved.path, user),
        }
    }

    pub(super) fn check_new(&self, resolved: &ResolvedPath, entry: ContentSummary, user: &User) -> Result<()> {
        self.check_create_permission(resolved, entry.directories > 0, user)?;
        self.check_entry_quotas(resolved, entry, None)
    }

    fn check_entry_quotas(&self, resolved: &ResolvedPath, entry: ContentSummary, moved: Option<InodeId>) -> Result<()> {
        let replaced = resolved.existing.map(|old| self.content_summary(old)).unwrap_or_default();
        self.check_quotas(
            resolved.dir,
            entry + ContentSummary::directories(resolved.missing_parents().count()) - replaced,
            moved,
            &resolved.path,
        )
    }

    /// The mode of the deepest existing ancestor, without the sticky bit.
    pub(super) fn inherited_mode(&self, resolved: &ResolvedPath) -> u16 {
        self.inode(resolved.dir).mode & 0o777
    }

    /// Creates the missing parents and deletes the existing entry. Returns the parent of the new entry.
    pub(super) fn prepare_parent(&mut self, resolved: &ResolvedPath, mode: u16, author: Author) -> InodeId {
        if let Some(existing) = resolved.existing {
            self.delete_subtree(existing, author);
        }
        resolved.missing_parents().fold(resolved.dir, |dir, (name, depth)| {
            let is_home_or_above = depth <= HOME_DEPTH && home_of(author.user, &resolved.path).is_some();
            let mode = if is_home_or_above { DIRECTORY_MODE } else { mode | OWNER_WRITE_AND_ENTER };
            let made = self.add(dir, name, mode, Body::directory(), author);
            if is_home_or_above && dir == ROOT {
                // `/user` holds everyone's home, so it must not belong to whoever came first.
                self.inode_mut(made).owner = self.inode(ROOT).owner;
            }
            made
        })
    }

    pub(super) fn mkdir(&mut self, path: &DfsPath, parents: bool, mode: u16, author: Author) -> Result<()> {
        let resolved = self.resolve_entry(path, parents, author.user)?;
        match resolved.existing {
            Some(id) if self.is_dir(id) => {}
            Some(_) => return Err(Error::AlreadyExists { path: path.clone() }),
            None => {
                self.check_new(&resolved, ContentSummary::directories(1), author.user)?;
                let dir = self.prepare_parent(&resolved, mode, author);
                self.add(dir, path.name(), mode, Body::directory(), author);
            }
        }
        Ok(())
    }

    pub(super) fn delete(&mut self, path: &DfsPath, recursive: bool, author: Author) -> Result<()> {
        let id = self.resolve_for_delete(path, recursive, author.user)?;
        self.delete_subtree(id, author);
        Ok(())
    }

    pub(super) fn resolve_for_delete(&self, path: &DfsPath, recursive: bool, user: &User) -> Result<InodeId> {
        let id = self.resolve(path, user)?;
        if !recursive && self.has_children(id) {
            return Err(Error::NotEmpty { path: path.clone() });
        }
        if id == ROOT {
            return Err(invalid(path, "the root cannot be deleted"));
        }
        self.check_delete_permission(id, path, user).map(|()| id)
    }

    pub(super) fn rename(
        &mut self,
        from: &DfsPath,
        mut to: Destination,
        into_directory: bool,
        author: Author,
    ) -> Result<()> {
        let id = self.resolve(from, author.user)?;
        if into_directory && id != ROOT {
            if self.resolve(&to.path, author.user).is_ok_and(|target| self.is_dir(target)) {
                to.path = to.path.child(from.name())?;
            }
            if to.path == *from {
                return Ok(());
            }
        }
        let resolved = self.resolve_move(id, from, &to, ContentSummary::default(), author.user)?;
        self.move_to(id, &resolved, DIRECTORY_MODE, author);
        Ok(())
    }

    /// Checks the move of `id`, which gains `growth` in the same edit.
    pub(super) fn resolve_move(
        &self,
        id: InodeId,
        from: &DfsPath,
        to: &Destination,
        growth: ContentSummary,
        user: &User,
    ) -> Result<ResolvedPath> {
        let path = to.path.clone();
        if path == *from {
            return Err(Error::AlreadyExists { path });
        }
        check_rename_paths(from, &path)?;
        let resolved = self.resolve_entry(&path, false, user)?;
        match resolved.existing {
            Some(_) if !to.overwrite => Err(Error::AlreadyExists { path }),
            Some(old) if self.is_dir(old) && !self.is_dir(id) => Err(Error::IsADirectory { path }),
            Some(old) if !self.is_dir(old) && self.is_dir(id) => Err(Error::NotADirectory { path }),
            Some(old) if self.has_children(old) => Err(Error::NotEmpty { path }),
            _ => self.check_move(id, from, &resolved, growth, user).map(|()| resolved),
        }
    }

    pub(super) fn check_move(
        &self,
        id: InodeId,
        from: &DfsPath,
        resolved: &ResolvedPath,
        growth: ContentSummary,
        user: &User,
    ) -> Result<()> {
        self.check_unlink_permission(id, from, user)?;
        self.check_create_permission(resolved, self.is_dir(id), user)?;
        self.check_entry_quotas(resolved, self.content_summary(id) + growth, Some(id))
    }

    /// `mode` is for any missing parents.
    pub(super) fn move_to(&mut self, id: InodeId, resolved: &ResolvedPath, mode: u16, author: Author) {
        self.unlink(id, author);
        let dir = self.prepare_parent(resolved, mode, author);
        self.link(id, dir, resolved.path.name(), author);
    }
}

/// The user's home, if `path` is that or lies in it.
fn home_of(user: &User, path: &DfsPath) -> Option<DfsPath> {
    DfsPath::home(&user.name).ok().filter(|home| path.starts_with(home))
}

pub(super) fn check_rename_paths(from: &DfsPath, to: &DfsPath) -> Result<()> {
    let reason = if from.is_root() || to.is_root() {
        "the root cannot be moved or replaced"
    } else if to.starts_with(from) {
        "the destination lies inside the source"
    } else {
        return Ok(());
    };
    Err(Error::InvalidRename { from: from.clone(), to: to.clone(), reason: reason.to_owned() })
}
