//! Manual safe mode, and safe mode at start-up.

use super::*;

#[test]
fn manual_safe_mode_refuses_changes_and_survives_a_restart() {
    let mut cluster = cluster_of(3);
    put_sample(&cluster, "/f", 3);
    assert_eq!(cluster.dfs(&["admin", "safemode"]).ok(), "Safe mode is OFF\n");
    assert_eq!(cluster.dfs(&["dfsadmin", "-safemode", "enter"]).ok(), "Safe mode is ON\n");
    cluster.kill("namenode-0");
    cluster.restart("namenode-0");
    assert_sample_is_intact(&cluster, "/f");
    cluster.dfs(&["rm", "/f"]).fails_with(&["safe mode", "dfs admin safemode leave"]);
    cluster.dfs(&["admin", "balance"]).fails_with(&["safe mode"]);
    assert_eq!(cluster.dfs(&["admin", "safemode", "get", "--json"]).json()["safe_mode"], true);

    let mut waiting = cluster.dfs(&["admin", "safemode", "wait"]).spawn();
    wait_until("it says why it waits", || waiting.stderr().contains("an operator turned it on"));
    cluster.dfs(&["admin", "safemode", "leave"]).ok();
    assert_eq!(waiting.wait().text(), "Safe mode is OFF\n");
    cluster.dfs(&["rm", "/f"]).ok();
}

#[test]
fn a_namenode_starts_in_safe_mode_and_leaves_it_once_the_blocks_are_reported() {
    let mut cluster = Cluster::start_with(&["--datanodes", "1"]);
    put_sample(&cluster, "/f", 1);
    cluster.kill("datanode-0");
    cluster.kill("namenode-0");
    cluster.restart("namenode-0");
    assert!(cluster.dfs(&["dfsadmin", "-report"]).ok().contains("reported 0 of 12 blocks"));
    cluster.restart("datanode-0");
    cluster.dfs(&["admin", "safemode", "wait"]).ok();
    assert_eq!(fsck(&cluster, &[]), 0);
}
