//! `dfs expunge`.

use crate::shell::{FileCommand, Shell};

#[derive(clap::Args)]
pub(crate) struct Expunge {
    /// Delete everything in the trash, not only what has expired
    #[arg(long)]
    immediate: bool,
}

impl FileCommand for Expunge {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        Ok(shell.client.expunge(self.immediate).await?)
    }
}
