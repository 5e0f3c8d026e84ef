//! One id follows a request through every role that works on it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::COUNT_LINES;
use crate::cluster::Cluster;
use crate::command::USER;
use crate::http;
use crate::wait::wait_until;

const HEADER: &str = "x-request-id";

fn verbose_cluster() -> Cluster {
    let filter = ("RUST_LOG", "dfs=info,dfs_net::http=debug");
    Cluster::start_with_env(&["--datanodes", "1", "--log-format", "json"], &[filter])
}

/// Waits until the cluster has logged, under `id`, a line with this value in this field.
#[track_caller]
fn wait_for_line(cluster: &Cluster, id: &str, (field, value): (&str, &str)) {
    wait_until(&format!("{id} has a line whose {field} is {value}"), || {
        let log = cluster.log();
        let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        lines.any(|line| line["span"]["id"] == id && line[field] == value)
    });
}

fn audited_under(cluster: &Cluster, id: &str) -> BTreeSet<String> {
    let lines = cluster.audit_log().into_iter().filter(|line| line["request"] == id);
    lines.map(|line| line["op"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_commands_id_reaches_the_scheduler_the_worker_and_the_audit_log() {
    let cluster = verbose_cluster();
    cluster.put("/in", "a\nb\n", &[]);
    cluster.write_local("job.yaml", COUNT_LINES);
    cluster.typed("job run job.yaml").env("DFS_REQUEST_ID", "nightly-7").ok();
    for line in [
        ("path", "/api/v1/jobs"),
        ("message", "job started"),
        ("message", "running tasks of a stage"),
        ("path", "/rpc/v1/report-attempt"),
        ("message", "job ended"),
    ] {
        wait_for_line(&cluster, "nightly-7", line);
    }
    assert!(audited_under(&cluster, "nightly-7").contains("publish"));
    cluster.typed("ls /").env("DFS_REQUEST_ID", "a b").fails_with(&["DFS_REQUEST_ID", "letters, digits"]);
}

#[test]
fn an_id_that_the_namenode_generated_follows_a_redirect_to_the_datanode_and_back() {
    let cluster = verbose_cluster();
    for (method, op, ops) in [("PUT", "CREATE", ["close", "create"]), ("POST", "APPEND", ["append", "close"])] {
        let first = cluster.send(method, &format!("/webhdfs/v1/f?op={op}&user.name={USER}"), &[], "");
        let second = http::request(method, first.header("location"), &[], b"data");
        let id = first.header(HEADER);
        assert_eq!(second.header(HEADER), id);
        wait_for_line(&cluster, id, ("path", "/webhdfs/v1/f"));
        assert_eq!(audited_under(&cluster, id), ops.map(str::to_owned).into());
    }
}

#[test]
fn every_role_echoes_a_valid_id_and_replaces_any_other() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    for process in &cluster.manifest.processes {
        let answer_to = |id: &str| {
            http::request("GET", &format!("{}/no/such/route", process.url()), &[(HEADER, id)], b"")
                .header(HEADER)
                .to_owned()
        };
        assert_eq!(answer_to("Mine_1.2-3"), "Mine_1.2-3");
        let drawn = ["", "a\" user=root", &"x".repeat(65)].map(answer_to);
        assert!(drawn.iter().all(|id| id.len() == 16) && drawn[0] != drawn[1], "{drawn:?}");
    }
}
