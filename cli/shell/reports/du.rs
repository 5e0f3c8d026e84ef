//! `dfs du`, and the totals that `dfs count` shows too.

use dfs_client::{DfsPath, FileStatus, Summary};
use futures::{StreamExt, TryStreamExt};
use serde::Serialize;

use super::{SizeFormat, widths};
use crate::shell::operands::Operand;
use crate::shell::walk::MAX_CONCURRENT_CALLS;
use crate::shell::{FileCommand, Shell};
use crate::terminal::{print, print_json};

const HEADER: [&str; 3] = ["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"];

#[derive(clap::Args)]
pub(crate) struct Du {
    /// Show a directory's total, not its entries'
    #[arg(short)]
    summarize: bool,
    #[command(flatten)]
    sizes: SizeFormat,
    /// Print a header
    #[arg(short = 'v', conflicts_with = "json")]
    header: bool,
    /// Print one JSON array
    #[arg(long)]
    json: bool,
    /// Files, directories or globs
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct PathSummary {
    path: DfsPath,
    #[serde(flatten)]
    pub(super) summary: Summary,
    #[serde(skip)]
    pub(super) display_path: String,
}

impl PathSummary {
    pub(super) async fn of(shell: &Shell, operand: Operand) -> dfs_client::Result<Self> {
        let summary = shell.client.summary(&operand.status.path).await?;
        Ok(Self { display_path: operand.display_path(), path: operand.status.path, summary })
    }
}

impl FileCommand for Du {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let mut totals = Vec::new();
        for operand in shell.expand(&self.paths).await? {
            if self.summarize {
                totals.extend(shell.ok_or_report(PathSummary::of(shell, operand).await)?);
                continue;
            }
            let total = |status: FileStatus| PathSummary::of(shell, Operand { status, style: operand.style.clone() });
            let mut entries = shell.client.list(&operand.status.path).map_ok(total).try_buffered(MAX_CONCURRENT_CALLS);
            while let Some(entry) = entries.next().await {
                totals.extend(shell.ok_or_report(entry)?);
            }
        }
        if self.json { print_json(&totals) } else { self.print(totals) }
    }
}

impl Du {
    fn print(&self, totals: Vec<PathSummary>) -> anyhow::Result<()> {
        let row = |PathSummary { summary, display_path, .. }| {
            [self.sizes.show(summary.length), self.sizes.show(summary.space), display_path]
        };
        let header = self.header.then(|| HEADER.map(str::to_owned));
        let rows: Vec<_> = header.into_iter().chain(totals.into_iter().map(row)).collect();
        let [length_width, space_width, _] = widths(&rows);
        for [length, space, path] in rows {
            print(format_args!("{length:length_width$}  {space:space_width$}  {path}"))?;
        }
        Ok(())
    }
}
