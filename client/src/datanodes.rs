//! Connections to DataNodes: dialling them, keeping idle ones for the next request, and remembering which nodes failed.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, Instant};

use dfs_protocol::blocks::{Block, DataNodeInfo, LocatedBlock};
use dfs_protocol::security::{Stream, Tls};
use dfs_protocol::transfer::messages::Response;
use dfs_protocol::transfer::{IdleConnections, Request, read_message_async};
use dfs_protocol::{DataNodeId, DfsPath, Error};
use parking_lot::Mutex;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a node that failed is tried last.
const SUSPECT_FOR: Duration = Duration::from_secs(30);
/// In bytes a second.
const SLOWEST_DISK: u64 = 4 << 20;

pub(crate) type Connection = BufReader<Stream>;

#[derive(Debug)]
pub(crate) struct DataNodes {
    /// With it, no connection is ever made in the clear.
    tls: Option<Tls>,
    idle: IdleConnections<DataNodeId, Connection>,
    failed: Mutex<HashMap<DataNodeId, Instant>>,
}

impl DataNodes {
    pub(crate) fn new(tls: Option<Tls>) -> Self {
        Self { tls, idle: IdleConnections::default(), failed: Mutex::default() }
    }

    /// Asks over an idle connection, or over a new one if there is none or the node has closed it meanwhile.
    pub(crate) async fn ask(&self, node: &DataNodeInfo, request: &Request) -> io::Result<(Connection, Response)> {
        if let Some(idle) = self.idle.take(&node.id)
            && let Ok(answered) = exchange(idle, request).await
        {
            return Ok(answered);
        }
        exchange(self.connect(node).await?, request).await
    }

    async fn connect(&self, node: &DataNodeInfo) -> io::Result<Connection> {
        // A URL keeps an IPv6 address in brackets, and the resolver does not take them.
        let host = node.host.trim_matches(['[', ']']);
        let socket = within(CONNECT_TIMEOUT, TcpStream::connect((host, node.data_port))).await?;
        socket.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return Ok(BufReader::new(Stream::Left(socket))) };
        // Boxed, since a handshake's state would swell the future of every read and write.
        let stream = Box::pin(tls.connect(host, socket)).await;
        stream.map(BufReader::new).map_err(|error| io::Error::other(format!("TLS failed: {error}")))
    }

    pub(crate) fn keep_idle(&self, node: DataNodeId, connection: Connection) {
        self.idle.keep(node, connection);
    }

    pub(crate) fn suspect(&self, node: DataNodeId) {
        let mut failed = self.failed.lock();
        failed.retain(|_, since| since.elapsed() < SUSPECT_FOR);
        failed.insert(node, Instant::now());
    }

    /// Suspects the node of a failed read, and says what happened. A bad replica says nothing about the node's others.
    pub(crate) fn note_fault(&self, node: &DataNodeInfo, error: &io::Error) -> String {
        tracing::debug!(node = %node.id, %error, "cannot read a replica");
        if error.kind() != io::ErrorKind::InvalidData {
            self.suspect(node.id);
        }
        blame(node, error)
    }

    pub(crate) fn is_suspect(&self, node: DataNodeId) -> bool {
        self.failed.lock().get(&node).is_some_and(|since| since.elapsed() < SUSPECT_FOR)
    }
}

async fn exchange(mut connection: Connection, request: &Request) -> io::Result<(Connection, Response)> {
    connection.write_all(&request.encode()).await?;
    connection.flush().await?;
    let response = read_message_async(&mut connection).await?;
    Ok((connection, response))
}

/// Fails if a peer takes longer than `limit` over `step`.
pub(crate) async fn within<T>(limit: Duration, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let silent = |_| io::Error::new(io::ErrorKind::TimedOut, format!("no answer for {limit:?}"));
    tokio::time::timeout(limit, step).await.map_err(silent)?
}

/// How long a DataNode may take to go through a block, on top of the usual timeout.
pub(crate) fn time_to_read(block: Block) -> Duration {
    Duration::from_secs(block.length / SLOWEST_DISK)
}

/// The error for a block whose replicas have each had one of these faults.
pub(crate) fn unreadable(path: &DfsPath, located: &LocatedBlock, faults: &[String]) -> Error {
    let reason = if faults.is_empty() { "no live DataNode holds it".to_owned() } else { faults.join("; ") };
    Error::BlockUnreadable { path: path.clone(), block: located.block.id, reason }
}

/// Names a node and what went wrong there.
pub(crate) fn blame(node: &DataNodeInfo, error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => format!("DataNode {}:{} hung up", node.host, node.data_port),
        _ => format!("DataNode {}:{}: {error}", node.host, node.data_port),
    }
}
