//! `dfs cat`.

use super::copy_to_stdout;
use crate::shell::{FileCommand, Shell};

#[derive(clap::Args)]
pub(crate) struct Cat {
    /// Files or globs
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl FileCommand for Cat {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        for operand in shell.expand(&self.paths).await? {
            shell.ok_or_report(
                async { copy_to_stdout(shell.reader(operand.status).await?.into_stream()).await }.await,
            )?;
        }
        Ok(())
    }
}
