//! Disks that fill up, fail or corrupt data.

use super::*;
use crate::cluster::random_bytes;

fn corrupt(datanode: &Process, corrupt: impl Fn(&mut Vec<u8>)) {
    for replica in datanode.replicas() {
        let mut bytes = fs::read(&replica).unwrap();
        corrupt(&mut bytes);
        fs::write(replica, bytes).unwrap();
    }
}

#[test]
fn a_put_that_does_not_fit_says_so_and_harms_nothing() {
    let (cluster, old) = (Cluster::start_with_env(&[], &[("DFS_CAPACITY", "10m")]), random_bytes(6 << 20));
    cluster.put("/old", &old, &[]);
    cluster.write_local("big", random_bytes(50 << 20));
    for block_size in ["128m", "1m"] {
        cluster.dfs(&["put", "--block-size", block_size, "big", "/big"]).fails_with(&["/big", "space"]);
        assert_eq!(cluster.tree("/"), ["/old"]);
    }
    assert!(cluster.cat("/old") == old);

    cluster.dfs(&["rm", "-skipTrash", "/old"]).ok();
    let new = random_bytes(8 << 20);
    cluster.put("/new", &new, &[]);
    wait_for_three_replicas(&cluster, "/new", &new);
}

#[test]
fn a_datanode_that_loses_a_disk_goes_on_with_the_other() {
    let (mut cluster, data) = (Cluster::start_with(&["--datanodes", "2"]), random_bytes(6 * 1024));
    let second_disk = cluster.local("disk");
    let name = cluster.add_datanode(&["--dir", second_disk.to_str().unwrap()]);
    cluster.put("/before", &data, &["--block-size", "1k"]);
    assert_eq!(cluster.process(&name).replicas().len(), 3);

    fs::rename(&second_disk, cluster.local("unplugged")).unwrap();
    cluster.put("/after", &data, &["--block-size", "1k"]);
    wait_until("the failure is known", || cluster.datanode_report(&name)["failed_disks"] == 1);
    wait_for_three_replicas(&cluster, "/before", &data);
    wait_for_three_replicas(&cluster, "/after", &data);
    assert!(!second_disk.exists());
}

#[test]
fn the_scrubber_has_an_unread_corrupt_replica_repaired() {
    let (cluster, data) = (Cluster::start_with_env(&[], &[("DFS_SCRUB_EVERY", "200ms")]), random_bytes(3000));
    cluster.put("/f", &data, &["--block-size", "1k"]);
    let spoilings: [fn(&mut Vec<u8>); 3] = [|bytes| bytes[900] ^= 1, |bytes| bytes.truncate(900), Vec::clear];
    for (datanode, spoiling) in cluster.processes("datanode").iter().zip(spoilings) {
        corrupt(datanode, spoiling);
        let is_right = |replica| fs::read(replica).is_ok_and(|bytes| data.chunks(1024).any(|block| block == bytes));
        wait_until("the replicas are mended", || datanode.replicas().into_iter().map(is_right).eq([true; 3]));
    }
    cluster.process("datanode-0").replicas().iter().for_each(|replica| fs::remove_file(replica).unwrap());
    wait_until("the replicas are back", || cluster.process("datanode-0").replicas().len() == 3);
    wait_for_three_replicas(&cluster, "/f", &data);
}

#[test]
fn a_reader_has_the_corrupt_replica_that_it_meets_repaired() {
    let (cluster, data) = (Cluster::start(), random_bytes(3000));
    cluster.put("/f", &data, &[]);
    let nearest = blocks(&cluster, "/f")[0].locations[0].clone();
    let is_nearest = |node: &&Process| node.url().ends_with(&format!(":{}", nearest.http_port));
    let datanode = cluster.processes("datanode").iter().find(is_nearest).unwrap().clone();
    corrupt(&datanode, |bytes| bytes[2000] ^= 1);

    let mut reader = block_on(cluster.client().near(nearest.id).open(&path("/f"))).unwrap();
    let read: Vec<_> = std::iter::from_fn(|| block_on(reader.read()).unwrap()).flatten().collect();
    assert_eq!(read, data);
    let is_right = |replica| fs::read(replica).is_ok_and(|bytes| bytes == data);
    wait_until("the replica is mended", || datanode.replicas().into_iter().map(is_right).eq([true]));
}
