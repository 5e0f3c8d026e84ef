//! The local directory of a scheduler or worker. All that it holds can be rebuilt.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use dfs_disk::{DirLock, Disk, RealDisk};
use dfs_types::{Error, Result};

use crate::index::Index;

/// Holds a lock on the directory, since start-up deletes files that another process might be using.
pub(crate) struct Workspace {
    dir: PathBuf,
    _lock: DirLock,
}

impl Workspace {
    pub(crate) fn open(dir: &Path) -> Result<Self> {
        let lock = RealDisk.ensure_dir(dir).and_then(|()| RealDisk.lock(dir));
        Ok(Self { dir: dir.to_owned(), _lock: lock.map_err(|error| dir_error(dir, error))? })
    }

    /// A private subdirectory whose contents outlive the process.
    pub(crate) fn persistent_dir(&self, name: &str) -> Result<PathBuf> {
        let dir = self.dir.join(name);
        std::fs::create_dir_all(&dir).map_err(|error| dir_error(&dir, error))?;
        set_mode(&dir, 0o700).map(|()| dir)
    }

    /// Lets other accounts traverse to a subdirectory's entries, but not list them.
    pub(crate) fn allow_traversal_to(&self, subdirectory: &Path) -> Result<()> {
        set_mode(&self.dir, 0o711).and_then(|()| set_mode(subdirectory, 0o711))
    }

    /// A subdirectory, emptied if it exists.
    pub(crate) fn empty_dir(&self, name: &str) -> Result<PathBuf> {
        let dir = self.persistent_dir(name)?;
        std::fs::remove_dir_all(&dir).map_err(|error| dir_error(&dir, error))?;
        self.persistent_dir(name)
    }

    /// An empty index. sled neither survives a power cut nor detects damage, so the index is rebuilt at every start.
    pub(crate) fn fresh_index(&self, name: &str) -> Result<Index> {
        let dir = self.empty_dir(name)?;
        Index::open(&dir).map_err(|error| dir_error(&dir, error.into()))
    }
}

fn set_mode(dir: &Path, mode: u32) -> Result<()> {
    std::fs::set_permissions(dir, Permissions::from_mode(mode)).map_err(|error| dir_error(dir, error))
}

pub(crate) fn dir_error(dir: &Path, error: io::Error) -> Error {
    Error::Internal { reason: format!("{}: {error}", dir.display()) }
}
