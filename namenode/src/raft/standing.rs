//! Whether this member leads. Raft's leader keeps its title when it is cut off, so here it counts only while a
//! majority answers it.

use std::time::Duration;

use dfs_protocol::{Error, Result};
use openraft::async_runtime::WatchReceiver;
use openraft::{Instant, Raft, RaftMetrics};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::machine::Machine;
use super::{Journal, Types};

/// By then the others have elected another, if they can.
pub(super) const OUT_OF_TOUCH: Duration = Duration::from_secs(2);

/// The term in which this member leads, if it does. Unlike Raft's metrics, it seldom changes.
pub(super) struct Standing {
    term: watch::Receiver<Option<u64>>,
    _monitor: JoinSet<()>,
}

impl Standing {
    pub(super) fn monitor(raft: Raft<Types, Machine>) -> Self {
        let ((sender, term), mut monitor) = (watch::channel(None), JoinSet::new());
        monitor.spawn(follow(raft, sender));
        Self { term, _monitor: monitor }
    }
}

async fn follow(raft: Raft<Types, Machine>, standing: watch::Sender<Option<u64>>) {
    let mut metrics = raft.metrics();
    loop {
        let (term, is_alone) = match &*metrics.borrow_watched() {
            // Those who wait must learn the cause from Raft, and not take it for a lost election.
            now if now.running_state.is_err() => return,
            now => (leading_term(now), now.membership_config.nodes().count() == 1),
        };
        standing.send_if_modified(|known| std::mem::replace(known, term) != term);
        // A leader with nobody to send heartbeats to has no use for a clock.
        raft.runtime_config().tick(!is_alone || term.is_none());
        if metrics.changed().await.is_err() {
            return;
        }
    }
}

fn leading_term(now: &RaftMetrics<Types>) -> Option<u64> {
    let in_touch = now.last_quorum_acked.as_ref().is_some_and(|at| Instant::elapsed(&**at) < OUT_OF_TOUCH);
    (now.state.is_leader() && (in_touch || now.membership_config.voter_ids().eq([now.id]))).then_some(now.current_term)
}

impl Journal {
    pub(crate) fn leading_term(&self) -> Option<u64> {
        *self.standing.term.borrow()
    }

    /// Never returns once Raft has stopped, which [`until_stopped`](Self::until_stopped) reports.
    pub(crate) async fn until_standing(&self, reached: impl Fn(Option<u64>) -> bool) {
        if self.standing.term.clone().wait_for(|&term| reached(term)).await.is_err() {
            std::future::pending().await
        }
    }

    /// Gives the reason why Raft has stopped. Unlike a wait on its metrics, this is not woken by every edit.
    pub(crate) async fn until_stopped(&self) -> Result<()> {
        self.standing.term.clone().wait_for(|_| false).await.ok();
        self.wait_until(|_| false).await
    }

    /// Without a majority, `work` would wait for ever. It may still take effect.
    pub(super) async fn while_leading<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let term = self.leading_term().ok_or(Error::NotLeader)?;
        tokio::select! {
            biased;
            outcome = work => outcome,
            () = self.until_standing(|now| now != Some(term)) => Err(Error::NotLeader),
        }
    }
}
