//! The data port, driven packet by packet as Hadoop's own clients drive it.

use dfs_hadoop_wire::transfer::messages::*;
use dfs_hadoop_wire::transfer::{PacketHead, Request, checksums, delimited, read_message_async};
use dfs_types::calls::datanode::ReplicaState;
use md5::{Digest, Md5};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::peer::*;
use super::scripted::ScriptedNameNode;
use super::{TestNode, sample};

#[tokio::test]
async fn a_block_with_flushes_and_heartbeats_is_readable_as_it_grows_and_reported_before_its_last_ack() {
    let (namenode, nodes) = three_nodes().await;
    let data = sample(700_000);
    let mut writer = pipeline(&nodes).await;
    // Java sends a flushed chunk again from its start, and Go goes on from the middle.
    for (seqno, (start, end)) in (40..).zip([(0, 700), (512, 900), (900, 1024), (1024, 65_536), (65_536, 700_000)]) {
        assert_eq!(
            writer.send(PacketHead::data(seqno, start as u64, end - start), &data[start..end]).await,
            success(seqno)
        );
        assert_eq!(writer.send(PacketHead::HEARTBEAT, &[]).await, success(-1));
        assert!(Peer::connect(&nodes[2]).await.read(0, end as u64).await == (0, data[..end].to_vec()));
    }
    assert_eq!(writer.send(PacketHead::end(45, 700_000), &[]).await, success(45));
    let reported: Vec<_> = namenode.script.lock().reports.iter().flat_map(|report| report.held.clone()).collect();
    let reported: Vec<_> = reported.iter().map(|replica| (replica.block.length, replica.state)).collect();
    assert_eq!(reported, [(700_000, ReplicaState::Finalized); 3]);

    let mut reader = Peer::connect(&nodes[0]).await;
    for (offset, length, start, end) in [(513, 1, 512, 1024), (699_999, 1, 699_904, 700_000), (1024, 0, 1024, 1024)] {
        assert_eq!(reader.read(offset, length).await, (start as u64, data[start..end].to_vec()));
    }
    assert_eq!(reader.request(read_request(1, u64::MAX)).await.status, Status::Error as i32);
}

#[tokio::test]
async fn a_synced_packet_survives_a_power_cut_on_every_node() {
    let (namenode, nodes) = three_nodes().await;
    let mut writer = pipeline(&nodes).await;
    assert_eq!(writer.send(PacketHead { sync: true, ..PacketHead::data(0, 0, 1000) }, &sample(1000)).await, success(0));
    for datanode in &nodes {
        let restarted = TestNode::start_on(datanode.disk.power_cut(), &namenode.url).await;
        assert_eq!(restarted.node.store.replica_info(BLOCK).map(|replica| replica.block.length), Some(1000));
    }
}

#[tokio::test]
async fn the_data_port_tells_an_rpc_client_how_much_of_a_block_is_visible() {
    let (_namenode, nodes) = three_nodes().await;
    let framed = |parts: &[&[u8]]| [&(parts.concat().len() as u32).to_be_bytes(), &parts.concat()[..]].concat();
    let context = framed(&[b"\x02\x18\x05", b"\x05\x12\x03\x0a\x01u"]);
    let method = b"\x51\x0a\x17getReplicaVisibleLength\x12\x36org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol";
    let call = framed(&[b"\x02\x08\x02", method, &delimited(&header().base)]);
    let request = async || {
        let Peer(mut stream) = Peer::connect(&nodes[1]).await;
        let mut answer = Vec::new();
        stream.write_all(&[&b"hrpc\x09\0\0"[..], &context, &call].concat()).await.unwrap();
        stream.shutdown().await.unwrap();
        stream.read_to_end(&mut answer).await.map(|_| answer).unwrap()
    };
    assert!(String::from_utf8_lossy(&request().await).contains("ReplicaNotFoundException"));
    let mut writer = pipeline(&nodes).await;
    assert_eq!(writer.send(PacketHead::data(0, 0, 100), &sample(100)).await, success(0));
    assert!(request().await.ends_with(&[2, 8, 100]));
}

#[tokio::test]
async fn a_failed_setup_names_the_dead_node_and_leaves_no_replica() {
    let (_namenode, mut nodes) = three_nodes().await;
    nodes[2].kill().await;
    let response = Peer::connect(&nodes[0]).await.request(Request::Write(write_request(&nodes[1..]))).await;
    assert!(!response.is_success());
    assert_eq!(response.first_bad_link(), format!("127.0.0.1:{}", nodes[2].node.info.data_port));
    assert!(nodes.iter().all(|datanode| datanode.node.store.replica_info(BLOCK).is_none()));
}

#[tokio::test]
async fn a_failed_packet_is_blamed_on_the_right_node() {
    let head = PacketHead::data(0, 0, 4);
    let data = b"data";
    let (_namenode, nodes) = three_nodes().await;
    assert_eq!(pipeline(&nodes).await.send_corrupt(head, data, b"dada").await.replies, [0, 0, 2]);

    let (_namenode, nodes) = three_nodes().await;
    assert_eq!(pipeline(&nodes).await.send(PacketHead::end(0, 512), &[]).await.replies, [3]);

    let (_namenode, mut nodes) = three_nodes().await;
    let mut writer = pipeline(&nodes).await;
    nodes[1].kill().await;
    assert_eq!(writer.send(head, data).await.replies, [0, 1]);
}

#[tokio::test]
async fn what_is_not_supported_or_not_ours_is_refused_with_a_reason() {
    let namenode = ScriptedNameNode::start().await;
    let datanode = namenode.add_node().await;
    let mut foreign = write_request(&[]);
    foreign.header.base.block.pool = "another".into();
    for (request, status, reason) in [
        (Request::Write(WriteBlock { stage: 2, ..write_request(&[]) }).encode(), Status::ErrorUnsupported, "stage 2"),
        (b"\0\x1c\x57\x02\x0a\0".to_vec(), Status::ErrorUnsupported, "operation 87"),
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), Status::ErrorUnsupported, "version 28"),
        (Request::Write(foreign).encode(), Status::Error, "another cluster"),
        (read_request(0, 1).encode(), Status::Error, "no replica"),
    ] {
        let Peer(mut socket) = Peer::connect(&datanode).await;
        socket.write_all(&request).await.unwrap();
        let response: Response = read_message_async(&mut socket).await.unwrap();
        assert!(response.status == status as i32 && response.message().contains(reason), "{response:?}");
        assert_eq!(socket.read(&mut [0]).await.unwrap(), 0);
    }
}

#[tokio::test]
async fn a_block_checksum_covers_the_requested_length_and_fails_on_corruption() {
    let (_namenode, nodes) = three_nodes().await;
    let data = sample(300_000);
    write_block(&nodes, &data).await;
    let request = async |length: usize, kind: Option<BlockChecksumType>| {
        let mut header = header().base;
        let options = kind.map(|kind| BlockChecksumOptions { kind: Some(kind.into()), stripe_length: Some(0) });
        header.block.length = Some(length as u64);
        let response =
            Peer::connect(&nodes[0]).await.request(Request::Checksum(ChecksumBlock { header, options })).await;
        response
            .digest
            .inspect(|digest| assert_eq!((digest.chunks, digest.options), (586, options)))
            .map(|digest| digest.bytes)
    };
    for length in [1, 512, 262_145, 300_000] {
        let mut sums = Vec::new();
        checksums::append(&data[..length], &mut sums);
        assert_eq!(request(length, None).await.unwrap(), Md5::digest(sums).to_vec());
        assert_eq!(
            request(length, Some(BlockChecksumType::CompositeCrc)).await.unwrap(),
            checksums::of(&data[..length])
        );
    }
    assert_eq!(request(300_001, None).await, None);
    nodes[0].flip_byte(BLOCK, 299_999);
    assert_eq!(request(300_000, None).await, None);
}

#[tokio::test]
async fn a_block_written_with_no_checksums_gets_them_on_every_node() {
    let (_namenode, nodes) = three_nodes().await;
    let request = WriteBlock { checksum: Checksum::NONE, ..write_request(&nodes[1..]) };
    let (mut writer, data) = (pipeline_for(&nodes[0], request).await, sample(300_000));
    // After a flush, Java's client sends the unfinished chunk again.
    for (seqno, range) in [(0, 0..700), (1, 512..data.len())] {
        let head = PacketHead { checksums_len: 0, ..PacketHead::data(seqno, range.start as u64, range.len()) };
        assert_eq!(writer.send_corrupt(head, &[], &data[range]).await, success(seqno));
    }
    assert_eq!(writer.send(PacketHead::end(2, data.len() as u64), &[]).await, success(2));
    for node in &nodes {
        assert!(Peer::connect(node).await.read(0, data.len() as u64).await == (0, data.clone()));
    }
}
