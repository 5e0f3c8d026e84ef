//! Deletion of freed, stale and excess replicas.

use super::*;

#[test]
fn the_replicas_of_a_freed_block_are_deleted() {
    let mut cluster = Cluster::of(2);
    let doomed = cluster.store("/d/doomed", &[2]);
    let open = cluster.namenode.create("/d/open");
    let unfinished = cluster.namenode.add_block(&open, None);
    cluster.edit(Change::Delete { path: path("/d"), recursive: true });
    assert_eq!(cluster.advance(5 * SECOND).delete, [(1, deletion(unfinished)), (2, deletion(doomed))]);
    cluster.join(datanode(3), &[doomed]);
    assert_eq!(cluster.advance(5 * SECOND).delete, [(3, deletion(doomed))]);
}

#[test]
fn a_deletion_that_did_not_happen_is_sent_again() {
    let mut cluster = Cluster::of(1);
    let blocks = cluster.namenode.write("/f", &[1, 2]);
    cluster.report(1, &blocks, &[]);
    cluster.edit(Change::Delete { path: path("/f"), recursive: false });
    assert_eq!(cluster.advance(DEAD_AFTER).delete.len(), 2);
    cluster.report(1, &[], &blocks[..1]);
    cluster.usage(1).deletions = 0;
    assert_eq!(cluster.advance(SECOND).delete, [(1, deletion(blocks[1]))]);
}

#[test]
fn an_excess_replica_is_deleted_from_the_fullest_node_that_leaves_two_racks() {
    let mut cluster = Cluster::of(0);
    for (node, rack) in [(1, 1), (2, 1), (3, 1), (4, 2)] {
        cluster.register(on_rack(node, rack), Usage { used: node.into(), capacity: 10, ..room(GIB) });
    }
    let block = cluster.store("/f", &[1, 2, 3, 4]);
    assert_eq!(cluster.advance(5 * SECOND).delete, [(3, deletion(block))]);
    assert!(!cluster.locate(block, from_host(3)).0.contains(&3));
}

#[test]
fn a_replica_on_a_node_that_just_crashed_does_not_justify_a_deletion() {
    for crashed in [1, 2] {
        let mut cluster = Cluster::of(2);
        cluster.store("/f", &[1, 2]);
        cluster.advance(SECOND);
        cluster.silence(crashed);
        cluster.set_replication("/f", 1);
        assert_eq!(cluster.advance(2 * DEAD_AFTER), Issued::default());
    }
}

#[test]
fn a_replica_whose_deletion_is_under_way_counts_for_nothing() {
    let mut cluster = Cluster::of(2);
    let block = cluster.store("/f", &[1, 2]);
    cluster.set_replication("/f", 1);
    let [(victim, _)] = cluster.advance(5 * SECOND).delete[..] else { panic!() };
    cluster.report(victim, &[block], &[]);
    cluster.usage(3 - victim).used = GIB;
    cluster.join(datanode(9), &[]);
    assert_eq!(cluster.advance(DEAD_AFTER), Issued::default());
}

#[test]
fn a_returning_nodes_stale_replica_is_deleted_by_its_own_stamp() {
    let mut cluster = Cluster::of(3);
    let block = cluster.store("/f", &[1, 2, 3]);
    let old = Block { stamp: GenStamp(block.stamp.0 - 1), ..block };
    cluster.join(datanode(4), &[old]);
    assert!(!cluster.locate(block, from_host(4)).0.contains(&4));
    assert_eq!(cluster.advance(5 * SECOND).delete, [(4, deletion(old))]);
}

#[test]
fn the_last_copies_of_a_block_stay_however_corrupt() {
    let mut cluster = Cluster::of(4);
    let block = cluster.store("/f", &[1, 2, 3]);
    (1..=3).for_each(|node| cluster.report_corrupt(node, block));
    cluster.set_replication("/f", 1);
    cluster.join(datanode(1), &[block]);
    assert_eq!(cluster.advance(DEAD_AFTER).delete, []);
    assert_eq!((cluster.health().missing_blocks, cluster.health().corrupt_replicas), (1, 3));
    assert!(matches!(cluster.locate(block, from_host(1)), (nodes, true) if nodes.len() == 3));
}

#[test]
fn an_excess_replica_that_a_late_copy_restores_is_deleted_again() {
    let mut cluster = Cluster::of(2);
    let block = cluster.store("/f", &[1, 2]);
    cluster.set_replication("/f", 1);
    let [(victim, _)] = cluster.advance(5 * SECOND).delete[..] else { panic!() };
    cluster.report(victim, &[], &[block]);
    cluster.report(victim, &[block], &[]);
    cluster.tick();
    cluster.usage(victim).deletions = 0;
    assert_eq!(cluster.advance(5 * SECOND).delete.len(), 1);
}

#[test]
fn a_node_is_not_sent_a_block_that_it_may_still_be_deleting() {
    let mut cluster = Cluster::of(2);
    let block = cluster.store("/f", &[1, 2]);
    cluster.set_replication("/f", 1);
    let [(victim, _)] = cluster.advance(5 * SECOND).delete[..] else { panic!() };
    cluster.set_replication("/f", 2);
    assert_eq!(cluster.advance(5 * SECOND), Issued::default());
    cluster.report(victim, &[], &[block]);
    cluster.usage(victim).deletions = 0;
    assert_eq!(cluster.advance(2 * SECOND).sent(), [(block, victim)]);
}
