//! Carrying out the NameNode's orders, a bounded number of each kind at a time, while heartbeats go on.

use std::sync::Arc;

use dfs_protocol::calls::datanode::{InvalidateCommand, Session};
use dfs_protocol::calls::repair::{CopyFailed, RecoverCommand, ReplicateCommand};
use futures::{StreamExt, stream};
use tokio::sync::{Notify, mpsc};

use crate::deletions::Deletions;

use crate::{Node, blocking, recovery, transfer};

/// Of each kind; a heartbeat's deletions count as one. The NameNode repeats an order that comes to nothing.
const QUEUED_ORDERS: usize = 1024;
const COPIES_AT_ONCE: usize = 4;
const RECOVERIES_AT_ONCE: usize = 32;

pub(crate) struct Queues<'a> {
    pub(crate) deletions: &'a Deletions,
    delete: mpsc::Sender<Vec<InvalidateCommand>>,
    copy: mpsc::Sender<ReplicateCommand>,
    recover: mpsc::Sender<RecoverCommand>,
}

impl Queues<'_> {
    pub(crate) fn add(
        &self,
        delete: Vec<InvalidateCommand>,
        copy: Vec<ReplicateCommand>,
        recover: Vec<RecoverCommand>,
    ) {
        let count = delete.len();
        if count > 0 && enqueue(&self.delete, [delete]) {
            self.deletions.expect(count);
        }
        enqueue(&self.copy, copy);
        enqueue(&self.recover, recover);
    }
}

/// Whether there was room for all.
fn enqueue<T>(queue: &mpsc::Sender<T>, orders: impl IntoIterator<Item = T>) -> bool {
    for order in orders {
        if queue.try_send(order).is_err() {
            tracing::warn!("dropping orders, because {QUEUED_ORDERS} like them are waiting");
            return false;
        }
    }
    true
}

/// The queues of a session, and the work of emptying them. `done` is signalled when the NameNode may want to know of
/// freed space, or have more to copy.
pub(crate) fn start<'a>(
    node: &'a Arc<Node>,
    session: Session,
    deletions: &'a Deletions,
    done: &'a Notify,
) -> (Queues<'a>, impl Future<Output = ()>) {
    let (delete, deleting) = queue(1, move |batch| async move {
        deletions.settle(node, batch).await;
        done.notify_one();
    });
    let (copy, copying) = queue(COPIES_AT_ONCE, move |order| async move {
        if copy_replica(node, session, order).await {
            done.notify_one();
        }
    });
    let (recover, recovering) = queue(RECOVERIES_AT_ONCE, move |order| recover_block(node, order));
    let executor = async {
        tokio::join!(deleting, copying, recovering);
    };
    (Queues { deletions, delete, copy, recover }, executor)
}

fn queue<T, F: Future<Output = ()>>(
    at_once: usize,
    obey: impl Fn(T) -> F,
) -> (mpsc::Sender<T>, impl Future<Output = ()>) {
    let (sender, mut orders) = mpsc::channel(QUEUED_ORDERS);
    (sender, stream::poll_fn(move |context| orders.poll_recv(context)).for_each_concurrent(at_once, obey))
}

async fn copy_replica(node: &Arc<Node>, session: Session, order: ReplicateCommand) -> bool {
    let source = node.clone();
    let block = order.block.id;
    let target = order.target.id;
    let Err(reason) = blocking(move || transfer::obey(&source, &order)).await else { return true };
    tracing::warn!(%block, %target, reason, "cannot copy a replica");
    // Whatever is wrong with the replica here goes first, so that the next order is a better one.
    node.store.changes().all_reported().await;
    node.notify_namenode(&CopyFailed { session, block, target }).await;
    false
}

async fn recover_block(node: &Node, order: RecoverCommand) {
    match recovery::lead(node, &order).await {
        Ok(commit) => {
            tracing::info!(block = %commit.block.id, length = commit.block.length, "recovered a block");
            node.notify_namenode(&commit).await;
            // The NameNode heeds a complaint only about a block that is closed.
            if node.store.is_damaged(commit.block.id) {
                node.store.changes().note(commit.block.id);
            }
        }
        Err(reason) => tracing::warn!(block = %order.block.id, reason, "cannot recover a block yet"),
    }
}
