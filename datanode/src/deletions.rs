//! Executes the NameNode's invalidate commands. The NameNode picks further replicas to delete from those it believes
//! are here, so it must always know whether a command may still take effect.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dfs_types::calls::datanode::InvalidateCommand;
use parking_lot::Mutex;

use crate::store::Store;
use crate::{Node, blocking};

/// The deletions of one session.
#[derive(Debug, Default)]
pub(crate) struct Deletions {
    pending: AtomicU64,
    /// Locked during each deletion.
    session_over: Arc<Mutex<bool>>,
}

impl Deletions {
    /// The number of commanded deletions whose outcome the NameNode has not yet accepted.
    pub(crate) fn pending(&self) -> u64 {
        self.pending.load(Ordering::Relaxed)
    }

    pub(crate) fn add_pending(&self, count: usize) {
        self.pending.fetch_add(count as u64, Ordering::Relaxed);
    }

    /// Deletes a batch that was counted by [`add_pending`](Self::add_pending), and waits until the outcome is reported.
    pub(crate) async fn execute(&self, node: &Arc<Node>, batch: Vec<InvalidateCommand>) {
        let count = batch.len() as u64;
        let session_over = self.session_over.clone();
        node.with_store(move |store| delete(store, batch, &session_over)).await;
        node.store.pending_reports().wait_for_all_reports().await;
        let pending = self.pending.fetch_sub(count, Ordering::Relaxed);
        assert!(pending >= count, "a batch of deletions ran without being counted");
    }

    /// Waits for the deletion in progress, and drops the rest.
    pub(crate) async fn stop(&self) {
        let session_over = self.session_over.clone();
        blocking(move || *session_over.lock() = true).await;
    }
}

fn delete(store: &Store, batch: Vec<InvalidateCommand>, session_over: &Mutex<bool>) {
    for command in batch {
        let over = session_over.lock();
        if *over {
            return;
        }
        if let Err(error) = store.delete(command) {
            tracing::error!(block = %command.block, %error, "cannot delete a replica");
        }
    }
}
