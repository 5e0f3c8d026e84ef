//! DataNodes and disks that die, return and join.

use std::collections::HashSet;

use super::*;
use crate::wait::block_on;

#[test]
fn a_dead_nodes_blocks_are_re_replicated_and_its_return_leaves_no_excess() {
    let mut cluster = cluster_of(4);
    put_sample(&cluster, "/f", 3);
    cluster.kill("datanode-0");
    wait_for_replicas(&cluster, &FOUR[1..], 3);
    assert!(report_line(&cluster, "datanode-0").ends_with(" dead"));
    assert!(report_line(&cluster, "datanode-1").ends_with(" in service"));
    assert!(cluster.dfs(&["admin", "report"]).ok().contains("3 live, 1 down"));

    cluster.restart("datanode-0");
    wait_for_replicas(&cluster, &FOUR, 3);
    assert_sample_is_intact(&cluster, "/f");
}

#[test]
fn a_file_outlives_every_node_that_it_was_written_to() {
    let mut cluster = cluster_of(2);
    put_sample(&cluster, "/f", 2);
    for pair in FOUR.windows(3) {
        cluster.kill(pair[0]);
        cluster.add_datanode(&[]);
        wait_for_replicas(&cluster, &pair[1..], 2);
    }
    assert_sample_is_intact(&cluster, "/f");
}

#[test]
fn a_paused_node_is_stale_then_dead_and_rejoins_when_it_resumes() {
    let cluster = Cluster::start_with(&["--datanodes", "4", "--dead-after", "8s"]);
    put_sample(&cluster, "/f", 3);
    cluster.pause("datanode-0");
    wait_until("it is stale", || cluster.datanode_report("datanode-0")["stale"] == true);
    wait_for_replicas(&cluster, &FOUR[1..], 3);
    cluster.resume("datanode-0");
    wait_for_replicas(&cluster, &FOUR, 3);
}

#[test]
fn an_under_replicated_file_gets_its_replicas_when_nodes_join() {
    let mut cluster = cluster_of(1);
    put_sample(&cluster, "/f", 3);
    assert_eq!(fsck(&cluster, &[]), 1);
    wait_until("the report tells why", || report(&cluster)["unplaceable_blocks"] == BLOCKS);
    cluster.add_datanode(&[]);
    cluster.add_datanode(&[]);
    wait_for_replicas(&cluster, &THREE, 3);
}

#[test]
fn a_replica_that_missed_an_append_is_never_read_and_is_brought_up_to_date() {
    let mut cluster = cluster_of(3);
    cluster.put("/log", "one\n", &[]);
    cluster.kill("datanode-0");
    let client = cluster.client();
    block_on(async {
        let mut writer = client.append(&client.resolve("/log")?).await?;
        writer.write("two\n".into()).await?;
        writer.close().await
    })
    .unwrap();
    assert_eq!(fsck(&cluster, &[]), 1);

    cluster.dfs(&["admin", "safemode", "enter"]).ok();
    THREE[1..].iter().for_each(|name| cluster.kill(name));
    cluster.restart("datanode-0");
    wait_until("only the old replica is left", || {
        let fsck = cluster.dfs(&["fsck"]).run();
        fsck.code == Some(3) && fsck.text().contains("outdated")
    });
    cluster.dfs(&["cat", "/log"]).fails_with(&["/log", "no good replica"]);

    THREE[1..].iter().for_each(|name| cluster.restart(name));
    cluster.dfs(&["admin", "safemode", "leave"]).ok();
    wait_until("it is replaced", || fsck(&cluster, &["--verify"]) == 0);
    assert_eq!(fs::read(&cluster.process("datanode-0").replicas()[0]).unwrap(), b"one\ntwo\n");
}

#[test]
fn a_failed_disk_loses_only_its_own_replicas_and_they_are_re_replicated() {
    let mut cluster = cluster_of(2);
    let second_disk = cluster.local("second-disk");
    cluster.add_datanode(&["--dir", second_disk.to_str().unwrap()]);
    put_sample(&cluster, "/f", 3);
    assert!((1..BLOCKS).contains(&replicas_on(&cluster, "datanode-2")));
    fs::rename(&second_disk, cluster.local("unmounted")).unwrap();
    wait_for_replicas(&cluster, &THREE, 3);
    wait_until("the report shows the disk", || report_line(&cluster, "datanode-2").contains("1 of 2 FAILED"));
}

#[test]
fn blocks_spread_to_a_second_rack_and_survive_the_loss_of_the_first() {
    let mut cluster = cluster_of(3);
    put_sample(&cluster, "/before", 3);
    cluster.add_datanode(&["--rack", "/far"]);
    wait_for_replicas(&cluster, &["datanode-3"], 1);
    wait_for_replicas(&cluster, &FOUR, 3);

    put_sample(&cluster, "/after", 2);
    let fsck = cluster.dfs(&["fsck", "--blocks", "--json", "/after"]).json();
    for block in fsck["details"][0]["blocks"].as_array().unwrap() {
        let racks: HashSet<_> = block["replicas"].as_array().unwrap().iter().map(|replica| &replica["rack"]).collect();
        assert_eq!(racks.len(), 2, "{block}");
    }
    THREE.iter().for_each(|name| cluster.kill(name));
    assert_sample_is_intact(&cluster, "/before");
    assert_sample_is_intact(&cluster, "/after");
}
