//! Whether this member is the leader. A partitioned Raft leader does not step down, so here it counts as leader only
//! while a majority acknowledges it.

use std::time::Duration;

use dfs_types::{Error, Result};
use openraft::async_runtime::WatchReceiver;
use openraft::{Instant, Raft, RaftMetrics};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::state_machine::StateMachine;
use super::{Journal, Types};

/// After this long without contact, the other members have elected a new leader if they can.
pub(super) const CONTACT_TIMEOUT: Duration = Duration::from_secs(2);

/// The term in which this member leads, if it does. Unlike Raft's metrics, it seldom changes.
pub(super) struct LeaderStatus {
    term: watch::Receiver<Option<u64>>,
    _monitor: JoinSet<()>,
}

impl LeaderStatus {
    pub(super) fn monitor(raft: Raft<Types, StateMachine>) -> Self {
        let (sender, term) = watch::channel(None);
        let mut monitor = JoinSet::new();
        monitor.spawn(publish_leading_term(raft, sender));
        Self { term, _monitor: monitor }
    }
}

async fn publish_leading_term(raft: Raft<Types, StateMachine>, leader_status: watch::Sender<Option<u64>>) {
    let mut metrics = raft.metrics();
    let mut is_ticking = true;
    loop {
        let (term, is_only_voter) = match &*metrics.borrow_watched() {
            // Publish nothing, so that waiters get Raft's error instead of `NotLeader`.
            metrics if metrics.running_state.is_err() => return,
            metrics => (leading_term(metrics), metrics.membership_config.nodes().count() == 1),
        };
        leader_status.send_if_modified(|known| std::mem::replace(known, term) != term);
        // A leader without followers sends no heartbeats, so it needs no ticks.
        let needs_ticks = !is_only_voter || term.is_none();
        // Setting it wakes Raft, which publishes its metrics again, so setting it every time would spin.
        if std::mem::replace(&mut is_ticking, needs_ticks) != needs_ticks {
            raft.runtime_config().tick(needs_ticks);
        }
        if metrics.changed().await.is_err() {
            return;
        }
    }
}

fn leading_term(metrics: &RaftMetrics<Types>) -> Option<u64> {
    let has_quorum = metrics.last_quorum_acked.as_ref().is_some_and(|at| Instant::elapsed(&**at) < CONTACT_TIMEOUT);
    let is_only_voter = || metrics.membership_config.voter_ids().eq([metrics.id]);
    let is_leader = metrics.state.is_leader() && (has_quorum || is_only_voter());
    is_leader.then_some(metrics.current_term)
}

impl Journal {
    pub(crate) fn leading_term(&self) -> Option<u64> {
        *self.leader_status.term.borrow()
    }

    /// Never returns once Raft has stopped, which [`until_stopped`](Self::until_stopped) reports.
    pub(crate) async fn until_leading_term(&self, reached: impl Fn(Option<u64>) -> bool) {
        if self.leader_status.term.clone().wait_for(|&term| reached(term)).await.is_err() {
            std::future::pending().await
        }
    }

    /// Returns the reason why Raft has stopped. Unlike a wait on its metrics, this is not woken by every edit.
    pub(crate) async fn until_stopped(&self) -> Result<()> {
        self.leader_status.term.clone().wait_for(|_| false).await.ok();
        self.wait_until(|_| false).await
    }

    /// Fails with `NotLeader` when the term ends, since without a majority `work` would wait for ever. It may still
    /// take effect.
    pub(super) async fn while_leading<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let term = self.leading_term().ok_or(Error::NotLeader)?;
        tokio::select! {
            biased;
            outcome = work => outcome,
            () = self.until_leading_term(|metrics| metrics != Some(term)) => Err(Error::NotLeader),
        }
    }
}
