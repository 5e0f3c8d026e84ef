//! The data transfer server (HDFS's `DataXceiver`). Each connection has its own thread with blocking socket and disk
//! I/O, which keeps a packet in one core's cache between the two.

mod acks;
mod block_checksum;
mod copy;
mod deadline;
mod error;
mod link;
mod packets;
mod read;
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

use dfs_hadoop_wire::transfer::messages::{BaseHeader, Response, Status};
use dfs_hadoop_wire::transfer::{KEEP_ALIVE, Request, delimited};
use dfs_net::accept::ServerSocket;
use dfs_net::admission::AllowedCallers;
use dfs_types::blocks::Block;
use tokio::runtime::Handle;

pub(crate) use self::copy::replicate;
use self::deadline::Deadline;
use self::error::TransferError;
use self::socket::Socket;
pub(crate) use self::traffic::{Timeouts, Traffic};
use crate::Node;

/// Accepting fails when file descriptors or threads run out, so wait for some to be freed.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);
/// How long to keep draining input from a peer that has not yet seen our last response.
const LINGER: Duration = Duration::from_secs(5);

type SocketReader<'a> = BufReader<&'a Socket>;

/// The open connections. Dropping it closes them, which ends their threads.
struct Connections {
    open: Vec<Weak<TcpStream>>,
    admission: AllowedCallers,
}

impl Drop for Connections {
    fn drop(&mut self) {
        self.open.iter().filter_map(Weak::upgrade).for_each(|socket| shutdown(&socket, Shutdown::Both));
    }
}

pub(crate) async fn serve(ServerSocket { tcp: listener, admission }: ServerSocket, node: &Arc<Node>) -> Infallible {
    let mut connections = Connections { open: Vec::new(), admission };
    loop {
        let accepted = listener.accept().await.and_then(|(socket, _)| socket.into_std());
        if let Err(error) = accepted.and_then(|socket| connections.spawn_handler(socket, node.clone())) {
            tracing::warn!(%error, "cannot take a connection");
            tokio::time::sleep(ACCEPT_BACKOFF).await;
        }
    }
}

impl Connections {
    fn spawn_handler(&mut self, socket: TcpStream, node: Arc<Node>) -> io::Result<()> {
        self.open.retain(|socket| socket.strong_count() > 0);
        let limit = node.traffic.max_connections;
        if self.open.len() >= limit {
            let error = TransferError::new(Status::Error, format!("it is at its limit of {limit} connections"));
            return (&socket).write_all(&delimited(&error.into_response()));
        }
        let socket = Arc::new(socket);
        self.open.push(Arc::downgrade(&socket));
        let runtime = Handle::current();
        let admission = self.admission.clone();
        let work = move || {
            if let Err(error) = serve_connection(node, socket, &admission, &runtime) {
                tracing::debug!(%error, "a connection ended");
            }
        };
        thread::Builder::new().name("transfer".to_owned()).spawn(work).map(drop)
    }
}

fn serve_connection(
    node: Arc<Node>,
    socket: Arc<TcpStream>,
    admission: &AllowedCallers,
    runtime: &Handle,
) -> io::Result<()> {
    let admitted = admission.check_blocking(&socket);
    socket.set_nonblocking(false)?;
    socket.set_read_timeout(Some(node.traffic.timeouts.read))?;
    if rpc::is_rpc(&socket)? {
        return rpc::spawn(socket, admitted, node, runtime);
    }
    socket.set_nodelay(true)?;
    socket.set_write_timeout(Some(node.traffic.timeouts.write))?;
    let socket = Socket::accept(socket, node.security().tls.as_ref())?;
    match admitted {
        Ok(()) => serve_requests(&node, &socket),
        Err(error) => {
            let refusal = TransferError::new(Status::Error, error.to_string()).into_response();
            send_and_close(&delimited(&refusal), &mut BufReader::new(&socket))
        }
    }
}

/// What to do with a connection after a request. Only a completed read or write keeps it open.
enum KeepAlive {
    NextRequest,
    /// Send these bytes, which may be empty, and close.
    Close(Vec<u8>),
    /// Failed in the middle of a packet, where the peer would take a response for data.
    Broken(io::Error),
}

impl KeepAlive {
    fn respond(response: Response) -> Self {
        Self::Close(delimited(&response))
    }

    fn refuse(error: TransferError) -> Self {
        tracing::debug!(reason = error.message, "refusing a request");
        Self::respond(error.into_response())
    }
}

/// Serves requests until the connection must close.
fn serve_requests(node: &Node, socket: &Socket) -> io::Result<()> {
    let read_timeout = node.traffic.timeouts.read;
    let mut incoming = BufReader::new(socket);
    let mut timeout = read_timeout;
    let final_bytes = loop {
        let request = Request::read(&mut DeadlineReader::after(timeout, &mut incoming));
        socket.tcp.set_read_timeout(Some(read_timeout))?;
        let keep_alive = match request {
            Err(error) if !matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidData) => {
                return Err(error);
            }
            request => {
                request.map_err(TransferError::from).and_then(|request| handle_request(node, request, &mut incoming))
            }
        };
        match keep_alive.unwrap_or_else(KeepAlive::refuse) {
            KeepAlive::NextRequest => timeout = KEEP_ALIVE,
            KeepAlive::Close(final_bytes) => break final_bytes,
            KeepAlive::Broken(error) => return Err(error),
        }
    };
    send_and_close(&final_bytes, &mut incoming)
}

/// Lets the peer close first. Closing with unread input resets the connection, which can discard `final_bytes`.
fn send_and_close(final_bytes: &[u8], incoming: &mut SocketReader) -> io::Result<()> {
    let mut socket = *incoming.get_ref();
    socket.write_all(final_bytes)?;
    shutdown(&socket.tcp, Shutdown::Write);
    io::copy(&mut DeadlineReader::after(LINGER, incoming), &mut io::sink()).map(drop)
}

fn handle_request(node: &Node, request: Request, incoming: &mut SocketReader) -> Result<KeepAlive, TransferError> {
    tokens::authorize(node, &request)?;
    let _transfer = node.traffic.begin();
    Ok(match request {
        Request::Read(request) => match read::prepare(node, &request)?.send(node, incoming) {
            Ok(()) => KeepAlive::NextRequest,
            Err(error) => KeepAlive::Broken(error),
        },
        Request::Write(request) => match setup::prepare(node, request, incoming)? {
            Some(pipeline) => pipeline.run(incoming)?,
            None => KeepAlive::respond(error::success()),
        },
        Request::Checksum(request) => KeepAlive::respond(block_checksum::compute(node, &request)?),
        Request::Transfer(request) => {
            copy::copy_for_pipeline_recovery(node, request)?;
            KeepAlive::respond(error::success())
        }
    })
}

/// Reads with a fixed deadline, which a peer cannot extend by sending a byte now and then.
struct DeadlineReader<'a, 'b>(Deadline, &'a mut SocketReader<'b>);

impl<'a, 'b> DeadlineReader<'a, 'b> {
    fn after(timeout: Duration, incoming: &'a mut SocketReader<'b>) -> Self {
        Self(Deadline::after(timeout, Instant::now()), incoming)
    }
}

impl Read for DeadlineReader<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(deadline, incoming) = self;
        if incoming.buffer().is_empty() {
            let left = deadline.left(Instant::now()).ok_or(ErrorKind::TimedOut)?;
            incoming.get_ref().tcp.set_read_timeout(Some(left))?;
        }
        incoming.read(buffer)
    }
}

/// The block that a request names. Fails if it is in another block pool.
fn requested_block(node: &Node, header: &BaseHeader) -> io::Result<Block> {
    node.store.check_pool(&header.block.pool).map(|()| header.block.block())
}

fn shutdown(socket: &TcpStream, how: Shutdown) {
    if let Err(error) = socket.shutdown(how) {
        tracing::trace!(%error, "the peer had gone already");
    }
}
