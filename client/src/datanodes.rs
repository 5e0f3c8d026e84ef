//! Connections to DataNodes: connecting, pooling idle connections, and tracking recently failed nodes.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, Instant};

use dfs_hadoop_wire::transfer::messages::Response;
use dfs_hadoop_wire::transfer::{IdleConnections, Request, read_message_async};
use dfs_net::security::{Security, Stream};
use dfs_types::blocks::{Block, DataNodeInfo, LocatedBlock};
use dfs_types::{DataNodeId, DfsPath, Error};
use parking_lot::Mutex;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a node that failed is tried last.
const SUSPECT_DURATION: Duration = Duration::from_secs(30);
/// The slowest disk that timeouts allow for.
const MIN_DISK_BYTES_PER_SEC: u64 = 4 << 20;

pub(crate) type Connection = BufReader<Stream>;

#[derive(Debug)]
pub(crate) struct DataNodes {
    security: Security,
    idle: IdleConnections<DataNodeId, Connection>,
    failed: Mutex<HashMap<DataNodeId, Instant>>,
}

impl DataNodes {
    pub(crate) fn new(security: Security) -> Self {
        Self { security, idle: IdleConnections::default(), failed: Mutex::default() }
    }

    /// Sends a request over an idle connection, or over a new one if there is none or the node has closed it.
    pub(crate) async fn send(&self, node: &DataNodeInfo, request: &Request) -> io::Result<(Connection, Response)> {
        if let Some(idle) = self.idle.take(&node.id)
            && let Ok(answered) = send_request(idle, request).await
        {
            return Ok(answered);
        }
        send_request(self.connect(node).await?, request).await
    }

    async fn connect(&self, node: &DataNodeInfo) -> io::Result<Connection> {
        // A URL keeps an IPv6 address in brackets, and the resolver does not take them.
        let host = node.host.trim_matches(['[', ']']);
        let socket = with_timeout(CONNECT_TIMEOUT, TcpStream::connect((host, node.data_port))).await?;
        socket.set_nodelay(true)?;
        if let Some(accounts) = &self.security.server_accounts {
            accounts.check(socket.local_addr()?, socket.peer_addr()?).await?;
        }
        let Some(tls) = &self.security.tls else { return Ok(BufReader::new(Stream::Left(socket))) };
        // Boxed, since a handshake's state would swell the future of every read and write.
        let stream = Box::pin(tls.connect(host, socket)).await;
        stream.map(BufReader::new).map_err(|error| io::Error::other(format!("TLS failed: {error}")))
    }

    pub(crate) fn keep_idle(&self, node: DataNodeId, connection: Connection) {
        self.idle.put(node, connection);
    }

    pub(crate) fn mark_suspect(&self, node: DataNodeId) {
        let mut failed = self.failed.lock();
        failed.retain(|_, since| since.elapsed() < SUSPECT_DURATION);
        failed.insert(node, Instant::now());
    }

    /// Records a failed read, and returns its description. A bad replica does not make its node suspect.
    pub(crate) fn record_failure(&self, node: &DataNodeInfo, error: &io::Error) -> String {
        tracing::debug!(node = %node.id, %error, "cannot read a replica");
        if error.kind() != io::ErrorKind::InvalidData {
            self.mark_suspect(node.id);
        }
        describe_failure(node, error)
    }

    pub(crate) fn is_suspect(&self, node: DataNodeId) -> bool {
        self.failed.lock().get(&node).is_some_and(|since| since.elapsed() < SUSPECT_DURATION)
    }
}

async fn send_request(mut connection: Connection, request: &Request) -> io::Result<(Connection, Response)> {
    connection.write_all(&request.encode()).await?;
    connection.flush().await?;
    let response = read_message_async(&mut connection).await?;
    Ok((connection, response))
}

/// Fails with `TimedOut` if `step` takes longer than `limit`, not counting a pause of this process.
pub(crate) async fn with_timeout<T>(limit: Duration, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    dfs_net::silence::timeout(limit, step).await?
}

/// How long a DataNode may take to read a whole block, on top of the usual timeout.
pub(crate) fn time_to_read(block: Block) -> Duration {
    Duration::from_secs(block.length / MIN_DISK_BYTES_PER_SEC)
}

/// The error for a block that no replica could serve, with one failure for each replica.
pub(crate) fn block_unreadable(path: &DfsPath, located: &LocatedBlock, failures: &[String]) -> Error {
    let reason = if failures.is_empty() { "no live DataNode holds it".to_owned() } else { failures.join("; ") };
    Error::BlockUnreadable { path: path.clone(), block: located.block.id, reason }
}

/// Names a node and what went wrong there.
pub(crate) fn describe_failure(node: &DataNodeInfo, error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => format!("DataNode {}:{} hung up", node.host, node.data_port),
        _ => format!("DataNode {}:{}: {error}", node.host, node.data_port),
    }
}

#[cfg(test)]
mod tests {
    use dfs_net::admission::ServerAccounts;
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn only_a_server_minds_who_listens_on_a_data_port() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let node = DataNodeInfo {
            id: DataNodeId(Default::default()),
            host: address.ip().to_string(),
            ip: address.ip(),
            data_port: address.port(),
            http_port: 0,
            rack: String::new(),
        };
        let connect = async |accounts| {
            let mut security = Security::default();
            security.server_accounts = accounts;
            DataNodes::new(security).connect(&node).await.map(drop)
        };
        connect(None).await.unwrap();
        connect(Some(ServerAccounts::own_root_and([]))).await.unwrap();
        let refusal = connect(Some(ServerAccounts { uids: Vec::new() })).await.unwrap_err();
        assert!(refusal.to_string().contains("--server-users"), "{refusal}");
    }
}
