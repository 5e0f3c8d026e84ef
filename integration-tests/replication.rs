//! Files come back as they went in, for as long as one good replica of each block is left.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use crate::cluster::{Cluster, random_bytes};
use crate::wait::{wait_for, wait_until};

const BLOCK: usize = 4096;
const LENGTHS: [usize; 5] = [0, 1, BLOCK, BLOCK + 1, 9 * BLOCK + 77];

fn put_every_length(cluster: &Cluster) {
    for length in LENGTHS {
        cluster.put(&format!("/{length}"), random_bytes(length), &["--block-size", "4k"]);
    }
}

#[track_caller]
fn assert_every_length_reads_back(cluster: &Cluster) {
    for length in LENGTHS {
        assert!(cluster.cat(&format!("/{length}")) == random_bytes(length), "the file of {length} bytes differs");
    }
}

fn flip_a_byte(replica: &Path) {
    let mut bytes = fs::read(replica).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0xff;
    fs::write(replica, bytes).unwrap();
}

#[test]
fn each_block_lies_on_three_different_datanodes() {
    let cluster = Cluster::start_with(&["--datanodes", "4"]);
    put_every_length(&cluster);
    assert_every_length_reads_back(&cluster);

    let on_disk: Vec<_> = cluster.processes("datanode").iter().map(|node| (node.url(), node.replicas())).collect();
    for length in LENGTHS {
        let report = cluster.dfs(&["fsck", "--blocks", "--json", &format!("/{length}")]).json();
        let blocks = report["details"][0]["blocks"].as_array().unwrap();
        assert_eq!(blocks.len(), length.div_ceil(BLOCK));
        for (block, expected) in blocks.iter().zip(random_bytes(length).chunks(BLOCK)) {
            let name = format!("blk_{}", block["id"]);
            let holds = |replicas: &[std::path::PathBuf]| {
                replicas.iter().any(|replica| replica.ends_with(&name) && fs::read(replica).unwrap() == expected)
            };
            let holders: HashSet<_> =
                on_disk.iter().filter(|(_, held)| holds(held)).map(|(url, _)| url.clone()).collect();
            let replicas = block["replicas"].as_array().unwrap().iter();
            let reported = replicas.map(|replica| format!("http://{}", replica["address"].as_str().unwrap())).collect();
            assert_eq!(holders.len(), 3, "{name}");
            assert_eq!(holders, reported);
        }
    }
}

#[test]
fn any_one_datanode_of_three_is_enough_to_read() {
    let mut cluster = Cluster::start();
    put_every_length(&cluster);
    for killed in [["datanode-0", "datanode-1"], ["datanode-1", "datanode-2"], ["datanode-0", "datanode-2"]] {
        killed.iter().for_each(|name| cluster.kill(name));
        assert_every_length_reads_back(&cluster);
        killed.iter().for_each(|name| cluster.restart(name));
        wait_until("every replica is back", || cluster.dfs(&["fsck"]).run().code == Some(0));
    }
}

#[test]
fn corrupt_bytes_are_never_returned() {
    let cluster = Cluster::start();
    put_every_length(&cluster);
    // Without safe mode, each corrupt replica would be repaired at once.
    cluster.dfs(&["admin", "safemode", "enter"]).ok();
    let datanodes = cluster.processes("datanode");
    for damaged in &datanodes[..2] {
        damaged.replicas().iter().for_each(|replica| flip_a_byte(replica));
        assert_every_length_reads_back(&cluster);
    }
    datanodes[2].replicas().iter().for_each(|replica| flip_a_byte(replica));
    cluster.dfs(&["cat", "/1"]).fails_with(&["/1", "no good replica"]);
    assert_eq!(cluster.dfs(&["cat", "/1"]).run().stdout, b"");
}

#[test]
fn a_file_of_many_packets_comes_back_whole() {
    let cluster = Cluster::start();
    let contents = random_bytes((7 << 20) + 13);
    cluster.write_local("big", &contents);
    cluster.dfs(&["put", "--block-size", "3m", "big", "/big"]).ok();
    cluster.dfs(&["get", "/big", "back"]).ok();
    assert!(fs::read(cluster.local("back")).unwrap() == contents);
}

#[test]
fn a_write_succeeds_on_the_datanodes_that_live_and_fsck_tells_what_is_lacking() {
    let mut cluster = Cluster::start_with(&["--dead-after", "2s"]);
    for (killed, path, replicas) in [("datanode-0", "/on-two", 2), ("datanode-1", "/on-one", 1)] {
        cluster.kill(killed);
        cluster.put(path, random_bytes(1000), &["--block-size", "512"]);
        assert!(cluster.cat(path) == random_bytes(1000));
        let fsck = cluster.dfs(&["fsck", "--json", path]).run();
        assert_eq!((fsck.code, &fsck.json()["under_replicated_blocks"]), (Some(1), &2.into()));
        assert_eq!(fsck.json()["details"][0]["blocks"][0]["replicas"].as_array().unwrap().len(), replicas);
    }

    cluster.kill("datanode-2");
    cluster.dfs(&["put", "-", "/on-none"]).stdin("x").fails_with(&["/on-none", "no DataNode"]);
    assert_eq!(cluster.tree("/"), ["/on-one", "/on-two"]);
    wait_for("the blocks are missed", || {
        let fsck = cluster.dfs(&["fsck", "/on-one"]).run();
        (fsck.code == Some(3)).then(|| assert_eq!(fsck.text().matches("MISSING").count(), 2))
    });
}

#[test]
fn deleting_and_replacing_free_the_disks() {
    let cluster = Cluster::start();
    let replicas = || cluster.processes("datanode").iter().map(|node| node.replicas().len()).sum::<usize>();
    cluster.dfs(&["mkdir", "/d"]).ok();
    for path in ["/d/deleted", "/replaced", "/kept"] {
        cluster.put(path, random_bytes(1500), &["--block-size", "512"]);
    }
    assert_eq!(replicas(), 27);

    cluster.dfs(&["rm", "-r", "--skip-trash", "/d"]).ok();
    cluster.put("/replaced", "new", &["-f"]);
    wait_until("only the live blocks are left", || replicas() == 12);
    assert!(cluster.cat("/kept") == random_bytes(1500));
    assert_eq!(cluster.cat("/replaced"), b"new");
}
