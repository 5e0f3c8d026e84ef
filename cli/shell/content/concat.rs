//! `dfs concat`.

use crate::shell::{FileCommand, Shell};

#[derive(clap::Args)]
pub(crate) struct Concat {
    /// The file to add to
    target: String,
    /// Files or globs, which are gone afterwards
    #[arg(required = true, value_name = "SRC")]
    sources: Vec<String>,
}

impl FileCommand for Concat {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let target = shell.expand_one(&self.target).await?.status.path;
        let sources: Vec<_> = shell.expand(&self.sources).await?.into_iter().map(|source| source.status.path).collect();
        // Concatenating only the sources that were found would leave a gap that cannot be filled later.
        if shell.has_failed() {
            return Ok(());
        }
        Ok(shell.client.concat(&target, &sources).await?)
    }
}
