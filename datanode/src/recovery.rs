//! Block recovery, as the primary DataNode runs it after a writer dies or for a truncate: stop the writers of all
//! replicas, agree on a length, finalize the replicas that reach it, and report to the NameNode.

use std::time::Duration;

use dfs_types::blocks::{Block, DataNodeInfo};
use dfs_types::calls::Call;
use dfs_types::calls::datanode::{RecoverCommand, ReplicaState};
use dfs_types::calls::repair::CommitRecovery;
use dfs_types::calls::replicas::{FinalizeReplicaRecovery, InitReplicaRecovery, ReplicaLength, url_of};
use futures::future::join_all;

use crate::{Node, USER};

/// A node that takes longer to stop a writer is left out.
const INIT_TIMEOUT: Duration = Duration::from_secs(10);
/// Finalizing may sync a whole block.
const FINALIZE_TIMEOUT: Duration = Duration::from_secs(60);

/// Returns the result to commit at the NameNode. After an error, the NameNode schedules another attempt.
pub(crate) async fn coordinate(node: &Node, command: &RecoverCommand) -> Result<CommitRecovery, String> {
    let pool = node.store.membership().map_or("", |membership| &membership.pool);
    // An earlier attempt may have truncated some replicas already.
    let synced = command.truncate_to.unwrap_or(command.block.length);
    let init = InitReplicaRecovery {
        pool: pool.into(),
        block: Block { length: synced, ..command.block },
        recovery: command.stamp,
    };
    let replies = call_all(node, command.nodes.iter(), &init, INIT_TIMEOUT).await;
    let replicas: Vec<_> = replies.iter().filter_map(|&(peer, replica)| Some((peer, replica?))).collect();
    let lengths: Vec<_> = replicas.iter().map(|&(_, replica)| replica).collect();
    let length = command.truncate_to.unwrap_or_else(|| agreed_length(&lengths, synced));
    let block = Block { id: command.block.id, stamp: command.stamp, length };
    if length == 0 {
        // A byte is acknowledged only once every node has it, so one replica that has always been empty proves that
        // none was. Other nodes may have lost their data, so without such a replica a majority must answer.
        let known_empty = lengths.iter().any(|replica| replica.state != ReplicaState::AwaitingRecovery);
        let majority_answered = replies.len() * 2 > command.nodes.len();
        if known_empty || command.truncate_to.is_some() || majority_answered {
            return Ok(CommitRecovery { block, nodes: Vec::new() });
        }
        return Err("too few of its nodes answered to be sure that it is empty".to_owned());
    }
    // Truncating inside a corrupt chunk fails, and the next attempt finds that replica too short. If all replicas are,
    // waiting cannot help, and the file would stay open for ever.
    let all_too_short = replies.len() == command.nodes.len() && lengths.iter().all(|replica| replica.length < length);
    let despite_damage = all_too_short && command.truncate_to.is_some();
    let chosen =
        replicas.iter().filter(|(_, replica)| despite_damage || replica.length >= length).map(|&(peer, _)| peer);
    let finalize = FinalizeReplicaRecovery { pool: pool.into(), block, despite_damage };
    let finalized = call_all(node, chosen, &finalize, FINALIZE_TIMEOUT).await;
    if finalized.is_empty() {
        return Err(format!("no node that answered has its {length} bytes"));
    }
    Ok(CommitRecovery { block, nodes: finalized.iter().map(|(peer, ())| peer.id).collect() })
}

/// The shortest length that keeps every byte that may have been acknowledged, so that as many replicas as possible take
/// part. It is never below `synced`, even if no replica reaches that.
fn agreed_length(replicas: &[ReplicaLength], synced: u64) -> u64 {
    // A restarted node counts all its bytes as acknowledged, so its length is used only if no replica is still being
    // written. The longest then wins, since a power cut may have shortened the others.
    let has_not_restarted = |replica: &&ReplicaLength| replica.state != ReplicaState::AwaitingRecovery;
    let visible = |replica: &ReplicaLength| replica.visible;
    let acknowledged = match replicas.iter().any(|replica| replica.state == ReplicaState::BeingWritten) {
        true => replicas.iter().filter(has_not_restarted).map(visible).max(),
        false => replicas.iter().map(visible).max(),
    };
    let min_length = acknowledged.unwrap_or(0).max(synced);
    replicas.iter().map(|replica| replica.length).filter(|&length| length >= min_length).min().unwrap_or(min_length)
}

/// Calls every peer concurrently, and returns the successful replies that arrive within `timeout`.
async fn call_all<'a, C: Call>(
    node: &Node,
    peers: impl Iterator<Item = &'a DataNodeInfo>,
    call: &C,
    timeout: Duration,
) -> Vec<(&'a DataNodeInfo, C::Reply)> {
    let http = node.client.http();
    let call_one = |peer: &'a DataNodeInfo| async move {
        let reply = async { http.call(&url_of(peer)?, &http.caller(USER), call).await };
        let reason = match tokio::time::timeout(timeout, reply).await {
            Ok(Ok(reply)) => return Some((peer, reply)),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer for {timeout:?}"),
        };
        tracing::warn!(node = %peer.id, call = C::ROUTE, reason, "a DataNode takes no part in a recovery");
        None
    };
    join_all(peers.map(call_one)).await.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use ReplicaState::{AwaitingRecovery, BeingWritten, Finalized};

    use super::*;

    #[test]
    fn the_agreed_length_is_the_shortest_that_keeps_all_acknowledged_bytes() {
        let live = |visible, length| ReplicaLength { state: BeingWritten, length, visible };
        let [restarted, closed] =
            [AwaitingRecovery, Finalized].map(|state| move |length| ReplicaLength { state, length, visible: length });
        for (replicas, synced, agreed) in [
            (vec![live(100, 900), live(100, 500), live(300, 300)], 0, 300),
            (vec![live(100, 200), live(300, 300)], 0, 300),
            (vec![live(100, 200), restarted(900), restarted(50)], 0, 200),
            (vec![restarted(100), restarted(900), restarted(0)], 100, 900),
            (vec![closed(700), live(700, 700), restarted(200)], 0, 700),
            // The first missed an append by a client that keeps the stamp.
            (vec![closed(700), restarted(800)], 700, 800),
            (vec![restarted(100)], 400, 400),
            (vec![], 0, 0),
        ] {
            assert_eq!(agreed_length(&replicas, synced), agreed, "{replicas:?}");
        }
    }
}
