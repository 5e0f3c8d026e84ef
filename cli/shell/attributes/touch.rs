//! `dfs touch`, and Hadoop's `touchz`.

use anyhow::{Context, ensure};
use chrono::{Local, NaiveDateTime, Utc};
use dfs_client::{Error, FileStatus};

use crate::shell::{FileCommand, Shell};

#[derive(clap::Args)]
pub(crate) struct Touch {
    /// Set only the time of last access
    #[arg(short)]
    accessed: bool,
    /// Set only the time of last change
    #[arg(short)]
    modified: bool,
    /// Use this local time rather than the present
    #[arg(short, value_name = "YYYYMMDD:HHMMSS", value_parser = parse_time)]
    time: Option<u64>,
    /// Make no file that is missing
    #[arg(short = 'c', long)]
    no_create: bool,
    /// Files, directories or globs
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl FileCommand for Touch {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let time = self.time.unwrap_or_else(now);
        let modified = (self.modified || !self.accessed).then_some(time);
        let accessed = (self.accessed || !self.modified).then_some(time);
        for argument in &self.paths {
            let entries = shell.ok_or_report(find_or_create(shell, argument, !self.no_create).await)?;
            for entry in entries.unwrap_or_default() {
                shell.ok_or_report(shell.client.set_times(&entry.path, modified, accessed).await)?;
            }
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub(crate) struct Touchz {
    /// Files or globs
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl FileCommand for Touchz {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        for argument in &self.paths {
            let entries = shell.ok_or_report(find_or_create(shell, argument, true).await)?;
            for entry in entries.unwrap_or_default() {
                shell.ok_or_report(touch_if_empty(shell, entry).await)?;
            }
        }
        Ok(())
    }
}

async fn touch_if_empty(shell: &Shell, entry: FileStatus) -> anyhow::Result<()> {
    ensure!(!entry.is_dir(), Error::IsADirectory { path: entry.path });
    ensure!(entry.length == 0, "{}: is not empty", entry.path);
    let time = Some(now());
    Ok(shell.client.set_times(&entry.path, time, time).await?)
}

/// A glob that matches nothing is an error, not the name of a file to create.
async fn find_or_create(shell: &Shell, argument: &str, create: bool) -> anyhow::Result<Vec<FileStatus>> {
    let found = shell.matches(argument).await?;
    if !found.is_empty() || !create {
        return Ok(found.into_iter().map(|operand| operand.status).collect());
    }
    ensure!(!argument.contains(['*', '?', '[', '{', '\\']), shell.not_found_error(argument));
    let writer = shell.client.create(&shell.resolve(argument).await?, shell.properties.create_options()).await?;
    Ok(vec![writer.close().await?])
}

fn now() -> u64 {
    Utc::now().timestamp_millis().unsigned_abs()
}

fn parse_time(text: &str) -> anyhow::Result<u64> {
    let time = NaiveDateTime::parse_from_str(text, "%Y%m%d:%H%M%S").ok().context("write it as 20200131:235959")?;
    let time = time.and_local_timezone(Local).earliest().context("the clocks skipped that time")?;
    time.timestamp_millis().try_into().ok().context("it lies before 1970")
}
