//! Peers that are too many, too slow or silent.

use std::time::Duration;

use dfs_hadoop_wire::transfer::messages::*;
use dfs_hadoop_wire::transfer::{PacketHead, Request, read_message_async};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::peer::*;
use super::scripted::ScriptedNameNode;
use super::{TestNode, eventually};
use crate::transfer::Timeouts;

const SHORT_TIMEOUT: Duration = Duration::from_millis(200);
const LONG_TIMEOUTS: Timeouts = Timeouts { read: Duration::from_mins(10), write: Duration::from_mins(10) };

async fn node_with(timeouts: Timeouts) -> (ScriptedNameNode, TestNode) {
    let namenode = ScriptedNameNode::start().await;
    let datanode = namenode.add_node_with(|config| config.timeouts = timeouts).await;
    (namenode, datanode)
}

#[tokio::test]
async fn a_connection_or_a_write_past_the_limit_is_refused_until_another_ends() {
    let namenode = ScriptedNameNode::start().await;
    let datanode = namenode.add_node_with(|config| config.max_connections = 3).await;
    let writer = pipeline_for(&datanode, write_request(&[])).await;
    let mut second = Peer::connect(&datanode).await;
    let _third = Peer::connect(&datanode).await;
    let response: Response = read_message_async(&mut Peer::connect(&datanode).await.0).await.unwrap();
    assert_eq!(response.message(), "it is at its limit of 3 connections");
    let mut next_block = write_request(&[]);
    next_block.header.base.block.id += 1;
    assert_eq!(
        second.request(Request::Write(next_block.clone())).await.message(),
        "it is at its limit of 1 writes at once"
    );

    drop((writer, second));
    let request = Request::Write(next_block);
    eventually("there is room", async || Peer::connect(&datanode).await.request(request.clone()).await.is_success())
        .await;
}

#[tokio::test]
async fn a_request_that_never_ends_is_cut_off_however_its_bytes_are_spread() {
    let (_namenode, datanode) = node_with(Timeouts { read: SHORT_TIMEOUT, ..LONG_TIMEOUTS }).await;
    let Peer(mut silent) = Peer::connect(&datanode).await;
    let Peer(mut slow) = Peer::connect(&datanode).await;
    // It announces a message of 200,000 bytes.
    slow.write_all(b"\0\x1c\x51\xc0\x9a\x0c").await.unwrap();
    eventually("the slow peer is cut off", async || slow.write_all(&[0]).await.is_err()).await;
    assert_eq!(silent.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn a_writer_that_falls_silent_is_told_so_and_keeps_what_it_has_written() {
    let (_namenode, datanode) = node_with(Timeouts { read: Duration::from_secs(2), ..LONG_TIMEOUTS }).await;
    let mut writer = pipeline_for(&datanode, write_request(&[])).await;
    assert_eq!(writer.send(PacketHead::data(0, 0, 4), b"kept").await.replies, [0]);
    let ack: Ack = read_message_async(&mut writer.0).await.unwrap();
    assert_eq!((ack.seqno, ack.message()), (Ack::NO_PACKET, "the connection fell silent"));
    datanode.until_idle().await;
    assert_eq!(datanode.node.store.replica_info(BLOCK).unwrap().block.length, 4);
}

#[tokio::test]
async fn a_reader_that_takes_nothing_is_cut_off() {
    let (_namenode, datanode) = node_with(Timeouts { write: SHORT_TIMEOUT, ..LONG_TIMEOUTS }).await;
    // Far more than the sockets' buffers hold.
    let mut writer = pipeline_for(&datanode, write_request(&[])).await;
    let data = vec![7; 8 << 20];
    for seqno in 0..4 {
        assert_eq!(writer.send(PacketHead::data(seqno, (seqno as u64) << 23, data.len()), &data).await.replies, [0]);
    }
    drop(writer);
    let mut reader = Peer::connect(&datanode).await;
    assert!(reader.request(read_request(0, 32 << 20)).await.is_success());
    datanode.until_idle().await;
    assert!(datanode.node.usage().await.bytes_served < 32 << 20);
}

#[tokio::test]
async fn a_silent_node_at_the_end_of_a_pipeline_is_blamed_by_its_neighbour() {
    let (_namenode, nodes) = three_nodes().await;
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut request = WriteBlock { timeout_millis: Some(2000), ..write_request(&nodes[1..]) };
    request.targets[1].address.data_port = silent.local_addr().unwrap().port().into();
    let bad_link = request.targets[1].link();
    let response = Peer::connect(&nodes[0]).await.request(Request::Write(request)).await;
    assert_eq!((response.first_bad_link(), response.message()), (&*bad_link, "the connection fell silent"));
}
