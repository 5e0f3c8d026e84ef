//! A DataNode's side of its conversation with the NameNode: register, report every replica, then keep up heartbeats
//! and reports of changes, until the NameNode asks for it all again.

use std::sync::Arc;
use std::time::Duration;

use dfs_protocol::calls::Call;
use dfs_protocol::calls::datanode::{
    DataNodeCommands, Heartbeat, REPORT_PAGE, Register, Registration, ReportReplicas, ReportReply, Session,
};
use dfs_protocol::calls::repair::ReportCorrupt;
use dfs_protocol::cluster::Usage;

use dfs_protocol::{Backoff, BlockId, Error as CallError};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::deletions::Deletions;
use crate::orders::{self, Queues};
use crate::store::Membership;
use crate::{Error, Node, USER};

/// Why a session ended.
enum End {
    /// The NameNode does not know it, most likely after a restart or a failover.
    Forgotten,
    Refused(Error),
}

impl From<CallError> for End {
    fn from(error: CallError) -> Self {
        Self::Refused(error.into())
    }
}

/// Returns only when this node cannot be part of the cluster.
pub(crate) async fn stay_registered(node: &Arc<Node>) -> Error {
    let mut highest_term = 0;
    loop {
        let registration = match register(node).await {
            Ok(registration) => registration,
            Err(refusal) => return refusal,
        };
        let deletions = Deletions::default();
        let order_done = Notify::new();
        let (queues, obeying) = orders::start(node, registration.session, &deletions, &order_done);
        let ended = tokio::select! {
            ended = report(node, registration.session) => ended,
            ended = beat(node, &registration, &mut highest_term, &queues, &order_done) => ended,
            () = obeying => Ok(()),
        };
        deletions.stop().await;
        if let Err(End::Refused(refusal)) = ended {
            return refusal;
        }
        tracing::info!("the NameNode no longer knows this DataNode; registering again");
    }
}

async fn register(node: &Arc<Node>) -> Result<Registration, Error> {
    let cluster = node.store.membership().map(|membership| membership.cluster);
    let registration = call(node, &Register { info: node.info.clone(), cluster, usage: node.usage().await }).await?;
    let membership = Membership::from(&registration);
    node.with_store(|store| store.join(membership)).await?;
    tracing::info!(node = %node.info.id, cluster = %registration.cluster, "registered with the NameNode");
    Ok(registration)
}

/// One report is in flight at a time, so the changes that come meanwhile share the next.
async fn report(node: &Node, session: Session) -> Result<(), End> {
    let changes = node.store.changes();
    // Taken before the list of replicas, which therefore covers it.
    let (_, ticket) = changes.take();
    let everything = node.store.block_ids();
    let mut pages = everything.chunks(REPORT_PAGE);
    let last = pages.next_back().unwrap_or_default();
    for page in pages {
        send_report(node, session, page, true).await?;
    }
    send_report(node, session, last, false).await?;
    changes.reported(ticket);
    drop(everything);
    loop {
        changes.arrival().await;
        let (changed, ticket) = changes.take();
        for page in changed.chunks(REPORT_PAGE) {
            send_report(node, session, page, false).await?;
        }
        changes.reported(ticket);
    }
}

async fn send_report(node: &Node, session: Session, blocks: &[BlockId], partial: bool) -> Result<(), End> {
    let mut report = ReportReplicas { session, held: Vec::new(), deleted: Vec::new(), partial };
    for &block in blocks {
        match node.store.describe(block) {
            Some(replica) => report.held.push(replica),
            None => report.deleted.push(block),
        }
    }
    if call(node, &report).await? == ReportReply::Register {
        return Err(End::Forgotten);
    }
    // After every report of them, since a report alone says that a replica is good.
    for replica in report.held.iter().filter(|replica| node.store.is_damaged(replica.block.id)) {
        node.notify_namenode(&ReportCorrupt { block: replica.block, node: node.info.id }).await;
    }
    Ok(())
}

async fn beat(
    node: &Arc<Node>,
    registration: &Registration,
    highest_term: &mut u64,
    queues: &Queues<'_>,
    order_done: &Notify,
) -> Result<(), End> {
    loop {
        // Early when an order is done, so that the repair of small blocks is not paced by the clock.
        timeout(Duration::from_millis(registration.heartbeat_millis), order_done.notified()).await.ok();
        let usage = Usage { deletions: queues.deletions.unsettled(), ..node.usage().await };
        let heartbeat = Heartbeat { session: registration.session, usage };
        let DataNodeCommands::Work { cluster, term, delete, copy, recover } = call(node, &heartbeat).await? else {
            return Err(End::Forgotten);
        };
        if cluster != registration.cluster || term < *highest_term {
            tracing::warn!(%cluster, term, "ignoring orders from another cluster or a deposed leader");
            continue;
        }
        *highest_term = term;
        queues.add(delete, copy, recover);
    }
}

/// Repeats a call for as long as the NameNode is away or unwell: a DataNode has nothing better to do.
async fn call<C: Call>(node: &Node, call: &C) -> Result<C::Reply, CallError> {
    let caller = node.client.http().caller(USER);
    let mut backoff = Backoff::PEER;
    let mut warned = false;
    loop {
        match node.client.attempt(&caller, call).await {
            outcome @ (Ok(_) | Err(CallError::Forbidden { .. } | CallError::InvalidArgument { .. })) => return outcome,
            Err(error) if !warned => {
                tracing::warn!(%error, "waiting for the NameNode");
                warned = true;
            }
            Err(_) => {}
        }
        backoff.wait().await;
    }
}
