//! What is visible on the wire at the data port of a cluster with TLS.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::{Arc, Mutex};

use dfs_client::{DataNodeInfo, LocatedBlock};
use dfs_hadoop_wire::transfer::messages::{Ack, Checksum, OperationHeader, ReadBlock, Response, Stage, WriteBlock};
use dfs_hadoop_wire::transfer::{PacketHead, Request, checksums, read_message};
use dfs_types::ClientName;
use dfs_types::calls::namespace::{AddBlock, Create, OpenFile};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::task::JoinSet;

use super::block_tokens::locate;
use crate::cluster::{Cluster, Transport, random_bytes};
use crate::wait::{DEADLINE, block_on};

type Captured = Arc<Mutex<Vec<u8>>>;

/// A proxy in front of a data port, which records all traffic.
struct CapturingProxy {
    /// The DataNode, as it is reached through the proxy.
    node: DataNodeInfo,
    captured: Captured,
    _task: JoinSet<()>,
}

impl CapturingProxy {
    fn on(node: &DataNodeInfo) -> Self {
        let (captured, target) = (Captured::default(), (node.ip, node.data_port));
        block_on(async {
            let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
            let node = DataNodeInfo { data_port: listener.local_addr().unwrap().port(), ..node.clone() };
            let (mut task, record) = (JoinSet::new(), captured.clone());
            task.spawn(async move {
                while let Ok((mut caller, _)) = listener.accept().await {
                    let mut server = tokio::net::TcpStream::connect(target).await.unwrap();
                    let ((from_caller, to_caller), (from_server, to_server)) = (caller.split(), server.split());
                    tokio::join!(pass(from_caller, to_server, &record), pass(from_server, to_caller, &record));
                }
            });
            Self { node, captured, _task: task }
        })
    }

    /// Whether any of `data` passed in the clear. As many bytes must have passed.
    fn saw_plaintext(&self, data: &[u8]) -> bool {
        let captured = self.captured.lock().unwrap();
        assert!(captured.len() > data.len());
        data.chunks(data.len() / 4).any(|piece| captured.windows(16).any(|window| window == &piece[..16]))
    }
}

async fn pass(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, captured: &Captured) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = from.read(&mut buffer).await {
        captured.lock().unwrap().extend(&buffer[..count]);
        if to.write_all(&buffer[..count]).await.is_err() {
            return;
        }
    }
    to.shutdown().await.ok();
}

/// As Hadoop's clients do.
fn request_without_tls(node: &DataNodeInfo, request: &Request) -> TcpStream {
    let mut socket = TcpStream::connect((node.ip, node.data_port)).unwrap();
    socket.set_read_timeout(Some(DEADLINE)).and_then(|()| socket.write_all(&request.encode())).unwrap();
    let response: Response = read_message(&mut socket).unwrap();
    assert!(response.is_success(), "{response:?}");
    socket
}

#[test]
fn our_client_reads_under_tls_and_hadoops_in_the_clear() {
    let (cluster, data) = (Cluster::start_secured(Transport::Tls, &["--datanodes", "1"], &[]), random_bytes(200_000));
    cluster.put("/f", &data, &[]);
    let (file, blocks) = locate(&cluster.client(), "/f");
    let [ours, hadoops] = [(); 2].map(|()| CapturingProxy::on(&blocks[0].locations[0]));
    assert!(block_on(cluster.client().verify_replica(&file, &blocks[0], &ours.node)).unwrap().is_none());
    assert!(!ours.saw_plaintext(&data));

    let header = OperationHeader::new(&blocks[0], "hadoop");
    let read = ReadBlock { header, offset: 0, length: file.length, ..ReadBlock::default() };
    let mut socket = request_without_tls(&hadoops.node, &Request::Read(read));
    let head = PacketHead::read(&mut socket).unwrap();
    let mut packet = vec![0; head.checksums_len + head.data_len];
    socket.read_exact(&mut packet).unwrap();
    assert!(packet.ends_with(&data) && hadoops.saw_plaintext(&data));
}

#[test]
fn a_pipeline_goes_on_under_tls_though_its_writer_speaks_none() {
    let (cluster, data) = (Cluster::start_secured(Transport::Tls, &["--datanodes", "2"], &[]), random_bytes(200_000));
    let create = json!({ "path": "/f", "writer": "w", "parents": false, "overwrite": false, "temporary": false });
    let create: Create = serde_json::from_value(create).unwrap();
    let status = block_on(cluster.client().call(&create)).unwrap();
    let file = OpenFile { path: status.path, id: status.id, writer: ClientName("w".to_owned()) };
    let add = AddBlock { file, previous: None, exclude: Vec::new(), near: None };
    let located: LocatedBlock = block_on(cluster.client().call(&add)).unwrap();

    let tap = CapturingProxy::on(&located.locations[1]);
    let write = WriteBlock {
        header: OperationHeader::new(&located, "w"),
        targets: vec![(&tap.node).into()],
        stage: Stage::Create.into(),
        checksum: Checksum::CRC32C,
        ..WriteBlock::default()
    };
    let (mut socket, mut packet) = (request_without_tls(&located.locations[0], &Request::Write(write)), Vec::new());
    PacketHead::data(0, 0, data.len()).encode(&mut packet);
    checksums::append(&data, &mut packet);
    socket.write_all(&[packet, data.clone()].concat()).unwrap();
    assert_eq!(read_message::<Ack>(&mut socket).unwrap().replies, [0, 0]);
    assert!(!tap.saw_plaintext(&data) && cluster.cat("/f") == data);
}

#[test]
fn our_client_sends_nothing_to_a_datanode_without_the_right_certificate() {
    let cluster = Cluster::start_secured(Transport::Tls, &["--datanodes", "1"], &[]);
    let plain = Cluster::start_with(&["--datanodes", "1"]);
    let [(file, ours), (_, theirs)] = [&cluster, &plain].map(|cluster| {
        cluster.put("/f", "contents", &[]);
        locate(&cluster.client(), "/f")
    });
    let misnamed = DataNodeInfo { host: "localhost".to_owned(), ..ours[0].locations[0].clone() };
    for tap in [&theirs[0].locations[0], &misnamed].map(CapturingProxy::on) {
        let fault = block_on(cluster.client().verify_replica(&file, &ours[0], &tap.node)).unwrap().unwrap();
        assert!(fault.to_string().contains("TLS failed"), "{fault}");
        assert!(!String::from_utf8_lossy(&tap.captured.lock().unwrap()).contains(&ours[0].pool));
    }
}
