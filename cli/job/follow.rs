//! Waits for a job to end, with a progress bar if standard error is a terminal.

use std::time::{Duration, Instant};

use anyhow::Context;
use dfs_client::jobs::{JobId, JobReport, JobState};
use dfs_client::{Client, Error};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::signals::StopSignals;

const REDRAW_INTERVAL: Duration = Duration::from_millis(250);
/// The long poll's timeout when there is no progress bar to update.
const LONG_POLL_TIMEOUT: Duration = Duration::from_secs(20);
/// Long enough for a scheduler or NameNode to be restarted, after which the job goes on.
const MAX_OUTAGE: Duration = Duration::from_secs(120);

pub(crate) async fn follow(client: &Client, id: &JobId) -> anyhow::Result<JobReport> {
    let style =
        ProgressStyle::with_template("{wide_bar} {pos} of {len} tasks, {elapsed}{msg}").expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let wait = if bar.is_hidden() { LONG_POLL_TIMEOUT } else { REDRAW_INTERVAL };
    let mut last_reply = Instant::now();
    loop {
        match client.job(id, wait).await {
            Ok(report) if report.state != JobState::Running => return Ok(report),
            Ok(JobReport { stages, .. }) => {
                last_reply = Instant::now();
                bar.set_length(stages.iter().map(|stage| stage.tasks).sum());
                bar.set_position(stages.iter().map(|stage| stage.succeeded).sum());
                bar.set_message(format!(", {} running", stages.iter().map(|stage| stage.running).sum::<u64>()));
            }
            Err(error) if is_outage(&error) && last_reply.elapsed() > MAX_OUTAGE => {
                return Err(error).with_context(|| format!("lost sight of {id}, which may yet finish"));
            }
            Err(error) if is_outage(&error) => {
                bar.set_message(", waiting for the cluster");
                tokio::time::sleep(REDRAW_INTERVAL).await;
            }
            Err(error) => return Err(error.into()),
        }
    }
}

fn is_outage(error: &Error) -> bool {
    matches!(error, Error::Unreachable { .. } | Error::NoScheduler | Error::SchedulerReplaced | Error::TryAgain { .. })
}

/// Kills the job after the command was interrupted. A second signal abandons the call.
pub(crate) async fn kill(client: &Client, id: &JobId, signals: &mut StopSignals) -> anyhow::Result<JobReport> {
    let killed = signals.interrupt(async { Ok(client.kill_job(id).await?) }).await;
    killed.with_context(|| format!("{id} may still be running; stop it with `dfs job kill`"))
}
