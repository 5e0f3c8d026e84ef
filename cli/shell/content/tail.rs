//! `dfs tail`.

use std::time::Duration;

use tokio::time::sleep;

use super::copy_to_stdout;
use crate::shell::{FileCommand, Shell};
use crate::terminal::print_stderr;
use crate::units::parse_size;

#[derive(clap::Args)]
pub(crate) struct Tail {
    /// How much to write
    #[arg(short = 'c', long, value_name = "SIZE", default_value = "1k", value_parser = parse_size)]
    bytes: u64,
    /// Go on writing whatever is added to the file, until stopped
    #[arg(short, long)]
    follow: bool,
    /// How many milliseconds to wait between looks
    #[arg(short, long, value_name = "MILLIS", default_value_t = 1000, requires = "follow")]
    sleep: u64,
    /// A file
    path: String,
}

impl FileCommand for Tail {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let mut reader = shell.reader(shell.expand_one(&self.path).await?.status).await?;
        reader.seek(reader.status().length.saturating_sub(self.bytes));
        loop {
            let seen = reader.status().clone();
            let written_to = seen.length.max(reader.position());
            copy_to_stdout(reader.into_stream()).await?;
            if !self.follow {
                return Ok(());
            }
            sleep(Duration::from_millis(self.sleep)).await;
            reader = shell.client.open(&seen.path).await?;
            let now = reader.status();
            // An open file may seem shorter for a moment, while its last block is being recovered.
            if now.id != seen.id || (now.length < written_to && !now.open) {
                print_stderr(format_args!("{}: was replaced or cut short; following it from its start", seen.path));
            } else {
                reader.seek(written_to);
            }
        }
    }
}
