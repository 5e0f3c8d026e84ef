//! The balancer.

use super::*;

#[test]
fn a_new_node_gets_its_share_and_every_block_keeps_its_replicas() {
    let mut cluster = Cluster::start_with_env(&["--datanodes", "2", "--dead-after", "3s"], &[("DFS_CAPACITY", "2m")]);
    put_sample(&cluster, "/f", 2);
    cluster.add_datanode(&[]);
    wait_until("the nodes have told what they hold", || {
        THREE[..2].iter().all(|name| cluster.datanode_report(name)["replicas"] == BLOCKS)
    });
    assert!(cluster.dfs(&["admin", "balance"]).ok().starts_with("Balanced"));
    assert_eq!(replicas_on(&cluster, "datanode-2"), 0);

    assert!(cluster.dfs(&["admin", "balance", "--threshold", "0.1"]).ok().starts_with("Balanced"));
    assert_eq!(THREE.map(|name| replicas_on(&cluster, name)), [2 * BLOCKS / 3; 3]);
    wait_for_replicas(&cluster, &THREE, 2);
}

#[test]
fn balancing_ends_when_no_move_would_help() {
    let cluster = cluster_of(2);
    cluster.put("/one-block", random_bytes(1000), &["--replication", "1"]);
    wait_until("its node has told of it", || {
        FOUR[..2].iter().any(|name| cluster.datanode_report(name)["replicas"] == 1)
    });
    assert!(cluster.dfs(&["admin", "balance", "--threshold", "0"]).ok().contains("cannot move"));
    assert_eq!(cluster.dfs(&["admin", "balance", "--threshold", "101"]).run().code, Some(2));
}
