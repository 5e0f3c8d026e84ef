//! Truncated and corrupted requests on the data port.

use std::time::Duration;

use dfs_disk::Disk;
use dfs_hadoop_wire::transfer::{PacketHead, Request, checksums};
use dfs_types::BlockId;
use dfs_types::calls::datanode::ReplicaState;
use fastrand::Rng;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::peer::*;
use super::sample;
use super::scripted::ScriptedNameNode;

const DEADLINE: Duration = Duration::from_secs(60);

/// Two packets of `data`, and the one that ends the block.
fn packets(data: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (seqno, piece) in data.chunks(512).enumerate() {
        PacketHead::data(seqno as i64, seqno as u64 * 512, piece.len()).encode(&mut bytes);
        checksums::append(piece, &mut bytes);
        bytes.extend(piece);
    }
    PacketHead::end(2, data.len() as u64).encode(&mut bytes);
    bytes
}

#[tokio::test]
async fn broken_packets_end_their_connection_and_never_become_a_finished_replica_of_other_bytes() {
    let namenode = ScriptedNameNode::start().await;
    let datanode = namenode.add_node().await;
    let data = sample(530);
    let mut finished = 0;
    // So few that every block lies in the first directory.
    for seed in 0..256 {
        let mut random = Rng::with_seed(seed);
        let mut bytes = packets(&data);
        // Mostly within one of the three packet heads, which lie near the two ends.
        let at = [random.usize(..40), random.usize(bytes.len() - 90..bytes.len())][random.usize(..2)];
        match seed % 4 {
            0 => bytes.truncate(at),
            1 => random.fill(&mut bytes[at..]),
            2 => bytes[at] = 0xff,
            _ => bytes[at] = random.u8(..),
        }
        let mut request = write_request(&[]);
        let block = BlockId(BLOCK.0 + seed);
        request.header.base.block.id = block.0;
        let Peer(mut stream) = Peer::connect(&datanode).await;
        stream.write_all(&[Request::Write(request).encode(), bytes].concat()).await.unwrap();
        stream.shutdown().await.unwrap();
        timeout(DEADLINE, stream.read_to_end(&mut Vec::new())).await.unwrap().unwrap_or_else(|_| panic!("seed {seed}"));

        let replica = datanode.node.store.replica_info(block).unwrap();
        if replica.state == ReplicaState::Finalized {
            let stored = datanode.disk.read(format!("/data/blocks/000/blk_{block}").as_ref()).unwrap();
            // A packet's head has no checksum, so damage can mark an earlier packet as the last.
            assert!(data.starts_with(&stored) && seed % 4 != 0, "seed {seed}");
            finished += 1;
        }
    }
    assert!((1..150).contains(&finished), "{finished}");
    datanode.until_idle().await;
}
