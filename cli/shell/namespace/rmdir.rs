//! `dfs rmdir`.

use dfs_client::{Error, FileStatus};

use crate::shell::{FileCommand, Shell};

#[derive(clap::Args)]
pub(crate) struct Rmdir {
    /// Leave a directory that is not empty, without complaint
    #[arg(long)]
    ignore_fail_on_non_empty: bool,
    /// Directories or globs
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl FileCommand for Rmdir {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        for operand in shell.expand(&self.paths).await? {
            shell.ok_or_report(self.delete(shell, operand.status).await)?;
        }
        Ok(())
    }
}

impl Rmdir {
    async fn delete(&self, shell: &Shell, directory: FileStatus) -> dfs_client::Result<()> {
        if !directory.is_dir() {
            return Err(Error::NotADirectory { path: directory.path });
        }
        match shell.client.delete(&directory.path, false).await {
            Err(Error::NotEmpty { .. }) if self.ignore_fail_on_non_empty => Ok(()),
            deleted => deleted,
        }
    }
}
