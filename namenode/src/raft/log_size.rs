//! Asks for an early checkpoint when transactions are large. Raft counts only entries, and the log is kept in memory.

use std::sync::Arc;

use tokio::sync::Notify;

/// Some three times what a usual transaction takes.
const BYTES_PER_EDIT: u64 = 640;

/// The size of the transactions that were applied since the last checkpoint began.
pub(super) struct LogSize {
    bytes: u64,
    limit: u64,
    over_limit: Arc<Notify>,
}

impl LogSize {
    pub(super) fn new(edits_per_checkpoint: u64) -> Self {
        Self { bytes: 0, limit: edits_per_checkpoint * BYTES_PER_EDIT, over_limit: Arc::default() }
    }

    /// Notified by every transaction beyond the limit.
    pub(super) fn over_limit(&self) -> Arc<Notify> {
        self.over_limit.clone()
    }

    pub(super) fn add(&mut self, bytes: usize) {
        self.bytes += bytes as u64;
        if self.bytes > self.limit {
            self.over_limit.notify_one();
        }
    }

    pub(super) fn reset(&mut self) {
        self.bytes = 0;
    }
}
