//! Opens a file for writing: create (in place, or as a draft that is renamed on close) and append.

use dfs_types::calls::namespace::{Create, Destination, OpenFile};
use dfs_types::calls::writing::{Append, Appended};
use dfs_types::{DfsPath, Error, Result};
use uuid::Uuid;

use super::lease::Lease;
use super::{FileWriter, WriteMode};
use crate::Client;

/// How [`Client::create`] makes a file. What is not set takes the cluster's default.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[must_use]
pub struct CreateOptions {
    overwrite: bool,
    parents: bool,
    atomic: bool,
    block_size: Option<u64>,
    replication: Option<u16>,
    mode: Option<u16>,
}

impl Default for CreateOptions {
    fn default() -> Self {
        Self { overwrite: false, parents: true, atomic: false, block_size: None, replication: None, mode: None }
    }
}

impl CreateOptions {
    /// Replaces a file that has the same name. Off by default.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Makes missing directories above the file. On by default.
    pub fn parents(self, parents: bool) -> Self {
        Self { parents, ..self }
    }

    /// Writes to a hidden draft, which takes the name only when it is closed. Off by default.
    pub fn atomic(self, atomic: bool) -> Self {
        Self { atomic, ..self }
    }

    /// In bytes, a multiple of 512.
    pub fn block_size(self, block_size: u64) -> Self {
        Self { block_size: Some(block_size), ..self }
    }

    pub fn replication(self, replication: u16) -> Self {
        Self { replication: Some(replication), ..self }
    }

    /// The permission bits, such as `0o640`.
    pub fn mode(self, mode: u16) -> Self {
        Self { mode: Some(mode), ..self }
    }
}

impl Client {
    pub async fn create(&self, path: &DfsPath, options: CreateOptions) -> Result<FileWriter> {
        let CreateOptions { overwrite, parents, atomic, block_size, replication, mode } = options;
        let writer = self.new_writer_name();
        let unique = Uuid::new_v4().simple();
        let current_path = match atomic {
            true => self.directory_for_draft(path, overwrite).await?.child(&format!(".{unique}.draft"))?,
            false => path.clone(),
        };
        let create = Create {
            path: current_path.clone(),
            writer: writer.clone(),
            parents,
            overwrite: overwrite && !atomic,
            temporary: atomic,
            mode,
            replication,
            block_size,
        };
        let status = self.call(&create).await.map_err(|error| with_target_path(path, &current_path, error))?;
        let file = OpenFile { path: path.clone(), id: status.id, writer };
        let write_mode =
            if atomic { WriteMode::Draft(Destination { path: path.clone(), overwrite }) } else { WriteMode::Create };
        Ok(FileWriter::new(Lease::start(self, file, status), write_mode))
    }

    /// Opens a closed file, to add to its end. If its last writer has been silent for longer than its lease, the file
    /// is first closed with all that was flushed.
    pub async fn append(&self, path: &DfsPath) -> Result<FileWriter> {
        let writer = self.new_writer_name();
        let append = Append { path: path.clone(), writer: writer.clone(), new_block: false };
        let Appended { status, last } = self.call(&append).await?;
        let file = OpenFile { path: path.clone(), id: status.id, writer };
        let mut writer = FileWriter::new(Lease::start(self, file, status), WriteMode::Append);
        if let Some(last) = last
            && let Err(error) = writer.reopen(last).await
        {
            writer.clean_up().await;
            return Err(error);
        }
        Ok(writer)
    }

    /// Refuses now, before any data is sent, a target that the final rename would refuse.
    async fn directory_for_draft(&self, path: &DfsPath, overwrite: bool) -> Result<DfsPath> {
        let is_a_directory = || Error::IsADirectory { path: path.clone() };
        match self.status(path).await {
            Ok(status) if status.is_dir() => Err(is_a_directory()),
            Ok(_) if !overwrite => Err(Error::AlreadyExists { path: path.clone() }),
            Ok(_) | Err(Error::NotFound { .. }) => path.parent().ok_or_else(is_a_directory),
            Err(error) => Err(error),
        }
    }
}

/// The caller does not know the draft's path, so errors name the target instead.
fn with_target_path(target: &DfsPath, draft: &DfsPath, mut error: Error) -> Error {
    if let Error::NotFound { path }
    | Error::NotADirectory { path }
    | Error::PermissionDenied { path, .. }
    | Error::NameQuotaExceeded { path, .. } = &mut error
        && path == draft
    {
        path.clone_from(target);
    }
    error
}
