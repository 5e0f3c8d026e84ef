//! `dfs text`.

use dfs_compute::as_text;

use super::copy_to_stdout;
use crate::shell::{FileCommand, Shell};

#[derive(clap::Args)]
pub(crate) struct Text {
    /// Files or globs
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl FileCommand for Text {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        for operand in shell.expand(&self.paths).await? {
            shell.ok_or_report(async { copy_to_stdout(as_text(shell.reader(operand.status).await?)).await }.await)?;
        }
        Ok(())
    }
}
