//! Connection reuse between blocks. Idle connections last only seconds, so the tests retry on a slow machine.

use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dfs_hadoop_wire::transfer::messages::{Ack, Response, WriteBlock};
use dfs_hadoop_wire::transfer::{PacketHead, Request, delimited};
use tokio::net::TcpListener;
use tokio::task::{JoinSet, spawn_blocking};

use super::peer::{Peer, write_request};
use super::scripted::ScriptedNameNode;
use super::{TestNode, eventually};

/// A pipeline of a real node and a fake one. The fake accepts one empty block on each connection, then runs
/// `second_time`.
struct TestPipeline {
    first: TestNode,
    request: WriteBlock,
    was_asked_again: Arc<AtomicBool>,
    _running: (ScriptedNameNode, JoinSet<()>),
}

impl TestPipeline {
    async fn start(second_time: fn(&TcpStream) -> io::Result<()>) -> Self {
        let namenode = ScriptedNameNode::start().await;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let first = namenode.add_node().await;
        let was_asked_again = Arc::<AtomicBool>::default();
        let mut request = write_request(std::slice::from_ref(&first));
        request.targets[0].address.data_port = listener.local_addr().unwrap().port().into();
        let asked = was_asked_again.clone();
        let mut task = JoinSet::new();
        task.spawn(async move {
            loop {
                let socket = listener.accept().await.unwrap().0.into_std().unwrap();
                let asked = asked.clone();
                spawn_blocking(move || {
                    socket.set_nonblocking(false)?;
                    socket.set_read_timeout(Some(dfs_hadoop_wire::transfer::KEEP_ALIVE * 2))?;
                    Request::read(&mut &socket).and_then(|_| store(&socket))?;
                    Request::read(&mut &socket)?;
                    asked.store(true, Ordering::SeqCst);
                    second_time(&socket)
                });
            }
        });
        Self { first, request, was_asked_again, _running: (namenode, task) }
    }

    async fn write(&mut self, writer: &mut Peer) -> io::Result<Response> {
        self.request.header.base.block.id += 1;
        let response: Response = writer.exchange(&Request::Write(self.request.clone()).encode()).await?;
        if response.is_success() {
            assert_eq!(writer.send(PacketHead::end(0, 0), &[]).await.replies, [0, 0]);
        }
        Ok(response)
    }

    /// The response to a write whose upstream and downstream connections were both reused.
    async fn response_on_reused_connections(mut self) -> Response {
        let mut answer = None;
        eventually("both connections are used again", async || {
            let mut writer = Peer::connect(&self.first).await;
            self.write(&mut writer).await.unwrap();
            self.was_asked_again.store(false, Ordering::SeqCst);
            answer = self.write(&mut writer).await.ok();
            answer.is_some() && self.was_asked_again.load(Ordering::SeqCst)
        })
        .await;
        answer.unwrap()
    }
}

fn store(mut socket: &TcpStream) -> io::Result<()> {
    socket.write_all(&delimited(&Response::default()))?;
    let seqno = PacketHead::read(&mut socket)?.seqno;
    socket.write_all(&delimited(&Ack { seqno, replies: vec![0], message: None }))
}

#[tokio::test]
async fn a_second_block_follows_the_first_on_the_same_connections() {
    assert!(TestPipeline::start(store).await.response_on_reused_connections().await.is_success());
}

#[tokio::test]
async fn a_node_that_closes_an_idle_connection_is_reconnected() {
    assert!(TestPipeline::start(|_| Ok(())).await.response_on_reused_connections().await.is_success());
}

#[tokio::test]
async fn a_timeout_on_a_reused_connection_is_reported_without_a_retry() {
    let mut pipeline = TestPipeline::start(|mut socket| io::copy(&mut socket, &mut io::sink()).map(drop)).await;
    pipeline.request.timeout_millis = Some(2000);
    let bad_link = pipeline.request.targets[0].link();
    let answer = pipeline.response_on_reused_connections().await;
    assert_eq!((answer.first_bad_link(), answer.message()), (&*bad_link, "the connection fell silent"));
}
