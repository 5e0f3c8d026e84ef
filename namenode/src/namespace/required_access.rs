//! The permission checks of the edit rules, run one at a time and without making a change.

use dfs_types::calls::attributes::Access;
use dfs_types::{DfsPath, Error, Result};

use super::{Namespace, ROOT, User};

/// The access that a call needs to a path. Each includes `Traverse`, and none requires the path to exist.
#[derive(Debug, Clone, Copy)]
pub(crate) enum RequiredAccess {
    Traverse,
    /// The path must not be a directory.
    File,
    Access(Access),
    /// To create an entry with this name.
    Create,
    /// As `Create`, or to put something inside if it is a directory.
    CreateOrMoveInto,
    /// To take it out of its directory.
    Unlink,
    /// To delete it, with all below it.
    Delete,
}

impl Namespace {
    /// Fails with `NotADirectory` if a file is in the way.
    pub(crate) fn check_required_access(&self, path: &DfsPath, required: RequiredAccess, user: &User) -> Result<()> {
        let mut resolved = self.resolve_entry(path, true, user)?;
        match (required, resolved.existing.take()) {
            (RequiredAccess::File, Some(id)) if self.is_dir(id) => Err(Error::IsADirectory { path: path.clone() }),
            (RequiredAccess::Access(access), Some(id)) => self.check_permission(id, access, path, user),
            (RequiredAccess::CreateOrMoveInto, Some(id)) if self.is_dir(id) => {
                self.check_permission(id, Access::WRITE | Access::EXECUTE, path, user)
            }
            (RequiredAccess::Traverse | RequiredAccess::File | RequiredAccess::Access(_), _) | (_, Some(ROOT)) => {
                Ok(())
            }
            (RequiredAccess::Unlink, Some(id)) => self.check_unlink_permission(id, path, user),
            (RequiredAccess::Delete, Some(id)) => self.check_delete_permission(id, path, user),
            (RequiredAccess::Unlink | RequiredAccess::Delete, None) if resolved.missing_parents().next().is_some() => {
                Ok(())
            }
            _ => self.check_create_permission(&resolved, true, user),
        }
    }
}
