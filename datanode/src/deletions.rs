//! Deleting replicas on the NameNode's order. It decides what else may go from what it knows to be here, so it must
//! always be able to tell whether an order may yet take effect.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dfs_protocol::calls::datanode::InvalidateCommand;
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
    /// How many were ordered whose outcome the NameNode has yet to accept.
    pub(crate) fn pending(&self) -> u64 {
        self.pending.load(Ordering::Relaxed)
    }

    pub(crate) fn add_pending(&self, count: usize) {
        self.pending.fetch_add(count as u64, Ordering::Relaxed);
    }

    /// Carries out deletions that were [expected](Self::add_pending), and waits until the NameNode knows the outcome.
    pub(crate) async fn execute(&self, node: &Arc<Node>, batch: Vec<InvalidateCommand>) {
        let count = batch.len() as u64;
        let session_over = self.session_over.clone();
        node.with_store(move |store| delete(store, batch, &session_over)).await;
        node.store.pending_reports().wait_for_all_reports().await;
        self.pending.fetch_sub(count, Ordering::Relaxed);
    }

    /// Lets a deletion that has begun finish, and drops the rest.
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
