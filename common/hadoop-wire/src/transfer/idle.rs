//! A pool of idle DataNode connections (HDFS's `PeerCache`), which saves small blocks the cost of connecting.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::KEEP_ALIVE;

/// A connection is given up a little before its DataNode would close it.
const MAX_IDLE_TIME: Duration = KEEP_ALIVE.saturating_sub(Duration::from_secs(1));
const MAX_IDLE: usize = 32;

/// The DataNode may have closed any pooled connection, so a caller must be ready to reconnect.
#[derive(Debug)]
pub struct IdleConnections<Node, Connection> {
    /// Oldest first.
    idle: Mutex<VecDeque<(Node, Instant, Connection)>>,
}

impl<Node, Connection> Default for IdleConnections<Node, Connection> {
    fn default() -> Self {
        Self { idle: Mutex::default() }
    }
}

impl<Node: PartialEq, Connection> IdleConnections<Node, Connection> {
    pub fn take(&self, node: &Node) -> Option<Connection> {
        let mut idle = self.idle.lock();
        idle.retain(|(_, since, _)| since.elapsed() < MAX_IDLE_TIME);
        let newest = idle.iter().rposition(|(other, ..)| other == node)?;
        idle.remove(newest).map(|(.., connection)| connection)
    }

    pub fn put(&self, node: Node, connection: Connection) {
        let mut idle = self.idle.lock();
        if idle.len() == MAX_IDLE {
            idle.pop_front();
        }
        idle.push_back((node, Instant::now(), connection));
    }
}
