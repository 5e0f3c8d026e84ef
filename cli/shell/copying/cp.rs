//! `dfs cp`.

use anyhow::ensure;
use dfs_client::{DfsPath, FileStatus};
use futures::StreamExt;

use super::attributes::Attributes;
use super::upload::{Plan, Source, Upload, UploadOptions};
use crate::shell::operands::Destination;
use crate::shell::walk::walk_to_copy;
use crate::shell::{FileCommand, Shell};

#[derive(clap::Args)]
pub(crate) struct Cp {
    #[command(flatten)]
    upload: UploadOptions,
    /// Files, directories or globs
    #[arg(required = true, value_name = "SRC")]
    sources: Vec<String>,
    /// A new name, or a directory to copy into
    #[arg(value_name = "DST")]
    destination: String,
}

impl FileCommand for Cp {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let sources = shell.expand(&self.sources).await?;
        if sources.is_empty() {
            return Ok(());
        }
        let destination = shell.destination(&self.destination, sources.len().max(self.sources.len())).await?;
        let mut plan = Plan::default();
        for source in sources {
            shell.ok_or_report(self.add_source(shell, source.status, &destination, &mut plan).await)?;
        }
        self.upload.run(shell, plan).await
    }
}

impl Cp {
    async fn add_source(
        &self,
        shell: &Shell,
        source: FileStatus,
        to: &Destination,
        plan: &mut Plan,
    ) -> anyhow::Result<()> {
        ensure!(!source.path.is_root(), "cannot copy / into itself");
        let from = source.path.clone();
        let root = to.of(source.path.name())?;
        // Copying a file onto itself is how its block size is changed, and is safe only through a temporary file.
        ensure!(root != from || !self.upload.direct, "{from}: -d would destroy it before it is read");
        ensure!(root == from || !root.starts_with(&from), "cannot copy {from} to {root}, which lies inside it");
        plan.claim(&from, &root)?;
        if source.is_dir() {
            Attributes::from(source.clone()).make_directory(&shell.client, &root, self.upload.preserve).await?;
        }
        let mut entries = walk_to_copy(&shell.client, source);
        while let Some(entry) = entries.next().await {
            let Some(entry) = shell.ok_or_report(entry)? else { continue };
            let target =
                entry.path.names().skip(from.names().count()).try_fold(root.clone(), |path, name| path.child(name));
            shell.ok_or_report(target.map(|target| add_entry(plan, entry, target)))?;
        }
        Ok(())
    }
}

fn add_entry(plan: &mut Plan, entry: FileStatus, target: DfsPath) {
    let attributes = Attributes::from(entry.clone());
    if entry.is_dir() {
        plan.directories.push((target, attributes));
    } else {
        let length = Some(entry.length);
        plan.uploads.push(Upload { source: Source::Cluster(entry), length, attributes: Some(attributes), target });
    }
}
