//! `dfs job logs`: why attempts failed, and what their commands wrote to standard error.

use std::collections::BTreeSet;

use dfs_client::jobs::{AttemptReport, AttemptState, JobId};
use dfs_client::{Client, DfsPath, Error};
use futures::TryStreamExt;
use serde::Serialize;

use crate::terminal::{StdoutError, print, print_json, print_stderr};

#[derive(clap::Args)]
pub(super) struct Logs {
    id: String,
    /// Show only the attempts that failed
    #[arg(long)]
    failed: bool,
}

#[derive(Serialize)]
struct Entry {
    #[serde(flatten)]
    attempt: AttemptReport,
    log: String,
}

impl Logs {
    pub(super) async fn show(&self, client: &Client, json: bool) -> anyhow::Result<()> {
        let id = JobId(self.id.clone());
        let attempts = client.job_attempts(&id).await?;
        let dir = id.logs_dir()?;
        let stored: BTreeSet<DfsPath> = match client.list(&dir).map_ok(|file| file.path).try_collect().await {
            Err(Error::NotFound { .. }) => BTreeSet::new(),
            listed => listed?,
        };
        let mut shown = false;
        for attempt in attempts.into_iter().filter(|attempt| !self.failed || attempt.state == AttemptState::Failed) {
            let path = dir.child(&format!("{}-{}-{}", attempt.stage, attempt.task, attempt.attempt))?;
            let log = if stored.contains(&path) { read(client, &path).await? } else { String::new() };
            if !log.is_empty() || attempt.error.is_some() {
                let entry = Entry { attempt, log };
                if json {
                    print_json(&entry)?
                } else {
                    entry.print()?
                }
                shown = true;
            }
        }
        if !shown {
            let nor = if self.failed { "" } else { ", or written to standard error" };
            print_stderr(format_args!("No attempt of {id} has failed{nor}."));
        }
        Ok(())
    }
}

async fn read(client: &Client, path: &DfsPath) -> dfs_client::Result<String> {
    let mut reader = client.open(path).await?;
    let mut bytes = Vec::new();
    while let Some(chunk) = reader.read().await? {
        bytes.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl Entry {
    fn print(&self) -> Result<(), StdoutError> {
        let AttemptReport { stage, task, attempt, worker, state, error, .. } = &self.attempt;
        let state = format!("{state:?}").to_lowercase();
        print(format_args!("==> stage {stage}, task {task}, attempt {attempt}, on {worker}: {state} <=="))?;
        self.log.lines().try_for_each(|line| print(line.replace('\t', "    ")))?;
        error.iter().try_for_each(|error| print(format_args!("dfs: {error}")))
    }
}
