//! Waits for a job to be accepted and to end, with a progress bar if standard error is a terminal.

use std::path::Path;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use dfs_client::jobs::{JobId, JobReport, JobSpec, JobState};
use dfs_client::{Client, Error};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::signals::StopSignals;
use crate::terminal::print_stderr;

const REDRAW_INTERVAL: Duration = Duration::from_millis(250);
/// The long poll's timeout when there is no progress bar to update.
const LONG_POLL_TIMEOUT: Duration = Duration::from_secs(20);
/// Long enough for a scheduler or NameNode to be restarted, after which the job goes on.
const MAX_OUTAGE: Duration = Duration::from_secs(120);
/// How long an interrupted submission may go on, since only its answer gives the id by which to kill the job.
const SUBMISSION_GRACE: Duration = Duration::from_secs(30);

/// Submits a job, which at a busy cluster may take minutes. A signal ends the retries, and kills the job if there is one.
pub(crate) async fn submit(
    client: &Client,
    spec: &JobSpec,
    text: Option<&str>,
    spec_dir: &Path,
    signals: &mut StopSignals,
) -> anyhow::Result<JobReport> {
    let abandoned = AtomicBool::new(false);
    let mut submission = pin!(client.submit_job_as_written(spec, text, spec_dir, &abandoned));
    let interrupted = tokio::select! {
        report = &mut submission => return Ok(report?),
        interrupted = signals.next() => interrupted,
    };
    abandoned.store(true, Ordering::Relaxed);
    match signals.interrupt(async { Ok(tokio::time::timeout(SUBMISSION_GRACE, submission).await?) }).await {
        Ok(Ok(accepted)) => print_stderr(fate_after_kill(&kill(client, &accepted.id, signals).await?)),
        Err(_) | Ok(Err(Error::Unreachable { .. } | Error::SchedulerReplaced)) => {
            print_stderr("dfs: the job may have been accepted; see `dfs job list`");
        }
        Ok(Err(_refused)) => {}
    }
    Err(interrupted.into())
}

fn fate_after_kill(JobReport { id, state, error, output, .. }: &JobReport) -> String {
    match (state, error) {
        (JobState::Succeeded, _) => format!("dfs: {id} had already succeeded, and written {output}"),
        (_, Some(error)) => format!("dfs: {id} failed: {error}"),
        (_, None) => format!("dfs: {id} was killed, and {output} was left as it was"),
    }
}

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
