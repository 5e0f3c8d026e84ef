//! Reopening a block, in each pipeline stage that Hadoop's clients use.

use dfs_hadoop_wire::transfer::messages::*;
use dfs_hadoop_wire::transfer::{PacketHead, Request};
use dfs_types::GenStamp;
use dfs_types::calls::datanode::ReplicaState;

use super::peer::*;
use super::scripted::STAMP;
use super::{TestNode, sample};

const NEW_STAMP: GenStamp = GenStamp(1002);

fn resuming(nodes: &[TestNode], stage: Stage, stamp: GenStamp, [least, most]: [u64; 2]) -> WriteBlock {
    let stage = stage.into();
    let latest_stamp = stamp.0;
    WriteBlock {
        stage,
        latest_stamp,
        min_bytes_received: least,
        max_bytes_received: most,
        ..write_request(&nodes[1..])
    }
}

async fn assert_finalized(nodes: &[TestNode], stamp: GenStamp, data: &[u8]) {
    for datanode in nodes {
        let replica = datanode.node.store.replica_info(BLOCK).unwrap();
        assert_eq!((replica.state, replica.block.stamp), (ReplicaState::Finalized, stamp));
        assert_eq!(Peer::connect(datanode).await.read(0, replica.block.length).await.1, data);
    }
}

#[tokio::test]
async fn an_append_starts_inside_a_chunk_with_or_without_a_new_stamp() {
    let data = sample(1500);
    for (stage, stamp) in [(Stage::Append, NEW_STAMP), (Stage::Append, STAMP), (Stage::AppendRecovery, NEW_STAMP)] {
        let (_namenode, nodes) = three_nodes().await;
        write_block(&nodes, &data[..700]).await;
        let too_short = Request::Write(resuming(&nodes, stage, stamp, [699, 699]));
        assert!(!Peer::connect(&nodes[0]).await.request(too_short).await.is_success());

        let mut writer = pipeline_for(&nodes[0], resuming(&nodes, stage, stamp, [700, 700])).await;
        assert_eq!(writer.send(PacketHead::data(0, 700, 324), &data[700..1024]).await, success(0));
        assert_eq!(writer.send(PacketHead::data(1, 1024, 476), &data[1024..]).await, success(1));
        assert_eq!(writer.send(PacketHead::end(2, 1500), &[]).await, success(2));
        assert_finalized(&nodes, stamp, &data).await;
    }
}

#[tokio::test]
async fn a_spare_node_joins_a_pipeline_and_a_packet_that_was_damaged_on_its_way_is_sent_again() {
    let (namenode, mut nodes) = three_nodes().await;
    let data = sample(2000);
    let mut writer = pipeline(&nodes).await;
    assert_eq!(writer.send(PacketHead::data(0, 0, 1024), &data[..1024]).await, success(0));
    let second = PacketHead::data(1, 1024, 976);
    // The end of the block follows at once, and must not make the damage final.
    let mut damaged = vec![0; 976];
    PacketHead::end(2, 2000).encode(&mut damaged);
    assert_eq!(writer.send_corrupt(second, &data[1024..], &damaged).await.replies, [0, 0, 2]);
    drop(writer);
    nodes[0].until_idle().await;

    nodes[2] = namenode.add_node().await;
    let transfer =
        TransferBlock { header: header(), targets: vec![(&nodes[2].node.info).into()], timeout_millis: None };
    assert!(Peer::connect(&nodes[0]).await.request(Request::Transfer(transfer)).await.is_success());
    let mut writer = pipeline_for(&nodes[0], resuming(&nodes, Stage::StreamingRecovery, NEW_STAMP, [1024, 2000])).await;
    assert_eq!(writer.send(second, &data[1024..]).await, success(1));
    assert_eq!(writer.send(PacketHead::end(2, 2000), &[]).await, success(2));
    assert_finalized(&nodes, NEW_STAMP, &data).await;
}

#[tokio::test]
async fn a_block_is_closed_without_packets_when_only_its_last_was_lost() {
    let (_namenode, nodes) = three_nodes().await;
    let data = sample(700);
    let mut writer = pipeline(&nodes).await;
    assert_eq!(writer.send(PacketHead::data(0, 0, 700), &data).await, success(0));
    pipeline_for(&nodes[0], resuming(&nodes, Stage::CloseRecovery, NEW_STAMP, [700, 700])).await;
    assert_finalized(&nodes, NEW_STAMP, &data).await;
}
