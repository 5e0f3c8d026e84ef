//! The isolation of commands from the secret and the blocks, as far as it can be tested without root. `command-account`
//! tests the rest.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::cluster::{Cluster, Transport};
use crate::command::dfs;

#[test]
fn a_secured_worker_with_no_account_for_commands_refuses_them_and_runs_sql() {
    let cluster = Cluster::start_secured(Transport::Plain, &["--datanodes", "1"], &[]);
    cluster.put("/in", "a\nb\n", &[]);
    let run = |steps: &str| cluster.typed("job run -").stdin(format!("{{input: /in, output: /out, {steps}}}"));
    let touch = format!("{{run: touch {}}}", cluster.local("ran").display());
    for step in ["map", "reduce"] {
        run(&format!("{step}: {touch}")).fails_with(&["refuses commands", "--command-user"]);
    }
    assert!(!cluster.local("ran").exists());
    run("reduce: SELECT count(*) FROM input").ok();
    assert_eq!(cluster.cat("/out/part-*"), b"2\n");

    for dir in ["namenode-0", "datanode-0", "scheduler/history", "worker-0/cache", "worker-0/scratch"] {
        assert_eq!(fs::metadata(cluster.dir().join(dir)).unwrap().mode() & 0o777, 0o700, "{dir}");
    }
}

#[test]
fn an_account_that_is_missing_or_privileged_is_refused_at_start() {
    let dir = tempfile::tempdir().unwrap();
    for (account, cause) in [("no-such-account", "there is no such account"), ("root", "unprivileged")] {
        let up = dfs(&["up", "--datanodes", "1", "--port", "0", "--rpc-port", "0", "--command-user", account]);
        up.env("RUST_LOG", "off").current_dir(&dir).fails_with(&["--command-user", account, cause]);
    }
}
