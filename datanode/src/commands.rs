//! Executes the NameNode's commands with bounded concurrency for each kind, without delaying heartbeats.

use std::sync::Arc;

use dfs_types::calls::datanode::{InvalidateCommand, RecoverCommand, ReplicateCommand, Session};
use dfs_types::calls::repair::CopyFailed;
use futures::{StreamExt, stream};
use tokio::sync::{Notify, mpsc};

use crate::deletions::Deletions;

use crate::{Node, blocking, recovery, transfer};

/// The limit for each queue; one heartbeat's deletions count as one entry. The NameNode reissues dropped commands.
const MAX_QUEUED_COMMANDS: usize = 1024;
const MAX_CONCURRENT_COPIES: usize = 4;
const MAX_CONCURRENT_RECOVERIES: usize = 32;

pub(crate) struct CommandQueues<'a> {
    pub(crate) deletions: &'a Deletions,
    delete: mpsc::Sender<Vec<InvalidateCommand>>,
    copy: mpsc::Sender<ReplicateCommand>,
    recover: mpsc::Sender<RecoverCommand>,
}

impl CommandQueues<'_> {
    pub(crate) fn add(
        &self,
        delete: Vec<InvalidateCommand>,
        copy: Vec<ReplicateCommand>,
        recover: Vec<RecoverCommand>,
    ) {
        let count = delete.len();
        if count > 0 && enqueue(&self.delete, [delete]) {
            self.deletions.add_pending(count);
        }
        enqueue(&self.copy, copy);
        enqueue(&self.recover, recover);
    }
}

/// Returns whether all the commands were queued.
fn enqueue<T>(queue: &mpsc::Sender<T>, commands: impl IntoIterator<Item = T>) -> bool {
    for command in commands {
        if queue.try_send(command).is_err() {
            tracing::warn!("dropping commands, because {MAX_QUEUED_COMMANDS} of their kind are queued");
            return false;
        }
    }
    true
}

/// Returns a session's queues and the future that drains them. `done` is notified when an early heartbeat would help:
/// space was freed, or the NameNode may have more to replicate.
pub(crate) fn start<'a>(
    node: &'a Arc<Node>,
    session: Session,
    deletions: &'a Deletions,
    done: &'a Notify,
) -> (CommandQueues<'a>, impl Future<Output = ()>) {
    let (delete, deleting) = queue(1, move |batch| async move {
        deletions.execute(node, batch).await;
        done.notify_one();
    });
    let (copy, copying) = queue(MAX_CONCURRENT_COPIES, move |command| async move {
        if copy_replica(node, session, command).await {
            done.notify_one();
        }
    });
    let (recover, recovering) = queue(MAX_CONCURRENT_RECOVERIES, move |command| recover_block(node, command));
    let executor = async {
        tokio::join!(deleting, copying, recovering);
    };
    (CommandQueues { deletions, delete, copy, recover }, executor)
}

fn queue<T, F: Future<Output = ()>>(
    concurrency: usize,
    execute: impl Fn(T) -> F,
) -> (mpsc::Sender<T>, impl Future<Output = ()>) {
    let (sender, mut commands) = mpsc::channel(MAX_QUEUED_COMMANDS);
    (sender, stream::poll_fn(move |context| commands.poll_recv(context)).for_each_concurrent(concurrency, execute))
}

async fn copy_replica(node: &Arc<Node>, session: Session, command: ReplicateCommand) -> bool {
    let source = node.clone();
    let block = command.block.id;
    let target = command.target.id;
    let Err(reason) = blocking(move || transfer::replicate(&source, &command)).await else { return true };
    tracing::warn!(%block, %target, reason, "cannot copy a replica");
    // Report any problem with the local replica first, so that the NameNode's next command takes it into account.
    node.store.pending_reports().wait_for_all_reports().await;
    node.notify_namenode(&CopyFailed { session, block, target }).await;
    false
}

async fn recover_block(node: &Node, command: RecoverCommand) {
    match recovery::coordinate(node, &command).await {
        Ok(commit) => {
            tracing::info!(block = %commit.block.id, length = commit.block.length, "recovered a block");
            node.notify_namenode(&commit).await;
            // Report the corruption again: the NameNode ignores it until the block is complete.
            if node.store.is_corrupt(commit.block.id) {
                node.store.pending_reports().add(commit.block.id);
            }
        }
        Err(reason) => tracing::warn!(block = %command.block.id, reason, "cannot recover a block yet"),
    }
}
