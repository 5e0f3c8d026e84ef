//! One broken message, a pause or a long transfer ends no server, and fails no request.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use crate::cluster::{Cluster, random_bytes};
use crate::proxy::Fault;
use crate::wait::DEADLINE;

#[test]
fn a_datanode_outlives_a_heartbeat_that_is_cut_or_reset() {
    let mut cluster = Cluster::start_with(&["--datanodes", "1", "--dead-after", "5s"]);
    let proxy = cluster.proxy_to_namenode("datanode-0");
    for fault in [Fault::CutRequest, Fault::CutReply, Fault::Reset, Fault::Delay(Duration::ZERO)] {
        // Each needs a further heartbeat to strike, so the last shows that the node outlived the others.
        proxy.once("/rpc/v1/heartbeat", fault).wait();
    }
    cluster.put("/f", "still here", &[]);
    assert_eq!(cluster.cat("/f"), b"still here");
}

#[test]
fn a_writer_that_is_stopped_for_longer_than_its_timeout_blames_no_datanode() {
    let mut cluster = Cluster::start_with(&["--datanodes", "1"]);
    let proxy = cluster.proxy_in_front_of("datanode-0");
    cluster.put("/ready", "x", &[]);
    // The request to write a block names its writer.
    let held = proxy.hold("dfs-ada-");
    let put = cluster.typed("put --server-timeout 3s - /f").env("RUST_LOG", "dfs_client=debug");
    let mut put = put.stdin("data").spawn();
    held.wait();
    put.signal(Signal::STOP);
    sleep(Duration::from_secs(4));
    put.signal(Signal::CONT);
    // Long enough for its timers to run before the answer comes.
    sleep(Duration::from_millis(200));
    drop(held);
    let outcome = put.wait();
    assert!(outcome.code == Some(0) && !outcome.stderr.contains("no answer"), "{}", outcome.stderr);
    assert_eq!(cluster.cat("/f"), b"data");
}

#[test]
#[ignore = "slow: it outlasts a timeout of 60 seconds"]
fn a_steady_upload_through_a_follower_may_take_over_a_minute() {
    let cluster = Cluster::start_with(&["--datanodes", "1", "--namenodes", "3"]);
    let leader = cluster.leader();
    let follower = cluster.processes("namenode").into_iter().find(|process| process.name != leader).unwrap();
    let data = random_bytes(66_000);
    let mut upload = TcpStream::connect(follower.addresses()[0]).unwrap();
    upload.set_read_timeout(Some(DEADLINE)).unwrap();
    let headers = format!("Host: localhost\r\nConnection: close\r\nContent-Length: {}", data.len());
    write!(upload, "PUT /api/v1/files/content?path=/slow HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    for piece in data.chunks(1000) {
        sleep(Duration::from_secs(1));
        upload.write_all(piece).unwrap();
    }
    let mut answer = String::new();
    upload.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 20"), "{answer}");
    assert!(cluster.cat("/slow") == data);
}
