//! `dfs setrep`.

use std::time::Duration;

use anyhow::ensure;
use dfs_client::FileStatus;
use dfs_types::cluster::Duty;
use futures::StreamExt;
use tokio::time::sleep;

use crate::shell::operands::Operand;
use crate::shell::walk::change_tree;
use crate::shell::{FileCommand, Shell, print_change};
use crate::terminal::{StdoutError, print_raw, printable};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub(crate) struct Setrep {
    /// Change every file below each directory, which is always done
    #[arg(short = 'R')]
    _recursive: bool,
    /// Wait until every block has exactly that many replicas
    #[arg(short, long)]
    wait: bool,
    /// How many DataNodes should hold each block
    #[arg(value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    replication: u16,
    /// Files, directories or globs
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl FileCommand for Setrep {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let mut to_wait_for = Vec::new();
        for Operand { status, style } in shell.expand(&self.paths).await? {
            let mut outcomes = change_tree(&shell.client, status, true, |entry| self.set(shell, entry));
            while let Some(outcome) = outcomes.next().await {
                let Some(status) = shell.ok_or_report(outcome)?.flatten() else { continue };
                let file = Operand { status, style: style.clone() };
                print_change(format_args!("Replication {} set: {}", self.replication, file.display_path()))?;
                if self.wait {
                    to_wait_for.push(file);
                }
            }
        }
        for file in to_wait_for {
            let waiting = format!("Waiting for {} ...", printable(&file.display_path()));
            print_raw(waiting).or_else(StdoutError::ignore_broken_pipe)?;
            self.wait_for(shell, &file.status).await?;
            print_change(" done")?;
        }
        Ok(())
    }
}

impl Setrep {
    /// Sets a file's replication and returns the file. Skips a directory.
    async fn set(&self, shell: &Shell, entry: FileStatus) -> dfs_client::Result<Option<FileStatus>> {
        if entry.is_dir() {
            return Ok(None);
        }
        shell.client.set_replication(&entry.path, self.replication).await?;
        Ok(Some(entry))
    }

    /// Fails if the replication cannot be reached, where Hadoop would wait for ever.
    async fn wait_for(&self, shell: &Shell, file: &FileStatus) -> anyhow::Result<()> {
        let path = &file.path;
        let wanted = usize::from(self.replication);
        loop {
            let blocks = shell.client.locate(file).await?;
            if blocks.iter().all(|block| block.locations.len() == wanted && !block.corrupt) {
                return Ok(());
            }
            let is_lost = blocks.iter().any(|block| block.locations.is_empty() || block.corrupt);
            ensure!(!is_lost, "{path}: a block has no good replica to copy; see `dfs fsck`");
            let datanodes = shell.client.cluster().await?.datanodes;
            let in_service = datanodes.iter().filter(|node| node.live && node.duty == Duty::InService).count();
            ensure!(
                in_service >= wanted,
                "{path}: {wanted} replicas need as many DataNodes, and {in_service} are in service"
            );
            sleep(POLL_INTERVAL).await;
        }
    }
}
