//! The data port. Each connection has a thread of its own, on which socket and disk both block: that keeps a packet
//! in one core's cache from the one to the other.

mod acks;
mod copy;
mod digest;
mod link;
mod packets;
mod read;
mod refusal;
pub(crate) mod rpc;
mod setup;
mod socket;
mod tokens;
mod traffic;
mod write;

use std::convert::Infallible;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use dfs_protocol::blocks::Block;
use dfs_protocol::transfer::messages::{BaseHeader, Response, Status};
use dfs_protocol::transfer::{KEEP_ALIVE, Request, delimited};
use tokio::net::TcpListener;
use tokio::runtime::Handle;

pub(crate) use self::copy::obey;
use self::refusal::Refusal;
use self::socket::Socket;
pub(crate) use self::traffic::{Timeouts, Traffic};
use crate::Node;

/// Accepting fails when file descriptors or threads run out, which takes a moment to pass.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long to go on listening to a peer that has yet to notice that it was refused.
const LINGER: Duration = Duration::from_secs(5);

type Incoming<'a> = BufReader<&'a Socket>;

/// The open connections. Dropping it closes them, which ends their threads.
struct Connections {
    open: Vec<Weak<TcpStream>>,
}

impl Drop for Connections {
    fn drop(&mut self) {
        self.open.iter().filter_map(Weak::upgrade).for_each(|socket| hang_up(&socket, Shutdown::Both));
    }
}

pub(crate) async fn serve(listener: TcpListener, node: &Arc<Node>) -> Infallible {
    let mut connections = Connections { open: Vec::new() };
    loop {
        let accepted = listener.accept().await.and_then(|(socket, _)| socket.into_std());
        if let Err(error) = accepted.and_then(|socket| connections.admit(socket, node.clone())) {
            tracing::warn!(%error, "cannot take a connection");
            tokio::time::sleep(ACCEPT_PAUSE).await;
        }
    }
}

impl Connections {
    fn admit(&mut self, socket: TcpStream, node: Arc<Node>) -> io::Result<()> {
        self.open.retain(|socket| socket.strong_count() > 0);
        let limit = node.traffic.max_connections;
        if self.open.len() >= limit {
            let refusal = Refusal::new(Status::Error, format!("it is at its limit of {limit} connections"));
            return (&socket).write_all(&delimited(&refusal.into_response()));
        }
        let socket = Arc::new(socket);
        self.open.push(Arc::downgrade(&socket));
        let runtime = Handle::current();
        let work = move || {
            if let Err(error) = attend(node, socket, &runtime) {
                tracing::debug!(%error, "a connection ended");
            }
        };
        thread::Builder::new().name("transfer".to_owned()).spawn(work).map(drop)
    }
}

fn attend(node: Arc<Node>, socket: Arc<TcpStream>, runtime: &Handle) -> io::Result<()> {
    socket.set_nonblocking(false)?;
    socket.set_read_timeout(Some(node.traffic.timeouts.silence))?;
    if rpc::is_spoken_on(&socket)? {
        return rpc::hand_over(socket, node, runtime);
    }
    socket.set_nodelay(true)?;
    socket.set_write_timeout(Some(node.traffic.timeouts.stall))?;
    converse(&node, &Socket::accept(socket, node.security().tls.as_ref())?)
}

/// What becomes of a connection after a request. Only a finished read or write leaves it open.
enum Sequel {
    NextRequest,
    /// With these last words, which may be none.
    End(Vec<u8>),
    /// In the middle of a packet, where an answer would pass for data.
    Broken(io::Error),
}

impl Sequel {
    fn answer(response: Response) -> Self {
        Self::End(delimited(&response))
    }

    fn refuse(refusal: Refusal) -> Self {
        tracing::debug!(reason = refusal.message, "refusing a request");
        Self::answer(refusal.into_response())
    }
}

/// Answers requests until the connection is of no more use.
fn converse(node: &Node, mut socket: &Socket) -> io::Result<()> {
    let silence = node.traffic.timeouts.silence;
    let mut incoming = BufReader::new(socket);
    let mut patience = silence;
    let last_words = loop {
        let request = Request::read(&mut Deadline::after(patience, &mut incoming));
        socket.tcp.set_read_timeout(Some(silence))?;
        let sequel = match request {
            Err(error) if !matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidData) => {
                return Err(error);
            }
            request => request.map_err(Refusal::from).and_then(|request| obey(node, request, &mut incoming)),
        };
        match sequel.unwrap_or_else(Sequel::refuse) {
            Sequel::NextRequest => patience = KEEP_ALIVE,
            Sequel::End(last_words) => break last_words,
            Sequel::Broken(error) => return Err(error),
        }
    };
    socket.write_all(&last_words)?;
    // The peer hangs up first. Closing on unread data resets the connection, which can cost it our last words.
    hang_up(&socket.tcp, Shutdown::Write);
    io::copy(&mut Deadline::after(LINGER, &mut incoming), &mut io::sink()).map(drop)
}

fn obey(node: &Node, request: Request, incoming: &mut Incoming) -> Result<Sequel, Refusal> {
    tokens::authorize(node, &request)?;
    let _transfer = node.traffic.begin();
    Ok(match request {
        Request::Read(request) => match read::prepare(node, &request)?.send(node, incoming) {
            Ok(()) => Sequel::NextRequest,
            Err(error) => Sequel::Broken(error),
        },
        Request::Write(request) => match setup::prepare(node, request, incoming)? {
            Some(pipeline) => pipeline.run(incoming)?,
            None => Sequel::answer(refusal::success()),
        },
        Request::Checksum(request) => Sequel::answer(digest::answer(node, &request)?),
        Request::Transfer(request) => {
            copy::transfer(node, request)?;
            Sequel::answer(refusal::success())
        }
    })
}

/// Reads until a fixed time, which a peer cannot put off by sending a byte now and then.
struct Deadline<'a, 'b>(Instant, &'a mut Incoming<'b>);

impl<'a, 'b> Deadline<'a, 'b> {
    fn after(patience: Duration, incoming: &'a mut Incoming<'b>) -> Self {
        Self(Instant::now() + patience, incoming)
    }
}

impl Read for Deadline<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(deadline, incoming) = self;
        if incoming.buffer().is_empty() {
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Err(ErrorKind::TimedOut.into());
            }
            incoming.get_ref().tcp.set_read_timeout(Some(left))?;
        }
        incoming.read(buffer)
    }
}

/// The block that a request names.
fn named_block(node: &Node, header: &BaseHeader) -> io::Result<Block> {
    node.store.check_pool(&header.block.pool).map(|()| header.block.block())
}

fn hang_up(socket: &TcpStream, how: Shutdown) {
    if let Err(error) = socket.shutdown(how) {
        tracing::trace!(%error, "the peer had gone already");
    }
}
