//! NameNodes are added, replaced and removed while the cluster works.

use std::fs;

use super::load::Load;
use crate::cluster::{Cluster, Port, serve};
use crate::wait::wait_until;

#[test]
fn one_namenode_grows_to_three_and_then_leaves_without_failing_a_call() {
    let mut cluster = Cluster::start_with(&["--datanodes", "1"]);
    let first = cluster.url().to_owned();
    let ports = [Port::reserve(), Port::reserve()];
    let [second, third] = ports.each_ref().map(Port::address);
    let dir = cluster.dir();
    let start_namenode = |address: std::net::SocketAddr| {
        let words =
            format!("namenode --init --peers {first},{second},{third} --listen {address} --rpc-listen 127.0.0.1:0");
        serve(&words, dir.join(address.port().to_string()))
    };
    let load = Load::of_files(&cluster, 1);
    let _second = start_namenode(second);
    let third_process = start_namenode(third);
    wait_until("it says what to do", || third_process.stderr().contains(&format!("dfs admin namenodes add {third}")));
    cluster.typed(&format!("admin namenodes add {second}")).user("bob").fails_with(&["only a superuser"]);
    cluster.typed(&format!("admin namenodes remove {first}")).fails_with(&["the last NameNode"]);
    let added = cluster.typed(&format!("admin namenodes add {second} {third}")).ok();
    assert!(added.contains("3 of 3 answer, and the cluster can lose 1 more"), "{added}");
    load.wait_for_round();

    // A machine that has lost its disk comes back as another member, in the place of the old.
    let ids = || cluster.namenodes().iter().map(|node| node["id"].clone()).collect::<Vec<_>>();
    let before = ids();
    drop(third_process);
    cluster.typed(&format!("admin namenodes hand-over {third}")).fails_with(&["does not answer"]);
    cluster.typed(&format!("admin namenodes remove {second}")).fails_with(&["no majority"]);
    fs::remove_dir_all(dir.join(third.port().to_string())).unwrap();
    let _third = start_namenode(third);
    cluster.typed(&format!("admin namenodes add {third}")).ok();
    assert_eq!((ids().len(), ids().iter().filter(|id| before.contains(id)).count()), (3, 2));

    // The commands and the DataNode were given only the first address.
    cluster.typed(&format!("admin namenodes hand-over {third}")).ok();
    load.wait_for_round();
    load.wait_for_round();
    let rounds = load.stop();
    cluster.typed(&format!("admin namenodes hand-over {first}")).ok();
    cluster.typed(&format!("admin namenodes remove {first}")).ok();
    let at_second = |cluster: &Cluster, line: &str| cluster.typed(line).env("DFS_NAMENODE", second.to_string());
    at_second(&cluster, &format!("admin namenodes add {first}")).fails_with(&["was removed", "empty directory"]);
    cluster.kill("namenode-0");
    assert_eq!(at_second(&cluster, "ls -C /file-*").ok().lines().count(), rounds);
    assert_eq!(at_second(&cluster, "cat /file-0").bytes().len(), 2000);
}
