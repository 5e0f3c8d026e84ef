//! `dfs mv`.

use dfs_client::{DfsPath, Error};

use crate::shell::operands::Destination;
use crate::shell::{FileCommand, Shell};

#[derive(clap::Args)]
pub(crate) struct Mv {
    /// Files, directories or globs
    #[arg(required = true, value_name = "SRC")]
    sources: Vec<String>,
    /// A new name, or a directory to move into
    #[arg(value_name = "DST")]
    destination: String,
}

impl FileCommand for Mv {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let sources = shell.expand(&self.sources).await?;
        if sources.is_empty() {
            return Ok(());
        }
        let destination = shell.destination(&self.destination, sources.len().max(self.sources.len())).await?;
        for source in sources {
            shell.ok_or_report(rename(shell, &source.status.path, &destination).await)?;
        }
        Ok(())
    }
}

async fn rename(shell: &Shell, from: &DfsPath, destination: &Destination) -> dfs_client::Result<()> {
    let to = destination.of(from.name())?;
    if to == *from {
        return Err(Error::AlreadyExists { path: to });
    }
    shell.client.rename(from, &to, false).await
}
