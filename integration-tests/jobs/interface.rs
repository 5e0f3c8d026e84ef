//! The job commands and `/api/v1/jobs`, as scripts use them.

use serde_json::json;

use super::{SMALL_BLOCKS, WORD_COUNT, counter, sorted, words};
use crate::cluster::Cluster;
use crate::http;

#[test]
fn a_job_posted_over_rest_reads_the_same_everywhere() {
    let cluster = Cluster::start();
    cluster.put("/in", "b a b\n", &[]);
    let post = |spec: &str| {
        http::request("POST", &format!("{}/api/v1/jobs?user.name=bob", cluster.url()), &[], spec.as_bytes())
    };
    let accepted = post(
        &json!({"name": "count", "input": "/in", "sql": "SELECT words(line)[2] FROM input", "output": "out"})
            .to_string(),
    );
    assert_eq!(accepted.status, 201);
    let id = accepted.json()["id"].as_str().unwrap().to_owned();

    let report = cluster.dfs(&["job", "status", "--wait", "--json", &id]).json();
    assert_eq!(
        (&report["state"], &report["user"], &report["output"]),
        (&json!("succeeded"), &json!("bob"), &json!("/user/bob/out"))
    );
    assert_eq!(cluster.get(&format!("/api/v1/jobs/{id}")), report);
    assert_eq!(cluster.dfs(&["job", "list", "--json"]).json(), report);
    assert!(cluster.dfs(&["job", "list"]).ok().lines().nth(1).unwrap().starts_with(&format!("{id}  succeeded")));
    let redirect = http::get(&format!("{}/webhdfs/v1/user/bob/out/part-m-00000?op=OPEN", cluster.url()));
    assert_eq!(http::get(redirect.header("location")).body, b"a\n");

    let refused = post("input: /in\ncache: {t: ./etc/passwd}\nsql: SELECT * FROM t\noutput: /stolen");
    assert_eq!(refused.status, 400);
    assert!(refused.json()["message"].as_str().unwrap().contains("is a local path"));
    assert_eq!(http::get(&format!("{}/api/v1/jobs/job-0", cluster.url())).status, 404);
}

#[test]
fn explain_shows_stages_splits_and_nodes_and_runs_nothing() {
    let cluster = Cluster::start();
    cluster.put("/in", &words(20).0[..1100], &[&SMALL_BLOCKS[..], &["--replication", "2"]].concat());
    let shown = cluster.job("explain", WORD_COUNT, &[]).ok();
    for expected in [
        "Stage 0: 3 map tasks, writing a shuffle into 3 parts, by the hash of word",
        "FastPathExec: PartialAggregateByText, in place of AggregateExec: mode=Partial",
        "split 2: /in [1024, 1100) on 127.0.0.1:",
        "Stage 1: 3 reduce tasks, writing the output, in 3 parts",
    ] {
        assert!(shown.contains(expected), "expected {expected:?} in {shown}");
    }
    assert_eq!(cluster.tree("/"), ["/in"]);
}

#[test]
fn flags_and_parameters_change_a_spec() {
    let cluster = Cluster::start();
    cluster.put("/day[1]", "1,a\n2,b\nx,c\n3,d\n", &[]);
    cluster.put("/other", "9,z\n", &[]);
    let spec = "
params: {day: monday, least: 0}
input: {path: '/day${day}', format: csv, columns: 'n int, s text', bad_records: skip}
map: SELECT s FROM input WHERE n >= $least
output: {path: '/out-${least}', format: csv, header: true}";
    let report = cluster.job("run", spec, &["--json", "-p", "day=[1]", "-p", "least=2"]).json();
    assert_eq!(cluster.rows("/out-2"), ["s", "b", "d"]);
    assert_eq!(counter(&report, "bad_records"), 1);
    assert!(report["bad_record_samples"][0].as_str().unwrap().starts_with("/day[1], byte 8: \"x\" does not fit `n`"));

    cluster.job("run", spec, &["--input", "/other", "--output", "/elsewhere"]).ok();
    assert_eq!(sorted(cluster.rows("/elsewhere")), ["s", "z"]);
}
