//! `dfs getmerge`.

use std::path::PathBuf;

use dfs_client::{FileStatus, is_draft};
use futures::TryStreamExt;

use super::temp_file::{TempFile, local_mode};
use crate::shell::{FileCommand, Shell};
use crate::signals::StopSignals;

#[derive(clap::Args)]
pub(crate) struct Getmerge {
    /// Add a newline after each file
    #[arg(long, alias = "nl")]
    newline: bool,
    /// Add no newline after an empty file
    #[arg(long)]
    skip_empty_file: bool,
    /// Files or globs; a directory stands for the files directly inside it
    #[arg(required = true, value_name = "SRC")]
    sources: Vec<String>,
    /// The local file to write, which is replaced if it exists
    #[arg(value_name = "DST")]
    destination: PathBuf,
}

impl FileCommand for Getmerge {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let mut files = Vec::new();
        for source in shell.expand(&self.sources).await? {
            // Listing a file returns that file.
            let entries: Vec<_> = shell.client.list(&source.status.path).try_collect().await?;
            files.extend(
                entries
                    .into_iter()
                    .filter(|entry| !entry.is_dir() && (entry.id == source.status.id || !is_draft(entry))),
            );
        }
        // Write nothing if a source is missing: a partial merge would look complete.
        if shell.has_failed() {
            return Ok(());
        }
        shell.progress.start(Some(files.iter().map(|file| file.length).sum()));
        StopSignals::catch()?.interrupt(self.merge(shell, files)).await
    }
}

impl Getmerge {
    async fn merge(self, shell: &Shell, files: Vec<FileStatus>) -> anyhow::Result<()> {
        let allowed = files.iter().fold(0o777, |mode, file| mode & local_mode(file));
        let temp_file = TempFile::beside(self.destination, true, allowed, None)?;
        for file in files {
            let skipped = self.skip_empty_file && file.length == 0;
            temp_file.append(shell, file).await?;
            if self.newline && !skipped {
                temp_file.append_newline()?;
            }
        }
        temp_file.commit().await
    }
}
