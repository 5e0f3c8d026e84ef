//! The data port's counters, limits and timeouts.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use dfs_hadoop_wire::transfer::IdleConnections;
use dfs_hadoop_wire::transfer::messages::Status;
use dfs_types::cluster::Usage;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Socket, TransferError};

/// One in this many connections may write. Each write has a buffer, while reads need almost no memory.
const CONNECTIONS_PER_WRITE: usize = 4;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Timeouts {
    /// How long a peer may take to send its request, or stay silent. Idle writers send heartbeats twice as often.
    pub(crate) read: Duration,
    /// How long a reader may stop reading, as in Hadoop. A task can spend that long on the data that it has.
    pub(crate) write: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { read: Duration::from_secs(60), write: Duration::from_mins(8) }
    }
}

#[derive(Debug)]
pub(crate) struct Traffic {
    pub(super) max_connections: usize,
    pub(super) timeouts: Timeouts,
    /// Bytes of block data since the process started.
    pub(super) served: AtomicU64,
    pub(super) received: AtomicU64,
    /// Idle connections to other DataNodes, by address.
    pub(super) idle_links: IdleConnections<String, Socket>,
    transfers: AtomicU64,
    max_writes: usize,
    writes: Semaphore,
}

/// Counts as a transfer under way until it is dropped.
pub(super) struct TransferGuard<'a>(&'a AtomicU64);

impl Traffic {
    pub(crate) fn new(max_connections: usize, timeouts: Timeouts) -> Self {
        let max_writes = max_connections.div_ceil(CONNECTIONS_PER_WRITE).min(Semaphore::MAX_PERMITS);
        Self {
            max_connections,
            timeouts,
            served: AtomicU64::new(0),
            received: AtomicU64::new(0),
            idle_links: IdleConnections::default(),
            transfers: AtomicU64::new(0),
            max_writes,
            writes: Semaphore::new(max_writes),
        }
    }

    pub(crate) fn add_to(&self, usage: Usage) -> Usage {
        let [bytes_served, bytes_received, transfers] =
            [&self.served, &self.received, &self.transfers].map(|count| count.load(Ordering::Relaxed));
        Usage { bytes_served, bytes_received, transfers, ..usage }
    }

    pub(super) fn begin(&self) -> TransferGuard<'_> {
        self.transfers.fetch_add(1, Ordering::Relaxed);
        TransferGuard(&self.transfers)
    }

    pub(super) fn acquire_write_permit(&self) -> Result<SemaphorePermit<'_>, TransferError> {
        let busy =
            |_| TransferError::new(Status::Error, format!("it is at its limit of {} writes at once", self.max_writes));
        self.writes.try_acquire().map_err(busy)
    }
}

impl Drop for TransferGuard<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
