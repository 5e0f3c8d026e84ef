//! `dfs get`.

use std::collections::HashSet;
use std::fs::DirBuilder;
use std::num::NonZeroUsize;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use dfs_client::FileStatus;
use futures::{StreamExt, TryStreamExt, stream};

use super::temp_file::{TempFile, local_mode};
use crate::shell::walk::walk_to_copy;
use crate::shell::{FileCommand, Shell};
use crate::signals::StopSignals;

#[derive(clap::Args)]
#[command(override_usage = "dfs get [OPTIONS] <SRC>... [DST]")]
pub(crate) struct Get {
    /// Replace local files that exist
    #[arg(short, long)]
    force: bool,
    /// Keep each file's permissions and times
    #[arg(short, long)]
    preserve: bool,
    /// How many files to copy at once
    #[arg(short, long, value_name = "N", default_value = "8")]
    threads: NonZeroUsize,
    /// Files, directories or globs; then the local path that they go to, by default the current directory
    #[arg(required = true, value_name = "SRC")]
    paths: Vec<String>,
}

impl FileCommand for Get {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let files = self.plan(shell).await?;
        shell.progress.start(Some(files.iter().map(|(file, _)| file.length).sum()));
        let fetch = |(file, target)| async { shell.ok_or_report(self.fetch(shell, file, target).await).map(drop) };
        let copying = stream::iter(files).map(Ok).try_for_each_concurrent(self.threads.get(), fetch);
        // A signal drops the downloads, which deletes their temporary files.
        StopSignals::catch()?.interrupt(copying).await
    }
}

impl Get {
    /// Makes the local directories, and pairs each file with its target.
    async fn plan(&self, shell: &Shell) -> anyhow::Result<Vec<(FileStatus, PathBuf)>> {
        let (globs, argument) = match &self.paths[..] {
            [globs @ .., last] if !globs.is_empty() => (globs, last.as_str()),
            globs => (globs, "."),
        };
        let sources = shell.expand(globs).await?;
        let destination = Path::new(argument);
        let inside = destination.is_dir();
        let only_a_name = sources.len() <= 1 && globs.len() == 1 && !argument.ends_with('/');
        ensure!(inside || only_a_name, "{argument}: is not a directory");
        let mut files = Vec::new();
        let mut roots = HashSet::new();
        for source in sources {
            let root = if inside { destination.join(source.status.path.name()) } else { destination.to_owned() };
            let planned = async {
                ensure!(
                    roots.insert(root.clone()),
                    "{}: an earlier source goes to {}",
                    source.status.path,
                    root.display()
                );
                plan_tree(shell, source.status, &root, &mut files).await
            };
            shell.ok_or_report(planned.await)?;
        }
        Ok(files)
    }

    async fn fetch(&self, shell: &Shell, file: FileStatus, target: PathBuf) -> anyhow::Result<()> {
        let temp_file = TempFile::beside(target, self.force, local_mode(&file), self.preserve.then(|| file.clone()))?;
        temp_file.append(shell, file).await?;
        temp_file.commit().await
    }
}

async fn plan_tree(
    shell: &Shell,
    source: FileStatus,
    root: &Path,
    files: &mut Vec<(FileStatus, PathBuf)>,
) -> anyhow::Result<()> {
    let depth = source.path.names().count();
    let mut entries = walk_to_copy(&shell.client, source);
    while let Some(entry) = entries.next().await {
        let Some(entry) = shell.ok_or_report(entry)? else { continue };
        let mut target = root.to_owned();
        target.extend(entry.path.names().skip(depth));
        if !entry.is_dir() {
            files.push((entry, target));
        } else if !target.is_dir() {
            DirBuilder::new()
                .mode(u32::from(local_mode(&entry)) | 0o700)
                .create(&target)
                .with_context(|| target.display().to_string())?;
        }
    }
    Ok(())
}
