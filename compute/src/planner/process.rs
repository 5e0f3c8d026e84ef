//! The scheduler's handle on one planner process: it sends requests, monitors usage, and kills the child at a limit.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use dfs_net::security::Trust;
use humantime::format_duration;
use rustix::process::Signal;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::{Instant, sleep};

use super::Request;
use crate::error::{Result, TaskError, fatal};

/// Between two checks, a planner can overshoot its memory limit by some tens of megabytes.
const WATCH_INTERVAL: Duration = Duration::from_millis(10);
/// Includes waiting for the NameNode and the DataNodes. The request's token outlasts it.
const MAX_WALL_TIME: Duration = Duration::from_mins(10);
/// A planner that has grown past this is not used again, so that idle ones stay small.
const MAX_IDLE_BYTES: u64 = 128 << 20;
const ADVICE: &str = "make the query smaller, split it into several jobs, or raise the scheduler's";

/// What the planning of one job may use.
#[derive(Debug, Clone, Copy)]
pub struct PlanningLimits {
    /// CPU time, so that neither a busy machine nor a slow disk gets a query refused.
    pub time: Duration,
    pub memory: u64,
}

/// Dropping it kills the child.
pub(super) struct Process {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Process {
    pub(super) async fn start(trust: Option<&Trust>) -> io::Result<Self> {
        let mut command = Command::new(own_executable()?);
        command.arg0("dfs").arg("planner").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn()?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both were piped");
        send(&mut input, &trust).await?;
        Ok(Self { child, input, output: BufReader::new(output) })
    }

    /// Returns the reply line. After an error, the process must not be reused.
    pub(super) async fn call(&mut self, request: &Request, limits: PlanningLimits) -> Result<Vec<u8>> {
        let watch = watch(self.child.id(), limits);
        let mut answer = Vec::new();
        let exchange = async {
            send(&mut self.input, request).await?;
            self.output.read_until(b'\n', &mut answer).await
        };
        let read = tokio::select! {
            biased;
            error = watch => return Err(error),
            read = exchange => read,
        };
        if read.is_ok() && answer.ends_with(b"\n") { Ok(answer) } else { Err(self.cause_of_death().await) }
    }

    pub(super) fn is_reusable(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
            && Usage::of(self.child.id()).is_none_or(|usage| usage.memory <= MAX_IDLE_BYTES)
    }

    async fn cause_of_death(&mut self) -> TaskError {
        let crashes = [Signal::ABORT, Signal::SEGV, Signal::BUS].map(Signal::as_raw);
        match self.child.wait().await {
            Ok(status) if status.signal().is_some_and(|signal| crashes.contains(&signal)) => {
                fatal!("planning ran out of stack or memory; make the query smaller, or split it into several jobs")
            }
            Ok(status) => TaskError::Transient(format!("the planner's process ended with {status}")),
            Err(error) => TaskError::Transient(format!("the planner's process was lost: {error}")),
        }
    }
}

/// The program that is running, even if an upgrade has since replaced or removed its file.
fn own_executable() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

async fn send(input: &mut ChildStdin, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    input.write_all(&line).await
}

/// Returns once the process has passed a limit.
async fn watch(pid: Option<u32>, limits: PlanningLimits) -> TaskError {
    let start = Instant::now();
    let before = Usage::of(pid);
    loop {
        sleep(WATCH_INTERVAL).await;
        let used = match before.zip(Usage::of(pid)) {
            Some((before, now)) => Usage { time: now.time.saturating_sub(before.time), ..now },
            // Without `/proc`, fall back to wall-clock time.
            None => Usage { time: start.elapsed(), memory: 0 },
        };
        if used.time > limits.time {
            let limit = format_duration(limits.time);
            return fatal!("planning takes more than its limit of {limit}; {ADVICE} --planning-time");
        } else if used.memory > limits.memory {
            return fatal!(
                "planning needs more than its limit of {} MiB; {ADVICE} --planning-memory",
                limits.memory >> 20
            );
        } else if start.elapsed() > MAX_WALL_TIME {
            let limit = format_duration(MAX_WALL_TIME);
            return fatal!("listing and sampling the sources takes more than its limit of {limit}; name fewer files");
        }
    }
}

#[derive(Clone, Copy)]
struct Usage {
    time: Duration,
    memory: u64,
}

impl Usage {
    fn of(pid: Option<u32>) -> Option<Self> {
        // The unit of times in `/proc`, whatever the kernel's own tick.
        const TICK: Duration = Duration::from_millis(10);
        // After the name in brackets, `utime` and `stime` follow this many fields.
        const FIELDS_BEFORE_TIMES: usize = 11;
        let read = |file| std::fs::read_to_string(format!("/proc/{}/{file}", pid?)).ok();
        let stat = read("stat")?;
        let status = read("status")?;
        let times = stat.rsplit_once(')')?.1.split_whitespace().skip(FIELDS_BEFORE_TIMES).take(2);
        let ticks: u32 = times.map(|ticks| ticks.parse::<u32>().ok()).sum::<Option<_>>()?;
        // A process that has just exited has no `RssAnon` line.
        let resident = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"));
        let kibibytes = match resident {
            Some(size) => size.trim().parse::<u64>().ok()?,
            None => 0,
        };
        Some(Self { time: TICK * ticks, memory: kibibytes << 10 })
    }
}
