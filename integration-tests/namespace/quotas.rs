//! Name and space quotas.

use dfs_client::Quota;

use super::cluster;
use crate::cluster::{Cluster, random_bytes};
use crate::command::USER;
use crate::wait::{block_on, wait_until};

fn cluster_with_quota(names: Option<u64>, space: Option<u64>) -> Cluster {
    let cluster = cluster(&[]);
    cluster.assert_allowed(USER, &["mkdir /q"]);
    let [names, space] = [names, space].map(|limit| limit.map(Quota::AtMost));
    block_on(cluster.client().set_quota(&"/q".parse().unwrap(), names, space)).unwrap();
    cluster
}

#[test]
fn a_name_quota_counts_whatever_is_made_or_moved_in_and_outlasts_a_restart() {
    let mut cluster = cluster_with_quota(Some(4), None);
    cluster.assert_allowed(USER, &["mkdir -p /q/d /tree/branch", "put - /q/d/f"]);
    cluster.kill("namenode-0");
    cluster.restart("namenode-0");
    let words = "would take /q past its quota of 4 files and directories";
    cluster.assert_denied(USER, &[("mkdir -p /q/a/b", words), ("mv /tree /q/d", words)]);
    cluster.assert_allowed(USER, &["mv /tree/branch /q", "mv /q/d/f /q/branch"]);
    cluster.assert_denied(USER, &[("put - /q/g", &format!("/q/g: {words}"))]);
    cluster.assert_allowed(USER, &["rm -r /q/branch", "mkdir -p /q/a/b"]);
}

#[test]
fn a_space_quota_counts_every_replica_and_a_refused_upload_leaves_nothing() {
    let cluster = cluster_with_quota(None, Some(6000));
    cluster.write_local("small", random_bytes(1000));
    cluster.write_local("large", random_bytes(1001));
    cluster.assert_allowed(USER, &["put small /q/a"]);
    let words = "past its quota of 6000 bytes";
    let lines = ["put large /q/b", "put --block-size 512 --replication 9 large /q/b", "setrep 7 /q/a"];
    cluster.assert_denied(USER, &lines.map(|line| (line, words)));
    wait_until("the refused blocks are deleted", || cluster.process("datanode-0").replicas().len() == 1);
    cluster.assert_allowed(USER, &["put small /q/b", "setrep 1 /q/a", "put --replication 1 large /q/c"]);
}
