//! The DataNode's session with the NameNode: register, send a full block report, then send heartbeats and incremental
//! reports until the NameNode asks for a new registration.
//!
//! Only a refusal to register the node ends it. Any other error may come from the network, so the call is made again.

use std::convert::Infallible;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dfs_net::Backoff;
use dfs_types::calls::Call;
use dfs_types::calls::datanode::{
    DataNodeCommands, Heartbeat, REPORT_PAGE, Register, Registration, ReportReplicas, ReportReply, Session,
};
use dfs_types::calls::repair::ReportCorrupt;
use dfs_types::cluster::Usage;
use dfs_types::version::ServerVersion;
use dfs_types::{BlockId, Error as CallError};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::commands::{self, CommandQueues};
use crate::deletions::Deletions;
use crate::store::Membership;
use crate::{Error, Node, USER};

/// How often a call that keeps failing in the same way is logged.
const WARNING_INTERVAL: Duration = Duration::from_secs(30);

/// The NameNode does not know the session, most likely after a restart or a failover.
struct Unregistered;

/// Returns only when this node cannot be part of the cluster.
pub(crate) async fn run_sessions(node: &Arc<Node>) -> Error {
    let mut newest_leader = (0, 0);
    loop {
        let registration = match register(node).await {
            Ok(registration) => registration,
            Err(error) => return error,
        };
        let deletions = Deletions::default();
        let command_done = Notify::new();
        let (queues, executor) = commands::start(node, registration.session, &deletions, &command_done);
        tokio::select! {
            Err(Unregistered) = send_block_reports(node, registration.session) => {}
            Unregistered = send_heartbeats(node, &registration, &mut newest_leader, &queues, &command_done) => {}
            () = executor => {}
        }
        deletions.stop().await;
        tracing::info!("the NameNode no longer knows this DataNode; registering again");
    }
}

async fn register(node: &Arc<Node>) -> Result<Registration, Error> {
    let cluster = node.store.membership().map(|membership| membership.cluster);
    let call =
        Register { info: node.info.clone(), cluster, usage: node.usage().await, version: ServerVersion::current() };
    let registration = call_until_refused(node, &call, refusal_to_register).await?;
    let membership = Membership::from(&registration);
    node.with_store(|store| store.join(membership)).await?;
    tracing::info!(node = %node.info.id, cluster = %registration.cluster, "registered with the NameNode");
    Ok(registration)
}

/// Sends the full block report, then incremental ones. One is in flight at a time, and later changes are batched into
/// the next.
async fn send_block_reports(node: &Node, session: Session) -> Result<Infallible, Unregistered> {
    let pending = node.store.pending_reports();
    // Take the pending changes before listing the replicas, so that the full report covers them.
    let (_, seq) = pending.take();
    let all_blocks = node.store.block_ids();
    let mut pages = all_blocks.chunks(REPORT_PAGE);
    let last = pages.next_back().unwrap_or_default();
    for page in pages {
        send_report(node, session, page, true).await?;
    }
    send_report(node, session, last, false).await?;
    pending.mark_reported(seq);
    drop(all_blocks);
    loop {
        pending.wait_for_change().await;
        let (changed, seq) = pending.take();
        for page in changed.chunks(REPORT_PAGE) {
            send_report(node, session, page, false).await?;
        }
        pending.mark_reported(seq);
    }
}

async fn send_report(node: &Node, session: Session, blocks: &[BlockId], more_pages: bool) -> Result<(), Unregistered> {
    let mut report = ReportReplicas { session, held: Vec::new(), deleted: Vec::new(), more_pages };
    for &block in blocks {
        match node.store.replica_info(block) {
            Some(replica) => report.held.push(replica),
            None => report.deleted.push(block),
        }
    }
    if call_with_retry(node, &report).await == ReportReply::Register {
        return Err(Unregistered);
    }
    // Repeat the corruption report after every block report, which alone would mark the replica as good.
    for replica in report.held.iter().filter(|replica| node.store.is_corrupt(replica.block.id)) {
        node.notify_namenode(&ReportCorrupt { block: replica.block, node: node.info.id }).await;
    }
    Ok(())
}

async fn send_heartbeats(
    node: &Arc<Node>,
    registration: &Registration,
    newest_leader: &mut (u64, u64),
    queues: &CommandQueues<'_>,
    command_done: &Notify,
) -> Unregistered {
    loop {
        // Heartbeat early when a command finishes, so that the interval does not limit the repair rate of small blocks.
        timeout(Duration::from_millis(registration.heartbeat_millis), command_done.notified()).await.ok();
        let usage = Usage { deletions: queues.deletions.pending(), ..node.usage().await };
        let heartbeat = Heartbeat { session: registration.session, usage };
        let DataNodeCommands::Execute { cluster, next_stamp, term, delete, copy, recover } =
            call_with_retry(node, &heartbeat).await
        else {
            return Unregistered;
        };
        if cluster != registration.cluster || (next_stamp, term) < *newest_leader {
            tracing::warn!(%cluster, term, "ignoring commands from another cluster or a stale leader");
            continue;
        }
        *newest_leader = (next_stamp, term);
        queues.add(delete, copy, recover);
    }
}

/// Retries until there is a reply, since a DataNode cannot work without its NameNode.
async fn call_with_retry<C: Call>(node: &Node, call: &C) -> C::Reply {
    let Ok(reply) = call_until_refused(node, call, |_| None::<Infallible>).await;
    reply
}

async fn call_until_refused<C: Call, Refusal>(
    node: &Node,
    call: &C,
    as_refusal: fn(&CallError) -> Option<Refusal>,
) -> Result<C::Reply, Refusal> {
    let caller = node.client.http().caller(USER);
    let mut backoff = Backoff::PEER;
    let mut warnings = Warnings::default();
    loop {
        let error = match node.client.attempt(&caller, call).await {
            Ok(reply) => return Ok(reply),
            Err(error) => error,
        };
        if let Some(refusal) = as_refusal(&error) {
            return Err(refusal);
        }
        if warnings.is_due(&error, Instant::now()) {
            tracing::warn!(%error, "waiting for the NameNode");
        }
        backoff.wait().await;
    }
}

/// An unknown route or a garbled request gives `InvalidArgument`, so that is no refusal.
fn refusal_to_register(error: &CallError) -> Option<CallError> {
    matches!(error, CallError::Forbidden { .. } | CallError::VersionMismatch { .. }).then(|| error.clone())
}

/// Thins out the warnings about one call: the first of each kind of error, and then one every [`WARNING_INTERVAL`].
#[derive(Default)]
struct Warnings {
    last: Option<(Discriminant<CallError>, Instant)>,
}

impl Warnings {
    fn is_due(&mut self, error: &CallError, now: Instant) -> bool {
        let kind = discriminant(error);
        let is_due = self.last.is_none_or(|(last_kind, at)| last_kind != kind || now >= at + WARNING_INTERVAL);
        if is_due {
            self.last = Some((kind, now));
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lasting_failure_is_logged_again_and_again_but_not_at_every_attempt() {
        let (mut warnings, start) = (Warnings::default(), Instant::now());
        let mut is_due = |seconds| warnings.is_due(&CallError::NotLeader, start + Duration::from_secs(seconds));
        assert_eq!(Vec::from_iter((0..70).filter(|&seconds| is_due(seconds))), [0, 30, 60]);
    }
}
