//! Keeps a member that may have started on an old copy of its directory from electing a leader that lacks an edit.
//!
//! An edit is committed once two of three members have it. If one of the two forgets it, and votes for the third, the edit
//! is lost. So a member that starts first asks the others where their logs end. Until its own is as new as the newest of
//! those, it stands for no election, and votes only for a candidate whose log is.

use std::sync::Arc;
use std::time::Duration;

use dfs_types::{Error, Result};
use futures::future::join_all;
use openraft::async_runtime::WatchReceiver;
use openraft::type_config::alias::LogIdOf;
use openraft::{BasicNode, Raft, RaftNetworkFactory};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::Types;
use super::network::Network;
use super::state_machine::StateMachine;

/// A member that is down must not keep the others from electing a leader, so the guard ends after this in any case.
const MAX_WAIT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

type LastEntry = Option<LogIdOf<Types>>;

#[derive(Clone, Copy, Default)]
enum VotesFor {
    #[default]
    Any,
    Nobody,
    LogsFrom(LastEntry),
}

#[derive(Clone, Default)]
pub(super) struct VoteGuard(Arc<Mutex<VotesFor>>);

impl VoteGuard {
    /// Begins to guard at once. The future ends that.
    pub(super) fn begin(&self, raft: Raft<Types, StateMachine>, network: Network) -> impl Future<Output = ()> + use<> {
        *self.0.lock() = VotesFor::Nobody;
        raft.runtime_config().elect(false);
        let guard = self.clone();
        async move {
            timeout(MAX_WAIT, guard.until_caught_up(&raft, &network)).await.ok();
            *guard.0.lock() = VotesFor::Any;
            raft.runtime_config().elect(true);
        }
    }

    pub(super) fn check(&self, candidates_last: LastEntry) -> Result<()> {
        match *self.0.lock() {
            VotesFor::Any => Ok(()),
            VotesFor::LogsFrom(newest) if candidates_last >= newest => Ok(()),
            _ => Err(Error::TryAgain { reason: "this NameNode has just started, and may have lost edits".to_owned() }),
        }
    }

    async fn until_caught_up(&self, raft: &Raft<Types, StateMachine>, network: &Network) {
        let members = raft.metrics().borrow_watched().membership_config.clone();
        let others = members.nodes().filter(|&(id, _)| id != raft.node_id());
        let answers: Vec<_> = others.map(|(&id, node)| last_entry_of(network.clone(), id, node.clone())).collect();
        let newest = join_all(answers).await.into_iter().max().flatten();
        *self.0.lock() = VotesFor::LogsFrom(newest);
        while last_entry(raft) < newest {
            sleep(POLL_INTERVAL).await;
        }
    }
}

/// Asks until that member answers.
async fn last_entry_of(mut network: Network, id: u64, node: BasicNode) -> LastEntry {
    let peer = network.new_client(id, &node).await;
    loop {
        match peer.last_entry().await {
            Ok(last) => return last,
            Err(_) => sleep(POLL_INTERVAL).await,
        }
    }
}

pub(super) fn last_entry(raft: &Raft<Types, StateMachine>) -> LastEntry {
    raft.data_metrics().borrow_watched().last_log
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::records::raft::LogId;

    #[test]
    fn a_vote_goes_only_to_a_log_that_is_as_new_as_the_newest() {
        let entry = |term, index| Some(LogId { term, leader: 1, index }.into());
        let granted = |votes| {
            let guard = VoteGuard(Arc::new(Mutex::new(votes)));
            [None, entry(1, 99), entry(2, 6), entry(2, 7), entry(3, 1)].map(|last| guard.check(last).is_ok())
        };
        assert_eq!(granted(VotesFor::Nobody), [false; 5]);
        assert_eq!(granted(VotesFor::LogsFrom(entry(2, 7))), [false, false, false, true, true]);
    }
}
