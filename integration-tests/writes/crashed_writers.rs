//! Leases. A writer that is dropped is as good as killed: its connections close, and its lease is not renewed.

use std::io::Write;

use dfs_client::Error;
use rustix::process::Signal;

use super::*;
use crate::cluster::random_bytes;

const SHORT_LEASES: [(&str, &str); 2] = [("DFS_LEASE_SOFT_LIMIT", "2s"), ("DFS_LEASE_HARD_LIMIT", "4s")];

#[test]
fn flushed_bytes_outlive_their_writer_and_the_whole_cluster_and_can_be_appended_to() {
    let (mut cluster, data) = (Cluster::start_with_env(&[], &SHORT_LEASES[..1]), random_bytes(1500));
    write_and_flush(&mut create(&cluster.client(), "/f", 1 << 20), &data[..1000]).unwrap();
    cluster.kill_all();
    cluster.start_again();
    assert_eq!(cluster.cat("/f"), data[..1000]);

    cluster.dfs(&["append", "-", "/f"]).stdin(&data[1000..]).ok();
    wait_for_three_replicas(&cluster, "/f", &data);
}

#[test]
fn dead_writers_leases_expire_and_an_idle_one_keeps_its_file() {
    let (mut cluster, data) = (Cluster::start_with_env(&[], &SHORT_LEASES), random_bytes(5000));
    let mut idle = create(&cluster.client(), "/idle", 4096);
    write_and_flush(&mut idle, &data[..100]).unwrap();

    let (mut put, mut stdin, _) = cluster.dfs(&["put", "-", "/draft"]).spawn_piped();
    stdin.write_all(&random_bytes(2 << 20)).unwrap();
    wait_until("there is a draft", || cluster.tree("/").len() == 2);
    put.signal(Signal::KILL);
    drop(create(&cluster.client(), "/empty", 4096));
    write_and_flush(&mut create(&cluster.client(), "/flushed", 4096), &data).unwrap();
    cluster.kill("datanode-0");

    wait_until("the files are closed", || !status(&cluster, "/empty").open && !status(&cluster, "/flushed").open);
    wait_until("the draft is gone", || cluster.tree("/") == ["/empty", "/flushed", "/idle"]);
    assert!(matches!(block_on(cluster.client().append(&path("/idle"))), Err(Error::BeingWritten { .. })));
    write_and_flush(&mut idle, &data[100..]).unwrap();
    block_on(idle.close()).unwrap();
    cluster.restart("datanode-0");
    wait_for_three_replicas(&cluster, "/flushed", &data);
    wait_for_three_replicas(&cluster, "/idle", &data);
}

#[test]
fn a_writer_whose_lease_was_recovered_can_no_longer_change_the_file() {
    let (cluster, data) = (Cluster::start(), random_bytes(1500));
    let mut ousted = create(&cluster.client(), "/f", 4096);
    write_and_flush(&mut ousted, &data[..1000]).unwrap();
    block_on(cluster.client().recover_lease(&path("/f"))).unwrap();
    let mut successor = block_on(cluster.client().append(&path("/f"))).unwrap();

    assert_eq!(write_and_flush(&mut ousted, b"too late"), Err(Error::NotTheWriter { path: path("/f") }));
    assert!(block_on(ousted.close()).is_err());
    write_and_flush(&mut successor, &data[1000..]).unwrap();
    block_on(successor.close()).unwrap();
    wait_for_three_replicas(&cluster, "/f", &data);
}
