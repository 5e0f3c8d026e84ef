//! Relays a proxy's connections, message by message, and carries out the faults.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::net::sockopt::set_socket_linger;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::faults::{Fault, Rules, Struck};

/// How much of a message the rules see.
const HEAD_BYTES: usize = 2048;
const READ_BYTES: usize = 64 << 10;
/// A longer request is relayed as it arrives, so that a slow upload stays slow.
const MAX_WHOLE_REQUEST_BYTES: usize = 64 << 10;
const CUT_BYTES: usize = 5;

pub(super) async fn serve(listener: TcpListener, server: SocketAddr, rules: Arc<Rules>) {
    let mut connections = JoinSet::new();
    let closed = CancellationToken::new();
    let _close_when_dropped = closed.drop_guard_ref();
    while let Ok((caller, _)) = listener.accept().await {
        let (head, reply_fault) = Default::default();
        connections
            .spawn(Relay { server, rules: rules.clone(), closed: closed.clone(), head, reply_fault }.run(caller));
        while connections.try_join_next().is_some() {}
    }
}

/// One caller's connection.
struct Relay {
    server: SocketAddr,
    rules: Arc<Rules>,
    /// Ends the repeats, which outlive their connections but not the proxy.
    closed: CancellationToken,
    /// The start of the latest HTTP request, or else of the connection.
    head: Mutex<String>,
    reply_fault: Mutex<Option<(Fault, Struck)>>,
}

impl Relay {
    /// Any error, real or injected, resets both ends.
    async fn run(self, mut caller: TcpStream) -> io::Result<()> {
        let mut server = TcpStream::connect(self.server).await?;
        caller.set_nodelay(true).and(server.set_nodelay(true))?;
        let ((from_caller, to_caller), (from_server, to_server)) = (caller.split(), server.split());
        let relayed = tokio::try_join!(self.requests(from_caller, to_server), self.replies(from_server, to_caller));
        if relayed.is_err() {
            [&caller, &server].into_iter().try_for_each(|end| set_socket_linger(end, Some(Duration::ZERO)))?;
        }
        Ok(())
    }

    async fn requests(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        loop {
            let message = read_message(&mut from).await?;
            let head = self.update_head(&message);
            self.rules.until_released(&head).await;
            if message.is_empty() {
                return to.shutdown().await;
            }
            match self.rules.take_fault(&head, request_length(&message) == Some(message.len())) {
                Some((Fault::CutRequest, struck)) => return cut(&message, to, &struck).await,
                Some((Fault::Reset, struck)) => return reset(&struck),
                Some((Fault::Delay(length), struck)) => {
                    struck.record();
                    sleep(length).await;
                }
                Some((Fault::Repeat(after), struck)) => {
                    let copy = repeat(message.clone(), self.server, after, struck);
                    tokio::spawn(self.closed.clone().run_until_cancelled_owned(copy));
                }
                Some(fault) => *self.reply_fault.lock().unwrap() = Some(fault),
                None => {}
            }
            to.write_all(&message).await?;
        }
    }

    async fn replies(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        let mut reply = Vec::with_capacity(READ_BYTES);
        loop {
            reply.clear();
            from.read_buf(&mut reply).await?;
            let head = self.head.lock().unwrap().clone();
            self.rules.until_released(&head).await;
            if reply.is_empty() {
                return to.shutdown().await;
            }
            let fault = self.reply_fault.lock().unwrap().take();
            match fault {
                Some((Fault::CutReply, struck)) => return cut(&reply, to, &struck).await,
                Some((_, struck)) => return reset(&struck),
                None => to.write_all(&reply).await?,
            }
        }
    }

    fn update_head(&self, message: &[u8]) -> String {
        let mut head = self.head.lock().unwrap();
        if begins_request(message) {
            head.clear();
        }
        let room = HEAD_BYTES.saturating_sub(head.len());
        *head += &String::from_utf8_lossy(&message[..message.len().min(room)]);
        head.clone()
    }
}

/// Empty at the end of the stream.
async fn read_message(from: &mut ReadHalf<'_>) -> io::Result<Vec<u8>> {
    let mut message = Vec::with_capacity(READ_BYTES);
    while from.read_buf(&mut message).await? > 0 && request_length(&message).is_some_and(|all| message.len() < all) {}
    Ok(message)
}

fn begins_request(bytes: &[u8]) -> bool {
    ["GET /", "HEAD /", "POST /", "PUT /", "DELETE /"].iter().any(|start| bytes.starts_with(start.as_bytes()))
}

/// The length of the HTTP request whose headers `bytes` begins with, if its body is neither streamed nor long.
fn request_length(bytes: &[u8]) -> Option<usize> {
    let end = begins_request(bytes).then(|| bytes.windows(4).position(|four| four == b"\r\n\r\n"))?? + 4;
    let headers = String::from_utf8_lossy(&bytes[..end]).to_lowercase();
    let header = |name| headers.lines().find_map(|line| line.strip_prefix(name));
    let length = end + header("content-length:").map_or(Some(0), |value| value.trim().parse().ok())?;
    let is_streamed = header("transfer-encoding:").or(header("expect:")).is_some();
    (!is_streamed && length <= MAX_WHOLE_REQUEST_BYTES).then_some(length)
}

async fn cut(message: &[u8], mut to: WriteHalf<'_>, struck: &Struck) -> io::Result<()> {
    struck.record();
    to.write_all(&message[..message.len().saturating_sub(CUT_BYTES)]).await?;
    to.shutdown().await
}

fn reset(struck: &Struck) -> io::Result<()> {
    struck.record();
    Err(ErrorKind::ConnectionReset.into())
}

async fn repeat(request: Vec<u8>, server: SocketAddr, after: Duration, struck: Struck) -> io::Result<()> {
    sleep(after).await;
    let mut connection = TcpStream::connect(server).await?;
    connection.write_all(&request).await?;
    connection.read_u8().await.map(|_| struck.record())
}
