//! Replicas that are corrupted, truncated or deleted without their DataNode's knowledge.

use std::path::Path;

use super::*;

fn flip_byte(replica: &Path, offset: usize) {
    let mut bytes = fs::read(replica).unwrap();
    bytes[offset] ^= 0xff;
    fs::write(replica, bytes).unwrap();
}

fn corrupt_all(cluster: &Cluster, name: &str, offset: usize) {
    cluster.process(name).replicas().iter().for_each(|replica| flip_byte(replica, offset));
}

#[test]
fn verify_finds_every_kind_of_corruption_and_has_it_repaired() {
    let cluster = Cluster::start();
    put_sample(&cluster, "/f", 3);
    let replicas = cluster.process("datanode-1").replicas();
    for (replica, offset) in replicas.iter().zip([0, 2000, 4095]) {
        flip_byte(replica, offset);
    }
    fs::File::options().write(true).open(&replicas[3]).unwrap().set_len(1000).unwrap();
    fs::remove_file(&replicas[4]).unwrap();
    assert_eq!(fsck(&cluster, &[]), 0);

    let verified = cluster.dfs(&["fsck", "--verify", "--json"]).run();
    let counts = ["under_replicated_blocks", "bad_replicas"].map(|name| verified.json()[name].clone());
    assert_eq!((verified.code, counts), (Some(1), [5.into(), 5.into()]));
    assert_eq!(verified.text().matches("fails its checksum").count(), 3, "{}", verified.text());
    assert_eq!(verified.text().matches(&format!("DataNode {}:", address(&cluster, "datanode-1"))).count(), 5);
    wait_for_replicas(&cluster, &THREE, 3);
}

#[test]
fn the_last_replicas_are_kept_though_all_are_corrupt_and_their_good_parts_can_be_read() {
    let cluster = cluster_of(3);
    put_sample(&cluster, "/f", 2);
    for (name, offset) in THREE.into_iter().zip([100, 2000, 4000]) {
        corrupt_all(&cluster, name, offset);
    }
    assert_eq!(fsck(&cluster, &["--verify"]), 3);
    assert_eq!(fsck(&cluster, &[]), 3);
    cluster.dfs(&["setrep", "1", "/f"]).ok();

    // By the time that a later file's replicas are gone, any deletion of these would have been carried out.
    cluster.put("/later", "x", &[]);
    cluster.dfs(&["rm", "-skipTrash", "/later"]).ok();
    wait_until("the NameNode is idle", || report(&cluster)["replicas_to_delete"] == 0);
    assert_eq!(THREE.map(|name| replicas_on(&cluster, name)).iter().sum::<usize>(), 2 * BLOCKS);
    let report = report(&cluster);
    assert_eq!((&report["missing_blocks"], &report["corrupt_replicas"]), (&BLOCKS.into(), &(2 * BLOCKS).into()));
    assert_sample_is_intact(&cluster, "/f");
}

#[test]
fn verify_does_not_wait_for_a_stopped_node_to_count_as_dead() {
    let mut cluster = Cluster::start();
    put_sample(&cluster, "/f", 3);
    cluster.kill("datanode-2");
    assert_eq!([fsck(&cluster, &["/", "-files", "-blocks", "-locations"]), fsck(&cluster, &["--verify"])], [0, 1]);
}

#[test]
fn an_append_to_a_damaged_only_copy_fails_and_leaves_the_file_closed() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    cluster.put("/f", [7; 700], &[]);
    corrupt_all(&cluster, "datanode-0", 600);
    cluster.write_local("more", "more");
    cluster.dfs(&["append", "more", "/f"]).fails_with(&["/f", "fails its checksum"]);
    wait_until("the file is closed", || cluster.dfs(&["ls", "--json", "/f"]).json()[0]["open"] == false);
    wait_until("the damage is known", || report(&cluster)["corrupt_replicas"] == 1);
    assert_eq!(cluster.dfs(&["head", "-c", "512", "/f"]).ok().as_bytes(), [7; 512]);
}
