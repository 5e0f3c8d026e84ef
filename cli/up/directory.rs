//! A local cluster's directory: a folder for each process, a lock, and `cluster.json`.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::Serialize;

use super::process::Process;
use crate::roles::private_dir::{Closing, PrivateDir, Trusted, create_private_file};

const MANIFEST: &str = "cluster.json";
const NEW_MANIFEST: &str = ".cluster.json.new";
const LOCK: &str = "up.lock";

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
    /// Checks the directory and takes the lock, then closes it and removes an earlier run's `cluster.json`.
    pub(super) fn lock(path: &Path, has_command_user: bool, trusted: Trusted) -> anyhow::Result<Self> {
        let closing = Closing::IfOnlyOurs { is_ours, lets_commands_pass: has_command_user };
        let private = PrivateDir::check(path.to_owned(), closing, trusted)?;
        let context = || format!("cannot use {}", path.display());
        fs::create_dir_all(path).with_context(context)?;
        let path = std::path::absolute(path).with_context(context)?;
        let lock = create_private_file(&path.join(LOCK)).with_context(context)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                bail!("{} is in use by a running cluster; stop it, or pass another --dir", path.display())
            }
            Err(TryLockError::Error(error)) => return Err(error).with_context(context),
        }
        private.close()?;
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
        let temp_path = self.path.join(NEW_MANIFEST);
        let path = self.path.join(MANIFEST);
        let context = || format!("cannot write {}", path.display());
        let text = serde_json::to_string_pretty(manifest).with_context(context)? + "\n";
        let written = create_private_file(&temp_path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.and_then(|()| fs::rename(&temp_path, &path)).with_context(context)
    }

    pub(super) fn remove_manifest(&self) -> anyhow::Result<()> {
        let path = self.path.join(MANIFEST);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome.with_context(|| format!("cannot remove {}", path.display())),
        }
    }
}

/// Whether a cluster makes an entry of this name.
fn is_ours(name: &str) -> bool {
    let process = name.strip_suffix(".log").unwrap_or(name);
    let is_numbered = |(role, index): (&str, &str)| {
        ["namenode", "datanode", "worker"].contains(&role) && index.parse::<usize>().is_ok()
    };
    [MANIFEST, NEW_MANIFEST, LOCK].contains(&name)
        || process == "scheduler"
        || process.split_once('-').is_some_and(is_numbered)
}
