//! `dfs mkdir`.

use dfs_client::Error;

use crate::shell::{FileCommand, Shell};

#[derive(clap::Args)]
pub(crate) struct Mkdir {
    /// Make missing parents too, and accept a directory that exists
    #[arg(short, long)]
    parents: bool,
    /// The directories to make
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl FileCommand for Mkdir {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        for argument in &self.paths {
            shell.ok_or_report(self.make(shell, argument).await)?;
        }
        Ok(())
    }
}

impl Mkdir {
    async fn make(&self, shell: &Shell, argument: &str) -> anyhow::Result<()> {
        let path = shell.resolve(argument).await?;
        if !self.parents && shell.status_if_present(&path).await?.is_some() {
            return Err(Error::AlreadyExists { path }.into());
        }
        Ok(shell.client.mkdir(&path, self.parents).await?)
    }
}
