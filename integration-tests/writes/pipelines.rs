//! Pipeline recovery: servers that die or pause in the middle of a write.

use std::io::Write;
use std::thread;
use std::time::Duration;

use dfs_client::Error;

use super::*;
use crate::cluster::random_bytes;

#[test]
fn pipeline_recovery_replaces_any_datanode_that_dies() {
    let (mut cluster, data) = (Cluster::start_with(&["--datanodes", "4"]), random_bytes(2_000_000));
    for (position, name) in ["/first", "/middle", "/last"].into_iter().enumerate() {
        let mut writer = create(&cluster.client(), name, 4 << 20);
        write_and_flush(&mut writer, &data[..700_001]).unwrap();
        let victim = holders(&cluster, name).remove(position).name;
        cluster.kill(&victim);
        write_and_flush(&mut writer, &data[700_001..]).unwrap();

        let survivors: Vec<_> = holders(&cluster, name).into_iter().map(|node| node.name).collect();
        assert!(survivors.len() == 3 && !survivors.contains(&victim), "{survivors:?}");
        block_on(writer.close()).unwrap();
        cluster.restart(&victim);
        wait_for_three_replicas(&cluster, name, &data);
    }
}

#[test]
fn a_put_goes_on_while_two_datanodes_of_three_die_under_it() {
    let (mut cluster, data) = (Cluster::start(), random_bytes(12 << 20));
    let (mut put, mut stdin, _) = cluster.dfs(&["put", "--block-size", "5m", "-", "/f"]).spawn_piped();
    let mut thirds = data.chunks(4 << 20);
    for victim in ["datanode-1", "datanode-0"] {
        let before = cluster.process(victim).replicas().len();
        stdin.write_all(thirds.next().unwrap()).unwrap();
        wait_until("a new block is under way", || cluster.process(victim).replicas().len() > before);
        cluster.kill(victim);
    }
    stdin.write_all(thirds.next().unwrap()).unwrap();
    drop(stdin);
    let outcome = put.wait();
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));

    cluster.restart("datanode-0");
    cluster.restart("datanode-1");
    wait_for_three_replicas(&cluster, "/f", &data);
}

#[test]
fn a_file_closes_though_a_datanode_died_after_its_last_byte() {
    let (mut cluster, data) = (Cluster::start(), random_bytes(1000));
    let mut writer = create(&cluster.client(), "/f", 4096);
    write_and_flush(&mut writer, &data).unwrap();
    let victim = holders(&cluster, "/f").remove(2).name;
    cluster.kill(&victim);
    assert_eq!(block_on(writer.close()).unwrap().length, 1000);
    cluster.restart(&victim);
    wait_for_three_replicas(&cluster, "/f", &data);
}

#[test]
fn a_paused_datanode_is_excluded_by_writers_and_readers() {
    let (cluster, data) = (Cluster::start(), random_bytes(3_000_000));
    let client = cluster.client().with_timeout(Duration::from_secs(3));
    let mut writer = create(&client, "/f", 4 << 20);
    write_and_flush(&mut writer, &data[..1000]).unwrap();
    let frozen = holders(&cluster, "/f").remove(1).name;
    cluster.pause(&frozen);
    assert_eq!(cluster.dfs(&["cat", "--server-timeout", "3s", "/f"]).bytes(), data[..1000]);
    write_and_flush(&mut writer, &data[1000..]).unwrap();
    assert!(holders(&cluster, "/f").iter().all(|node| node.name != frozen));

    cluster.resume(&frozen);
    block_on(writer.close()).unwrap();
    wait_for_three_replicas(&cluster, "/f", &data);
}

#[test]
fn a_write_waits_for_a_namenode_that_restarts() {
    let (mut cluster, data) = (Cluster::start(), random_bytes(10_000));
    let mut writer = create(&cluster.client(), "/f", 4096);
    write_and_flush(&mut writer, &data[..5000]).unwrap();
    cluster.kill("namenode-0");
    // Within a block, it needs no NameNode.
    write_and_flush(&mut writer, &data[5000..6000]).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| write_and_flush(&mut writer, &data[6000..]).unwrap());
        cluster.restart("namenode-0");
    });
    block_on(writer.close()).unwrap();
    wait_for_three_replicas(&cluster, "/f", &data);
}

#[test]
fn a_writer_that_loses_every_datanode_says_so_and_its_flushed_bytes_are_kept() {
    let (mut cluster, data) = (Cluster::start(), random_bytes(1000));
    let mut writer = create(&cluster.client(), "/f", 4096);
    write_and_flush(&mut writer, &data).unwrap();
    let datanodes = holders(&cluster, "/f");
    datanodes.iter().for_each(|node| cluster.kill(&node.name));
    let error = write_and_flush(&mut writer, b"lost").unwrap_err();
    assert!(matches!(&error, Error::BlockUnwritable { path, .. } if path.as_str() == "/f"), "{error}");

    datanodes.iter().for_each(|node| cluster.restart(&node.name));
    assert_eq!(block_on(writer.close()), Err(error));
    wait_until("the file is closed", || !status(&cluster, "/f").open);
    wait_for_three_replicas(&cluster, "/f", &data);
}
