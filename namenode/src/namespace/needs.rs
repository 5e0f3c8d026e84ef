//! The permission checks of the rules beside this, asked one at a time and without acting.

use dfs_protocol::calls::attributes::Access;
use dfs_protocol::{DfsPath, Error, Result};

use super::{Namespace, ROOT, User};

/// What a call needs of a path. Each includes a way to it, and none minds if nothing is there.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Need {
    Way,
    /// That it is not a directory.
    File,
    Access(Access),
    /// To give something this name.
    Entry,
    /// As `Entry`, or to put something inside if it is a directory.
    EntryOrInside,
    /// To take it out of its directory.
    Unlink,
    /// To delete it, with all below it.
    InvalidateCommand,
}

impl Namespace {
    /// Fails with `NotADirectory` if a file is in the way.
    pub(crate) fn check_need(&self, path: &DfsPath, need: Need, user: &User) -> Result<()> {
        let mut site = self.survey(path, true, user)?;
        match (need, site.occupant.take()) {
            (Need::File, Some(id)) if self.is_dir(id) => Err(Error::IsADirectory { path: path.clone() }),
            (Need::Access(access), Some(id)) => self.allow(id, access, path, user),
            (Need::EntryOrInside, Some(id)) if self.is_dir(id) => {
                self.allow(id, Access::WRITE | Access::EXECUTE, path, user)
            }
            (Need::Way | Need::File | Need::Access(_), _) | (_, Some(ROOT)) => Ok(()),
            (Need::Unlink, Some(id)) => self.allow_unlink(id, path, user),
            (Need::InvalidateCommand, Some(id)) => self.allow_deletion(id, path, user),
            (Need::Unlink | Need::InvalidateCommand, None) if site.missing().next().is_some() => Ok(()),
            _ => self.allow_entry(&site, true, user),
        }
    }
}
