//! Decommissioning, maintenance and recommissioning.

use dfs_client::CreateOptions;

use super::*;
use crate::command::{Dfs, Outcome};
use crate::wait::block_on;

#[test]
fn decommissioned_nodes_can_be_switched_off_the_moment_that_the_command_ends() {
    let mut cluster = Cluster::start();
    put_sample(&cluster, "/f", 1);
    let said = cluster.dfs(&["admin", "decommission", &address(&cluster, THREE[0]), &address(&cluster, THREE[1])]).ok();
    assert_eq!(said.matches("decommissioned, and can be switched off").count(), 2, "{said}");
    THREE[..2].iter().for_each(|name| cluster.kill(name));
    assert_sample_is_intact(&cluster, "/f");
}

#[test]
fn a_decommissioned_node_takes_no_blocks_even_after_restarts_until_it_is_recommissioned() {
    let mut cluster = cluster_of(4);
    put_sample(&cluster, "/f", 3);
    let id = cluster.datanode_report("datanode-0")["id"].as_str().unwrap().to_owned();
    cluster.dfs(&["admin", "decommission", &id[..8]]).ok();
    for name in ["namenode-0", "datanode-0"] {
        cluster.kill(name);
        cluster.restart(name);
    }
    wait_until("all are back", || report(&cluster)["datanodes"].as_array().unwrap().len() == 4);
    let held = replicas_on(&cluster, "datanode-0");
    put_sample(&cluster, "/later", 4);
    assert_eq!(replicas_on(&cluster, "datanode-0"), held);
    cluster.dfs(&["rm", "-skipTrash", "/later"]).ok();

    assert!(cluster.dfs(&["admin", "recommission", &id]).ok().ends_with("is in service\n"));
    wait_for_replicas(&cluster, &FOUR, 3);
}

#[test]
fn a_node_whose_blocks_have_nowhere_to_go_must_stay_until_another_joins() {
    let mut cluster = Cluster::start();
    put_sample(&cluster, "/f", 3);
    let node = address(&cluster, "datanode-0");
    assert_gives_up(cluster.dfs(&["admin", "decommission", &node]), &[&node, "must stay on", "12 of its blocks"]);
    assert!(report_line(&cluster, "datanode-0").ends_with("blocks to hand over: 12"));
    cluster.add_datanode(&[]);
    cluster.dfs(&["admin", "decommission", &node]).ok();
    assert_eq!(replicas_on(&cluster, "datanode-3"), BLOCKS);
}

#[test]
fn decommissioning_waits_for_a_file_that_is_being_written() {
    let mut cluster = cluster_of(1);
    let client = cluster.client();
    let mut writer =
        block_on(client.create(&"/log".parse().unwrap(), CreateOptions::default().replication(1))).unwrap();
    block_on(async { writer.write("flushed".into()).await.and(writer.hsync().await) }).unwrap();
    cluster.add_datanode(&[]);
    let mut command = cluster.dfs(&["admin", "decommission", &address(&cluster, "datanode-0")]).spawn();
    wait_until("it says what it waits for", || command.stderr().contains("still being written: 1"));
    block_on(writer.close()).unwrap();
    assert_eq!(command.wait().code, Some(0));
    cluster.kill("datanode-0");
    assert_eq!(cluster.cat("/log"), b"flushed");
}

#[test]
fn a_dead_node_that_held_the_only_copy_is_not_declared_safe_to_discard() {
    let mut cluster = cluster_of(2);
    put_sample(&cluster, "/f", 1);
    cluster.kill("datanode-0");
    assert_gives_up(cluster.dfs(&["admin", "decommission", &address(&cluster, "datanode-0")]), &["keep its disks"]);
}

#[test]
fn maintenance_replicates_only_what_would_be_unavailable_until_it_expires() {
    let mut cluster = cluster_of(3);
    put_sample(&cluster, "/sole", 1);
    put_sample(&cluster, "/shared", 2);
    let on_the_others = |cluster: &Cluster| replicas_on(cluster, THREE[1]) + replicas_on(cluster, THREE[2]);
    let (node, before) = (address(&cluster, "datanode-0"), on_the_others(&cluster));
    assert!(cluster.dfs(&["admin", "maintenance", &node]).ok().contains("can be switched off"));
    cluster.kill("datanode-0");
    assert_sample_is_intact(&cluster, "/sole");
    wait_until("it is missed", || report_line(&cluster, "datanode-0").ends_with("and down"));
    wait_until("every block has been looked at", || report(&cluster)["surveying"] == false);
    assert_eq!(report(&cluster)["under_replicated_blocks"], 0);
    assert_eq!(on_the_others(&cluster), before + BLOCKS / 3);

    cluster.dfs(&["admin", "maintenance", "--no-wait", "--for", "3s", &node]).ok();
    wait_until("its replicas are made again", || on_the_others(&cluster) == 3 * BLOCKS);
    assert!(report_line(&cluster, "datanode-0").ends_with(" dead"));
}

#[test]
fn a_wrong_name_a_wrong_duration_or_a_wrong_user_changes_nothing() {
    let cluster = cluster_of(2);
    let node = address(&cluster, "datanode-0");
    cluster.dfs(&["admin", "decommission", &node, "nobody"]).fails_with(&["nobody", "no such DataNode"]);
    cluster.dfs(&["admin", "decommission", "127.0.0.1"]).fails_with(&["could be any of", &node]);
    cluster.dfs(&["admin", "decommission", &"0".repeat(32)]).fails_with(&["no DataNode has the id"]);
    cluster.dfs(&["admin", "maintenance", "--for", "1000years", &node]).fails_with(&["90 days"]);
    for command in [["decommission", &node], ["safemode", "enter"], ["balance", "--threshold=1"], ["backup", "file"]] {
        cluster.dfs(&[&["admin"], &command[..]].concat()).user("bob").fails_with(&["bob", "superuser"]);
    }
    assert!(report(&cluster)["datanodes"].as_array().unwrap().iter().all(|node| node["duty"] == "in_service"));
    assert_eq!(fs::read_dir(cluster.local("")).unwrap().count(), 0);
}

/// Checks only the last line, because a waiting command prints its progress before it fails.
#[track_caller]
fn assert_gives_up(command: Dfs, words: &[&str]) {
    let Outcome { code, stderr, .. } = command.run();
    let error = stderr.lines().last().unwrap_or_default();
    assert!(code == Some(1) && words.iter().all(|word| error.contains(word)), "{code:?}: {stderr}");
}
