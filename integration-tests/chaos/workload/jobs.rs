//! A client that rewrites one table with job after job, kills some, and compares the table's rows with its own.
//!
//! Every row carries its job's number, so the output of a job that was killed, failed or ran twice shows.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use dfs_client::jobs::{JobId, JobReport, JobState};
use dfs_client::{Client, DfsPath, Error, Result};
use dfs_net::http::json_reply;
use fastrand::Rng;
use futures::TryStreamExt;
use reqwest::Method;
use serde_json::{Value, json};

use super::{Worker, read};
use crate::chaos::log;
use crate::chaos::servers::Servers;
use crate::wait::{block_on, wait_for, wait_until};

/// Not the other clients' user, so that a proxy can tell the tasks' calls from theirs.
const USER: &str = "joe";
const ROWS: u64 = 700;
const GROUPS: u64 = 50;
const PARTITIONS: u64 = 5;
const KILL_ONE_IN: u64 = 4;
const MAX_MILLIS_UNTIL_KILL: u64 = 600;
const MAX_LISTED_JOBS: usize = 10_000;
const POLL_WAIT: Duration = Duration::from_secs(1);

/// The rows of each directory, by its path within the table.
type Table = BTreeMap<String, Vec<String>>;

fn numbers() -> String {
    (0..ROWS).map(|n| format!("{n}\n")).collect()
}

/// The input is older than every copy of a directory, so any of them must serve it.
pub(super) fn check_input(client: &Client) {
    let bytes = wait_for("the input is read", || block_on(read(client, &"/numbers".parse().unwrap())).ok());
    assert!(bytes == numbers().as_bytes(), "/numbers has wrong bytes");
}

pub(super) fn prepare(servers: &Servers) {
    servers.dfs("put --block-size 1k - /numbers").stdin(numbers()).ok();
    servers.dfs("mkdir /tables").ok();
    servers.dfs(&format!("chown {USER} /tables")).ok();
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Query {
    /// Groups, joins and sorts, and replaces the whole table.
    Join,
    /// Each attempt partitions its rows differently, so reducers that saw different attempts lose or repeat rows.
    Command,
    /// Replaces two of the table's partitions.
    Partitions,
}

impl Query {
    pub(super) const ALL: [Self; 3] = [Self::Join, Self::Command, Self::Partitions];

    fn path(self) -> DfsPath {
        format!("/tables/{self:?}").parse().unwrap()
    }

    fn spec(self, job: u64) -> Value {
        let input = json!({"path": "/numbers", "format": "csv", "columns": ["n int"]});
        let output = json!({"path": self.path(), "overwrite": true});
        match self {
            Self::Join => {
                let sums = format!("SELECT n % {GROUPS} AS k, sum(n) AS total FROM input GROUP BY 1");
                let sql =
                    format!("SELECT {job} AS job, n, total FROM input JOIN ({sums}) ON n % {GROUPS} = k ORDER BY n");
                json!({"input": input, "sql": sql, "reducers": 2, "output": output})
            }
            Self::Command => {
                let map = r#"awk -v seed=$$ 'BEGIN { srand(seed) } { print int(rand() * 1000) "\t" $0 }'"#;
                let reduce = format!("cut -f2 | sed s/^/{job}:/");
                json!({"input": "/numbers", "map": {"run": map}, "reduce": {"run": reduce}, "reducers": 4, "output": output})
            }
            Self::Partitions => {
                let sql = format!(
                    "SELECT {job} AS job, n, n % {PARTITIONS} AS k FROM input WHERE (n + {job}) % {PARTITIONS} < 2"
                );
                let output = json!({"path": self.path(), "partition_by": ["k"], "overwrite": "partitions"});
                json!({"input": input, "sql": sql, "output": output})
            }
        }
    }

    /// The directories that the job replaces.
    fn output(self, job: u64) -> Table {
        let mut table = Table::new();
        for n in 0..ROWS {
            let (dir, row) = match self {
                Self::Join => {
                    let total: u64 = (n % GROUPS..ROWS).step_by(GROUPS as usize).sum();
                    (String::new(), format!("{job}\t{n}\t{total}"))
                }
                Self::Command => (String::new(), format!("{job}:{n}")),
                Self::Partitions if (n + job) % PARTITIONS < 2 => {
                    (format!("/k={}", n % PARTITIONS), format!("{job}\t{n}"))
                }
                Self::Partitions => continue,
            };
            table.entry(dir).or_default().push(row);
        }
        self.in_comparable_order(table)
    }

    fn in_comparable_order(self, mut table: Table) -> Table {
        table.values_mut().filter(|_| self != Self::Join).for_each(|rows| rows.sort());
        table
    }
}

pub(super) struct JobWorker {
    query: Query,
    client: Client,
    random: Rng,
    /// The job that has been accepted, and whose end has not been checked yet.
    current: Option<JobId>,
    /// The end that was reported for the current job, which must never change.
    reported_end: Option<JobState>,
    ended: Vec<(JobId, JobState)>,
    table: Table,
}

impl JobWorker {
    pub(super) fn new(query: Query, client: &Client, random: Rng) -> Self {
        let client = client.as_user(USER);
        Self { query, client, random, current: None, reported_end: None, ended: Vec::new(), table: Table::new() }
    }

    /// Every attempt has the same idempotency key, so the job runs once even if an attempt that failed took effect.
    async fn submit(&mut self, job: u64) -> Result<JobReport> {
        let namenode = self.random.choice(self.client.namenode_urls()).unwrap();
        let http = self.client.http();
        let query = [("user.name", USER), ("key", &format!("{:?}-{job}", self.query))];
        let request = http.request(Method::POST, &namenode, "/api/v1/jobs").query(&query).json(&self.query.spec(job));
        json_reply(http.send(request).await?).await
    }

    /// Takes note of an answer about the current job.
    fn observe(&mut self, answer: Result<JobReport>) -> Result<JobReport> {
        assert!(!matches!(answer, Err(Error::NoSuchJob { .. })), "an accepted job is lost: {answer:?}");
        let report = answer?;
        let end = Some(report.state).filter(|&state| state != JobState::Running);
        assert!(self.reported_end.is_none() || self.reported_end == end, "it was {:?}: {report:?}", self.reported_end);
        (self.current, self.reported_end) = (Some(report.id.clone()), end);
        Ok(report)
    }

    async fn check_table(&self) -> Result<()> {
        let root = self.query.path();
        let (mut found, mut dirs) = (Table::new(), vec![root.clone()]);
        while let Some(dir) = dirs.pop() {
            let entries: Vec<_> = match self.client.list(&dir).try_collect().await {
                Err(Error::NotFound { .. }) => Vec::new(),
                entries => entries?,
            };
            for entry in entries.into_iter().filter(|entry| !entry.path.name().starts_with('_')) {
                if entry.is_dir() {
                    dirs.push(entry.path);
                } else {
                    let text = String::from_utf8(read(&self.client, &entry.path).await?).unwrap();
                    let within = dir.to_string().split_off(root.to_string().len());
                    found.entry(within).or_default().extend(text.lines().map(str::to_owned));
                }
            }
        }
        let found = self.query.in_comparable_order(found);
        let (last, current) = (self.ended.last(), (&self.current, self.reported_end));
        assert!(
            found == self.table,
            "{root} has {}, not {}, after {last:?} and {current:?}",
            outline(&found),
            outline(&self.table)
        );
        Ok(())
    }
}

fn outline(table: &Table) -> String {
    format!("{:?}", table.iter().map(|(dir, rows)| (dir, rows.len(), rows.first())).collect::<Vec<_>>())
}

impl Worker for JobWorker {
    fn name(&self) -> String {
        format!("{:?}", self.query)
    }

    fn step(&mut self) -> Result<bool> {
        let job = self.ended.len() as u64;
        let answer = match &self.current {
            None => block_on(self.submit(job)),
            Some(id) if job % KILL_ONE_IN == 1 && self.reported_end.is_none() => {
                sleep(Duration::from_millis(self.random.u64(..MAX_MILLIS_UNTIL_KILL)));
                block_on(self.client.kill_job(id))
            }
            Some(id) => block_on(self.client.job(id, POLL_WAIT)),
        };
        let report = self.observe(answer)?;
        match report.state {
            JobState::Running => return Ok(false),
            JobState::Succeeded => self.table.extend(self.query.output(job)),
            JobState::Failed => {
                let error = report.error.unwrap_or_default();
                assert!(!error.contains("changed in the meantime"), "nobody else writes this table: {error}");
                log(format_args!("{} failed: {error}", report.id));
            }
            JobState::Killed => {}
        }
        block_on(self.check_table())?;
        self.ended.push((report.id, report.state));
        (self.current, self.reported_end) = (None, None);
        Ok(report.state == JobState::Succeeded)
    }

    fn check_at_rest(&mut self) {
        // One more job, since a submission that failed may have been accepted.
        let ended = self.ended.len();
        wait_until("the last job has ended", || self.step().is_ok() && self.ended.len() > ended);
        for (id, state) in &self.ended {
            assert_eq!(block_on(self.client.job(id, Duration::ZERO)).unwrap().state, *state, "the end of {id} changed");
        }
        let all = block_on(self.client.jobs(MAX_LISTED_JOBS)).unwrap();
        let ours = all.iter().filter(|report| report.output == self.query.path());
        let strays: Vec<_> = ours.filter(|report| self.ended.iter().all(|(id, _)| *id != report.id)).collect();
        assert!(strays.is_empty(), "a submission made a second job: {strays:?}");
        let count = |state| self.ended.iter().filter(|(_, end)| *end == state).count();
        let [succeeded, killed, failed] = [JobState::Succeeded, JobState::Killed, JobState::Failed].map(count);
        log(format_args!("{:?} jobs: {succeeded} succeeded, {killed} were killed, {failed} failed", self.query));
    }
}
