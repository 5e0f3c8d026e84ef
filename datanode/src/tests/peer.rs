//! A client that sends one message at a time.

use std::io;

use dfs_hadoop_wire::transfer::messages::*;
use dfs_hadoop_wire::transfer::{PacketHead, Request, checksums, delimited, read_message_async};
use dfs_types::BlockId;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::TestNode;
use super::scripted::{POOL, STAMP, ScriptedNameNode};

pub(super) const BLOCK: BlockId = BlockId(1 << 30);

pub(super) struct Peer(pub(super) TcpStream);

impl Peer {
    pub(super) async fn connect(datanode: &TestNode) -> Self {
        Self(TcpStream::connect((datanode.node.info.ip, datanode.node.info.data_port)).await.unwrap())
    }

    pub(super) async fn request(&mut self, request: Request) -> Response {
        self.exchange(&request.encode()).await.unwrap()
    }

    pub(super) async fn exchange<Answer: Message + Default>(&mut self, bytes: &[u8]) -> io::Result<Answer> {
        self.0.write_all(bytes).await?;
        read_message_async(&mut self.0).await
    }

    pub(super) async fn send(&mut self, head: PacketHead, data: &[u8]) -> Ack {
        self.send_corrupt(head, data, data).await
    }

    /// Sends the checksums of `meant` with the bytes of `sent`, which may run on into another packet.
    pub(super) async fn send_corrupt(&mut self, head: PacketHead, meant: &[u8], sent: &[u8]) -> Ack {
        let mut packet = Vec::new();
        head.encode(&mut packet);
        checksums::append(meant, &mut packet);
        self.exchange(&[&packet, sent].concat()).await.unwrap()
    }

    /// Returns the offset at which the data starts, and the verified data.
    pub(super) async fn read(&mut self, offset: u64, length: u64) -> (u64, Vec<u8>) {
        self.read_with(header(), offset, length).await
    }

    pub(super) async fn read_with(&mut self, header: OperationHeader, offset: u64, length: u64) -> (u64, Vec<u8>) {
        let request = Request::Read(ReadBlock { header, offset, length, ..ReadBlock::default() });
        let start = self.request(request).await.read.unwrap().offset;
        let mut data = Vec::new();
        for seqno in 0.. {
            let head = PacketHead::read_async(&mut self.0).await.unwrap();
            assert_eq!((head.seqno, head.offset, head.last), (seqno, start + data.len() as u64, head.data_len == 0));
            if head.last {
                break;
            }
            let mut body = vec![0; head.checksums_len + head.data_len];
            self.0.read_exact(&mut body).await.unwrap();
            let (sums, bytes) = body.split_at(head.checksums_len);
            assert_eq!(checksums::valid_len(bytes, sums), bytes.len());
            data.extend(bytes);
        }
        self.0
            .write_all(&delimited(&ReadStatus { status: Status::ChecksumOk.into(), short_circuit_bytes: None }))
            .await
            .unwrap();
        (start, data)
    }
}

pub(super) fn header() -> OperationHeader {
    let block = ExtendedBlock { pool: POOL.into(), id: BLOCK.0, stamp: STAMP.0, length: None };
    OperationHeader { base: BaseHeader { block, token: None }, client: "DFSClient_1".into() }
}

pub(super) fn read_request(offset: u64, length: u64) -> Request {
    Request::Read(ReadBlock { header: header(), offset, length, ..ReadBlock::default() })
}

pub(super) fn write_request(downstream: &[TestNode]) -> WriteBlock {
    let targets = downstream.iter().map(|datanode| Target::from(&datanode.node.info)).collect();
    let stage = Stage::Create.into();
    let checksum = Checksum::CRC32C;
    WriteBlock { header: header(), targets, stage, checksum, ..WriteBlock::default() }
}

pub(super) async fn three_nodes() -> (ScriptedNameNode, [TestNode; 3]) {
    let namenode = ScriptedNameNode::start().await;
    let nodes = [namenode.add_node().await, namenode.add_node().await, namenode.add_node().await];
    (namenode, nodes)
}

pub(super) async fn pipeline(nodes: &[TestNode]) -> Peer {
    pipeline_for(&nodes[0], write_request(&nodes[1..])).await
}

pub(super) async fn pipeline_for(first: &TestNode, request: WriteBlock) -> Peer {
    let mut writer = Peer::connect(first).await;
    let response = writer.request(Request::Write(request)).await;
    assert_eq!(response, Response { first_bad_link: Some(String::new()), ..Response::default() });
    writer
}

pub(super) fn success(seqno: i64) -> Ack {
    Ack { seqno, replies: vec![0; 3], message: None }
}

/// Writes [`BLOCK`] to three nodes, and finalizes it.
pub(super) async fn write_block(nodes: &[TestNode], data: &[u8]) {
    let mut writer = pipeline(nodes).await;
    assert_eq!(writer.send(PacketHead::data(0, 0, data.len()), data).await, success(0));
    assert_eq!(writer.send(PacketHead::end(1, data.len() as u64), &[]).await, success(1));
}
