//! `dfs concat`.

use anyhow::ensure;
use dfs_client::Ownership;

use crate::shell::operands::Operand;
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
        let target = shell.expand_one(&self.target).await?.status;
        let mut sources = Vec::new();
        for Operand { status: source, .. } in shell.expand(&self.sources).await? {
            ensure!(
                !Ownership::of(&source).is_exposed_by(&Ownership::of(&target)),
                "{}: more users can read {}; give both the same group and mode first",
                source.path,
                target.path
            );
            sources.push(source.path);
        }
        // Concatenating only the sources that were found would leave a gap that cannot be filled later.
        if shell.has_failed() {
            return Ok(());
        }
        Ok(shell.client.concat(&target.path, &sources).await?)
    }
}
