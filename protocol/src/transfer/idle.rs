//! Connections that are kept for the next request, which spares a small block the cost of dialling.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::KEEP_ALIVE;

/// A connection is given up a little before its DataNode would close it.
const REUSE_WITHIN: Duration = KEEP_ALIVE.saturating_sub(Duration::from_secs(1));
const MAX_KEPT: usize = 32;

/// The DataNode may have closed any of them, so whoever takes one must be ready to dial after all.
#[derive(Debug)]
pub struct IdleConnections<Node, Connection> {
    /// Oldest first.
    kept: Mutex<VecDeque<(Node, Instant, Connection)>>,
}

impl<Node, Connection> Default for IdleConnections<Node, Connection> {
    fn default() -> Self {
        Self { kept: Mutex::default() }
    }
}

impl<Node: PartialEq, Connection> IdleConnections<Node, Connection> {
    pub fn take(&self, node: &Node) -> Option<Connection> {
        let mut kept = self.kept.lock();
        kept.retain(|(_, since, _)| since.elapsed() < REUSE_WITHIN);
        let newest = kept.iter().rposition(|(other, ..)| other == node)?;
        kept.remove(newest).map(|(.., connection)| connection)
    }

    pub fn keep(&self, node: Node, connection: Connection) {
        let mut kept = self.kept.lock();
        if kept.len() == MAX_KEPT {
            kept.pop_front();
        }
        kept.push_back((node, Instant::now(), connection));
    }
}
