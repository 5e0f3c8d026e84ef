//! `dfs admin backup` and `restore`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::pin::pin;

use anyhow::{Context, ensure};
use dfs_client::Client;
use futures::TryStreamExt;
use indicatif::BinaryBytes;
use tempfile::NamedTempFile;
use tokio::task::{block_in_place, spawn_blocking};

use crate::signals::StopSignals;
use crate::terminal::print;

#[derive(clap::Args)]
pub(super) struct Backup {
    /// Replace FILE if it exists, once the new backup is whole
    #[arg(short, long)]
    force: bool,
    file: PathBuf,
}

impl Backup {
    pub(super) async fn run(self, client: &Client) -> anyhow::Result<()> {
        let bytes = StopSignals::catch()?.interrupt(self.save(client)).await?;
        Ok(print(format_args!("Saved the namespace to {} ({})", self.file.display(), BinaryBytes(bytes)))?)
    }

    async fn save(&self, client: &Client) -> anyhow::Result<u64> {
        let shown = self.file.display();
        let cannot_write = || format!("cannot write {shown}");
        if let Ok(existing) = self.file.metadata() {
            ensure!(existing.is_file(), "{shown}: exists, and is not a regular file");
            ensure!(self.force, "{shown}: already exists; pass -f to replace it");
        }
        let directory = path::absolute(&self.file).with_context(cannot_write)?.with_file_name("");
        // Keep only the error's kind: its message names the temporary file, which the user never asked for.
        let mut temp_file = NamedTempFile::new_in(&directory)
            .map_err(|error| io::Error::from(error.kind()))
            .with_context(cannot_write)?;
        let mut download = pin!(client.backup().await?);
        let mut length = 0;
        while let Some(bytes) = download.try_next().await? {
            block_in_place(|| temp_file.as_file_mut().write_all(&bytes)).with_context(cannot_write)?;
            length += bytes.len() as u64;
        }
        block_in_place(|| self.commit(temp_file, &directory)).with_context(cannot_write)?;
        Ok(length)
    }

    fn commit(&self, temp_file: NamedTempFile, directory: &Path) -> io::Result<()> {
        temp_file.as_file().sync_all()?;
        if self.force {
            temp_file.persist(&self.file)?;
        } else {
            temp_file.persist_noclobber(&self.file)?;
        }
        File::open(directory)?.sync_all()
    }
}

#[derive(clap::Args)]
pub(super) struct Restore {
    /// The NameNode's new directory, which must be missing or empty
    #[arg(long)]
    dir: PathBuf,
    /// What `dfs admin backup` wrote
    file: PathBuf,
}

impl Restore {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let dir = self.dir.display().to_string();
        spawn_blocking(move || dfs_namenode::restore(&self.file, &self.dir)).await??;
        print(format_args!("Restored the namespace to {dir}. A NameNode that starts there stays in safe mode."))?;
        Ok(print(
            "Check it with `dfs fsck`. `dfs admin safemode leave` then deletes what was written after the backup.",
        )?)
    }
}
