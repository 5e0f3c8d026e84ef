//! `dfs head`.

use super::copy_to_stdout;
use crate::shell::{FileCommand, Shell};
use crate::units::parse_size;

#[derive(clap::Args)]
pub(crate) struct Head {
    /// How much to write
    #[arg(short = 'c', long, value_name = "SIZE", default_value = "1k", value_parser = parse_size)]
    bytes: u64,
    /// A file
    path: String,
}

impl FileCommand for Head {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let mut reader = shell.reader(shell.expand_one(&self.path).await?.status).await?;
        reader.set_limit(self.bytes);
        copy_to_stdout(reader.into_stream()).await
    }
}
