//! `dfs truncate`.

use std::time::Duration;

use anyhow::{anyhow, ensure};
use dfs_client::Closure;
use tokio::time::sleep;

use crate::shell::operands::Operand;
use crate::shell::{FileCommand, Shell, print_change};
use crate::terminal::print_error;
use crate::units::parse_size;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Hadoop counts a length past the end as bad usage.
const BAD_USAGE: u8 = 2;

#[derive(clap::Args)]
pub(crate) struct Truncate {
    /// Wait until the DataNodes have cut the last block, and the file can be written again
    #[arg(short, long)]
    wait: bool,
    /// How many bytes to keep
    #[arg(value_parser = parse_size)]
    length: u64,
    /// Files or globs
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl FileCommand for Truncate {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let files = shell.expand(&self.paths).await?;
        if let Some(short) = files.iter().find(|file| file.status.length < self.length && !file.status.is_dir()) {
            print_error(&anyhow!(
                "{}: holds only {} bytes, and cannot be made longer",
                short.display_path(),
                short.status.length
            ));
            shell.exit_code.set(BAD_USAGE);
            return Ok(());
        }
        let mut recovering = Vec::new();
        for file in files {
            match shell.ok_or_report(shell.client.truncate(&file.status.path, self.length).await)? {
                Some(Closure::Closed) => print_change(self.done(&file))?,
                Some(Closure::Recovering) if self.wait => recovering.push(file),
                Some(Closure::Recovering) => print_change(format_args!(
                    "Truncating {} to length: {}. Wait for block recovery to complete before further updating this file.",
                    file.display_path(),
                    self.length
                ))?,
                None => {}
            }
        }
        for file in recovering {
            shell.ok_or_report(self.wait_for(shell, &file).await)?;
        }
        Ok(())
    }
}

impl Truncate {
    async fn wait_for(&self, shell: &Shell, file: &Operand) -> anyhow::Result<()> {
        print_change(format_args!("Waiting for {} ...", file.display_path()))?;
        loop {
            let now = shell.client.status(&file.status.path).await?;
            ensure!(now.id == file.status.id, "{}: was replaced meanwhile", now.path);
            if !now.open {
                return Ok(print_change(self.done(file))?);
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    fn done(&self, file: &Operand) -> String {
        format!("Truncated {} to length: {}", file.display_path(), self.length)
    }
}
