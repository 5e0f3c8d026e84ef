//! Lease expiry and lease recovery.

use std::io::Write;
use std::process::ChildStdin;

use dfs_client::{CreateOptions, DfsPath, Error};
use rustix::process::Signal;

use super::cluster;
use crate::cluster::{Cluster, random_bytes};
use crate::command::{Running, USER};
use crate::wait::{block_on, wait_for, wait_until};

/// A `put` that has stored some blocks, and waits for more input.
fn stalled_put(cluster: &Cluster, flags_and_path: &str) -> (Running, ChildStdin) {
    let replicas = || cluster.process("datanode-0").replicas().len();
    let (before, line) = (replicas(), format!("put --block-size 512 - {flags_and_path}"));
    let (put, mut stdin, _) = cluster.as_user(USER, &line).spawn_piped();
    stdin.write_all(&random_bytes(1500)).unwrap();
    wait_until("two blocks are stored", || replicas() >= before + 2);
    (put, stdin)
}

#[test]
fn a_dead_writers_temporary_file_is_deleted_while_an_idle_writer_keeps_its_own() {
    let cluster = cluster(&[("DFS_LEASE_SOFT_LIMIT", "1s"), ("DFS_LEASE_HARD_LIMIT", "8s")]);
    cluster.assert_allowed(USER, &["mkdir /idle /dead", "put - /dead/f"]);
    let (mut idle, stdin) = stalled_put(&cluster, "/idle/f");
    let (mut dead, _stdin) = stalled_put(&cluster, "/dead/f -f");
    assert_eq!(cluster.tree("/dead").len(), 2);
    dead.signal(Signal::KILL);

    wait_until("the draft is gone", || cluster.tree("/dead") == ["/dead/f"]);
    drop(stdin);
    assert_eq!(idle.wait().code, Some(0));
    assert_eq!((cluster.cat("/dead/f"), cluster.cat("/idle/f")), (USER.into(), random_bytes(1500)));
    wait_until("the draft's replicas are deleted", || cluster.process("datanode-0").replicas().len() == 1 + 3);
}

#[test]
fn a_paused_writers_lease_expires_even_across_a_restart_and_its_writes_fail() {
    let mut cluster = cluster(&[("DFS_LEASE_SOFT_LIMIT", "1s"), ("DFS_LEASE_HARD_LIMIT", "4s")]);
    let (mut put, stdin) = stalled_put(&cluster, "/f -d");
    put.signal(Signal::STOP);
    cluster.kill("namenode-0");
    cluster.restart("namenode-0");
    wait_until("the file is closed", || cluster.as_user(USER, "ls --json /f").json()[0]["open"] == false);
    let closed = cluster.cat("/f");
    assert!(closed.len() >= 512 && random_bytes(1500).starts_with(&closed), "{} bytes", closed.len());

    put.signal(Signal::CONT);
    drop(stdin);
    let outcome = put.wait();
    assert!(outcome.code == Some(1) && outcome.stderr.contains("/f: "), "{}", outcome.stderr);
    assert_eq!(cluster.cat("/f"), closed);
}

#[test]
fn only_a_user_with_write_access_can_recover_a_lease() {
    let (cluster, path) = (cluster(&[]), "/f".parse::<DfsPath>().unwrap());
    let client = cluster.client();
    let mut writer = block_on(client.create(&path, CreateOptions::default())).unwrap();
    block_on(writer.write("flushed".into())).and_then(|()| block_on(writer.hflush())).unwrap();
    assert!(matches!(block_on(client.append(&path)), Err(Error::BeingWritten { .. })));
    assert!(matches!(block_on(client.truncate(&path, 0)), Err(Error::BeingWritten { .. })));
    assert!(matches!(block_on(client.as_user("bob").recover_lease(&path)), Err(Error::PermissionDenied { .. })));

    block_on(client.recover_lease(&path)).unwrap();
    let closed = wait_for("the file is closed", || block_on(client.status(&path)).ok().filter(|status| !status.open));
    assert!(block_on(writer.close()).is_err());
    assert_eq!((closed.length, cluster.cat("/f")), (7, b"flushed".to_vec()));
}

#[test]
fn an_abort_after_lease_recovery_leaves_the_file_alone() {
    let (cluster, path) = (cluster(&[]), "/f".parse::<DfsPath>().unwrap());
    let client = cluster.client();
    let create = || block_on(client.create(&path, CreateOptions::default())).unwrap();
    block_on(create().abort()).unwrap();

    let first = create();
    block_on(client.recover_lease(&path)).unwrap();
    let mut second = wait_for("the file can be appended to", || block_on(client.append(&path)).ok());
    block_on(second.write("kept".into())).and_then(|()| block_on(second.close())).unwrap();
    block_on(first.abort()).unwrap();
    assert_eq!(cluster.cat("/f"), b"kept");
}
