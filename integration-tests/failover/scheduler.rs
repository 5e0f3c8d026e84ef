//! A second scheduler stands by, and takes over from one that has hung.

use crate::cluster::{Cluster, serve};
use crate::http;
use crate::wait::wait_until;

#[test]
fn a_standby_finishes_the_jobs_of_a_hung_scheduler_which_then_changes_nothing() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    let standby = |name: &str, take_over_after: &str| {
        let flags = format!("--listen 127.0.0.1:0 --standby --take-over-after {take_over_after}");
        serve(&format!("scheduler --namenode {} {flags}", cluster.url()), cluster.dir().join(name))
    };
    let patient = standby("patient", "1h");
    wait_until("it stands by", || patient.stderr().contains("standing by"));
    let mut job = cluster.stalled_job().spawn();
    wait_until("the task runs", || cluster.local("started").exists());
    let submit = || {
        let spec = b"{input: /in, map: SELECT line FROM input, output: /keyed}";
        http::request("POST", &format!("{}/api/v1/jobs?key=once", cluster.url()), &[], spec).json()["id"].clone()
    };
    let keyed = submit();
    let old = cluster.process("scheduler");
    let scheduler = || cluster.get("/api/v1/cluster")["scheduler"].clone();
    assert_eq!(scheduler(), format!("{}/", old.url()));

    cluster.pause("scheduler");
    let _eager = standby("eager", "500ms");
    wait_until("the standby has taken over", || scheduler() != format!("{}/", old.url()));
    cluster.write_local("go", "");
    let outcome = job.wait();
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    assert_eq!((keyed.is_string(), submit()), (true, keyed));
    wait_until("both jobs have ended", || {
        cluster.typed("job list --json").ok().matches(r#""state":"running""#).count() == 0
    });

    let outcomes = cluster.cat("/.dfs/jobs/*/outcome.json");
    cluster.resume("scheduler");
    wait_until("the old one has stopped", || cluster.log().contains("a newer scheduler has taken over"));
    assert_eq!(cluster.cat("/.dfs/jobs/*/outcome.json"), outcomes);
    assert_eq!(cluster.cat("/out/part-*"), b"line\n");
}
