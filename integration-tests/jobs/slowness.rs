//! Slow is not dead: a reset, a pause or a crowd costs a job none of its finished work.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use dfs_client::jobs::{JobState, parse_specs};
use futures::future::join_all;

use super::failures::with_words;
use super::{WORD_COUNT, sorted};
use crate::cluster::Cluster;
use crate::command::USER;
use crate::http;
use crate::proxy::Fault;
use crate::wait::{block_on, wait_until};

impl Cluster {
    /// How many attempts were not their task's first, in the stages before `end`.
    fn reruns(&self, id: &str, end: u64) -> usize {
        let attempts = self.get(&format!("/api/v1/jobs/{id}/attempts"));
        attempts.as_array().unwrap().iter().filter(|it| it["stage"].as_u64() < Some(end) && it["attempt"] != 0).count()
    }

    fn count_workers(&self, with: &str, value: bool) -> usize {
        self.get("/api/v1/workers").as_array().unwrap().iter().filter(|worker| worker[with] == value).count()
    }

    /// Submits a job, and returns once its maps are done. Its reducer waits for the local file `gate`.
    fn submit_gated(&self) -> String {
        let wait = format!("until test -e {}; do sleep 0.05; done; wc -l", self.local("gate").display());
        let spec =
            format!("input: /in\nmap: SELECT unnest(words(line)) FROM input\nreduce:\n  run: {wait}\noutput: /out");
        let id = self.job("submit", &spec, &[]).ok().trim().to_owned();
        wait_until("the reducer runs", || self.get(&format!("/api/v1/jobs/{id}"))["stages"][1]["running"] == 1);
        id
    }

    fn finish_gated(&self, id: &str) {
        self.write_local("gate", "");
        self.wait_for_job(id);
        assert_eq!(self.rows("/out").concat().trim(), "2000");
    }
}

#[test]
fn a_fetch_that_is_reset_or_cut_is_retried_and_no_task_runs_again() {
    let (mut cluster, counts) = with_words(&["--datanodes", "2", "--dead-after", "18s"]);
    let proxy = cluster.proxy_in_front_of("worker-0");
    wait_until("the worker has only its new address", || {
        cluster.count_workers("live", true) - cluster.count_workers("stale", true) == 2
            && cluster.count_workers("stale", true) + cluster.count_workers("live", false) == 1
    });
    for (number, fault) in [Fault::Reset, Fault::CutReply, Fault::LoseReply].into_iter().enumerate() {
        let injection = proxy.once("/shuffle/", fault);
        let output = format!("/out-{number}");
        let report = cluster.run_job(&(WORD_COUNT.replace("/out", &output) + "speculate: false"));
        assert!(injection.has_struck(), "{fault:?}");
        assert_eq!(cluster.reruns(report["id"].as_str().unwrap(), 2), 0, "{fault:?}");
        assert_eq!(sorted(cluster.rows(&output)), counts);
    }
}

#[test]
fn a_scheduler_that_is_paused_for_longer_than_its_timeout_loses_no_worker() {
    let (cluster, _) = with_words(&["--datanodes", "1", "--dead-after", "4s"]);
    let id = cluster.submit_gated();
    cluster.pause("scheduler");
    // The length of the pause is the fault.
    std::thread::sleep(Duration::from_secs(5));
    cluster.resume("scheduler");
    cluster.finish_gated(&id);
    assert_eq!(cluster.reruns(&id, 2), 0);
}

#[test]
fn a_worker_that_was_taken_for_dead_comes_back_with_its_map_output() {
    let (cluster, _) = with_words(&["--datanodes", "1", "--dead-after", "3s"]);
    let id = cluster.submit_gated();
    cluster.pause("worker-0");
    wait_until("the worker counts as dead", || cluster.count_workers("live", false) == 1);
    cluster.resume("worker-0");
    cluster.finish_gated(&id);
    assert_eq!(cluster.reruns(&id, 1), 0);
}

/// A server that runs under `ulimit -n`.
struct Limited(Child);

impl Limited {
    fn restart(cluster: &mut Cluster, name: &str, files: usize) -> Self {
        cluster.kill(name);
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("ulimit -n {files} && exec \"$@\"")).arg("sh").arg(env!("CARGO_BIN_EXE_dfs"));
        shell.args(&cluster.process(name).command[1..]).env("DFS_SUPERUSER", USER);
        let server = Self(shell.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        wait_until("it answers", || http::try_request("GET", &cluster.process(name).url(), &[], b"").is_ok());
        server
    }
}

impl Drop for Limited {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn more_jobs_at_once_than_the_servers_have_connections_wait_their_turn() {
    // Each port gets a third of the descriptors.
    const FILES: usize = 192;
    const JOBS: usize = 100;
    let mut cluster = Cluster::start_with(&["--datanodes", "1"]);
    let _servers = ["namenode-0", "scheduler"].map(|name| Limited::restart(&mut cluster, name, FILES));
    wait_until("the cluster runs jobs", || {
        cluster.job("run", "sql: SELECT 1\noutput: /first", &[]).run().code == Some(0)
    });
    let run = |number| {
        let client = cluster.client();
        async move {
            let spec = parse_specs(&format!("sql: SELECT 1\noutput: /out-{number}"))?.remove(0);
            let mut report = client.submit_job(&spec, ".".as_ref()).await?;
            while report.state == JobState::Running {
                report = client.job(&report.id, Duration::from_secs(20)).await?;
            }
            Ok::<_, dfs_client::Error>(report.state)
        }
    };
    let mut ends = block_on(join_all((0..JOBS).map(run)));
    ends.retain(|end| *end != Ok(JobState::Succeeded));
    assert_eq!(ends, []);
}
