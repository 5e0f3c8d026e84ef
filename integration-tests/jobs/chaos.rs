//! Processes are killed at random points of a job, and its output stays the same.
//!
//! `DFS_SIMULATION_SEEDS` sets how many jobs each test runs.

use serde_json::Value;

use super::{counter, sorted};
use crate::cluster::Cluster;
use crate::http;
use crate::wait::wait_until;

const ROWS: usize = 6000;
const VICTIMS: [&str; 3] = ["worker", "datanode", "scheduler"];

const JOIN_AND_SORT: &str = "
input: {path: /in, format: csv, columns: [n int]}
sql: SELECT a.n FROM input a JOIN (SELECT n FROM input GROUP BY n) b ON a.n = b.n ORDER BY 1
reducers: 6
";

/// Each attempt partitions its rows differently. Mixing reducers that saw different attempts would lose or repeat rows.
const RANDOM_PARTITIONING: &str = r#"
input: /in
map: {run: "awk -v seed=$$ 'BEGIN { srand(seed) } { print int(rand() * 1000) \"\\t\" $0 }'"}
reduce: {run: cut -f2}
reducers: 12
"#;

#[test]
fn kills_never_change_a_querys_output() {
    under_kills(JOIN_AND_SORT, |rows| assert_eq!(rows, numbers()));
}

#[test]
fn kills_neither_lose_nor_repeat_the_rows_of_a_command_that_is_not_deterministic() {
    under_kills(RANDOM_PARTITIONING, |rows| assert_eq!(sorted(rows), sorted(numbers())));
}

fn numbers() -> Vec<String> {
    (0..ROWS).map(|n| n.to_string()).collect()
}

fn under_kills(spec: &str, check: fn(Vec<String>)) {
    let mut cluster = Cluster::start_with(&["--slots", "1"]);
    cluster.put("/in", numbers().join("\n"), &["--block-size", "4k"]);
    let report = cluster.run_job(&format!("{spec}output: /calm"));
    let tasks = counter(&report, "map_tasks") + counter(&report, "reduce_tasks");
    check(cluster.rows("/calm"));

    let mut interrupted = 0;
    for seed in 0..std::env::var("DFS_SIMULATION_SEEDS").map_or(6, |seeds| seeds.parse().unwrap()) {
        let (mut random, output) = (fastrand::Rng::with_seed(seed), format!("/seed-{seed}"));
        let id = cluster.job("submit", spec, &["--output", &output]).ok().trim().to_owned();
        let victim = random.choice(cluster.processes(VICTIMS[seed as usize % 3])).unwrap().name;
        let moment = random.u64(tasks / 4..tasks * 3 / 4);
        wait_until("the job is far enough", || tasks_done(&cluster, &id).is_none_or(|done| done >= moment));
        interrupted += usize::from(tasks_done(&cluster, &id).is_some());
        cluster.kill(&victim);
        cluster.restart(&victim);
        cluster.dfs(&["job", "status", "--wait", &id]).ok();
        check(cluster.rows(&output));
    }
    assert!(interrupted > 0, "every job had ended before its kill");
}

/// `None` once the job has ended.
fn tasks_done(cluster: &Cluster, id: &str) -> Option<u64> {
    let report = http::get(&format!("{}/api/v1/jobs/{id}", cluster.url())).json();
    let succeeded = |stage: &Value| stage["succeeded"].as_u64().unwrap();
    (report["state"] == "running").then(|| report["stages"].as_array().unwrap().iter().map(succeeded).sum())
}
