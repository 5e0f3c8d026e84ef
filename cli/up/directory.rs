//! A local cluster's directory: a folder for each process, a lock, and `cluster.json`.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::Serialize;

use super::process::Process;
use crate::roles::private_dir::make_private;

const MANIFEST: &str = "cluster.json";

/// The contents of `cluster.json`.
#[derive(Serialize)]
pub(super) struct Manifest<'a> {
    pub(super) namenode: String,
    pub(super) hdfs: String,
    pub(super) processes: &'a [Process],
}

/// A directory that no other cluster uses for as long as this value lives.
pub(super) struct Directory {
    path: PathBuf,
    _lock: File,
}

impl Directory {
    /// Takes the lock before changing anything, then closes the directory and removes an earlier run's `cluster.json`.
    pub(super) fn lock(path: &Path, has_command_user: bool) -> anyhow::Result<Self> {
        let context = || format!("cannot use {}", path.display());
        fs::create_dir_all(path).with_context(context)?;
        let path = std::path::absolute(path).with_context(context)?;
        let lock = File::options().create(true).append(true).open(path.join("up.lock")).with_context(context)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                bail!("{} is in use by a running cluster; stop it, or pass another --dir", path.display())
            }
            Err(TryLockError::Error(error)) => return Err(error).with_context(context),
        }
        make_private(&path, has_command_user)?;
        let directory = Self { path, _lock: lock };
        directory.remove_manifest()?;
        Ok(directory)
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// How many processes of a role have run here before.
    pub(super) fn count(&self, role: &str) -> usize {
        (0..).take_while(|index| self.path.join(format!("{role}-{index}")).is_dir()).count()
    }

    /// Writes atomically, because scripts wait for the file to appear.
    pub(super) fn write_manifest(&self, manifest: &Manifest) -> anyhow::Result<()> {
        let temp_path = self.path.join(".cluster.json.new");
        let path = self.path.join(MANIFEST);
        let context = || format!("cannot write {}", path.display());
        let text = serde_json::to_string_pretty(manifest).with_context(context)? + "\n";
        fs::write(&temp_path, text).and_then(|()| fs::rename(&temp_path, &path)).with_context(context)
    }

    pub(super) fn remove_manifest(&self) -> anyhow::Result<()> {
        let path = self.path.join(MANIFEST);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome.with_context(|| format!("cannot remove {}", path.display())),
        }
    }
}
