//! Whether this NameNode is the leader, and the state that lasts for one term.
//!
//! Block locations and leases are stale once another NameNode may have led. So each term begins as a restart does:
//! DataNodes register and report again before anything is deleted, and every lease is fresh.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use dfs_protocol::{ClusterId, Error, Result};
use tokio::time::sleep;
use uuid::Uuid;

use super::Service;
use crate::leases::Leases;
use crate::namespace::Change;

/// Two heartbeats at their longest interval.
const REJOIN_TIME: Duration = Duration::from_secs(2);
const RETRY_DELAY: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy)]
pub(super) struct LeaderState {
    term: u64,
    /// By this time every running DataNode has registered again.
    pub(super) rejoin_deadline: Instant,
    /// Set in a group, where a failover must not block namespace changes until every DataNode has reported.
    pub(super) skips_startup_safe_mode: bool,
}

impl Service {
    /// Fails unless this NameNode is the leader. It contacts no peer, so it may be two seconds out of date.
    pub(crate) fn check_leading(&self) -> Result<()> {
        self.leader_state().map(drop)
    }

    pub(super) fn leader_state(&self) -> Result<LeaderState> {
        let term = self.journal.leading_term();
        self.leader_state.lock().filter(|leader_state| Some(leader_state.term) == term).ok_or(Error::NotLeader)
    }

    /// Waits until the state has every edit that was acknowledged before now, and returns the term in which we lead.
    pub(super) async fn catch_up(&self) -> Result<u64> {
        // An edit is applied before it is acknowledged, so only another leader could know more than we do.
        if self.journal.is_only_member() {
            return Ok(self.leader_state()?.term);
        }
        let term = self.journal.catch_up().await?;
        if self.leader_state()?.term == term { Ok(term) } else { Err(Error::NotLeader) }
    }

    pub(super) async fn become_leader(&self) -> Result<()> {
        let term = self.journal.catch_up().await?;
        let is_new = self.state.read().namespace.cluster().is_none();
        if is_new {
            self.propose_as_superuser(Change::Format { cluster: ClusterId(Uuid::new_v4()) }).await?;
        }
        let now = Instant::now();
        {
            let mut state = self.state.write();
            self.cluster.get_or_init(|| state.namespace.cluster().expect("the namespace is formatted"));
            state.blocks.reset(fastrand::u64(..), now);
            state.check_safe_mode(now);
        }
        *self.leases.lock() = Leases::new(self.config.lease_soft_limit, self.config.lease_hard_limit, now);
        let rejoin_deadline = if is_new { now } else { now + REJOIN_TIME };
        *self.leader_state.lock() =
            Some(LeaderState { term, rejoin_deadline, skips_startup_safe_mode: !self.journal.is_only_voter() });
        Ok(())
    }

    /// Does a leader's work whenever this NameNode is elected.
    pub(super) async fn run_leadership(&self) -> Infallible {
        loop {
            let Ok(LeaderState { term, .. }) = self.leader_state() else {
                self.await_election().await;
                continue;
            };
            tokio::select! {
                () = self.journal.until_leading_term(|now| now != Some(term)) => {}
                never = self.run_leader_tasks() => match never {},
            }
            tracing::warn!(term, "this NameNode no longer leads");
        }
    }

    async fn await_election(&self) {
        *self.leader_state.lock() = None;
        self.state.write().blocks.reset(fastrand::u64(..), Instant::now());
        self.journal.until_leading_term(|term| term.is_some()).await;
        match self.become_leader().await {
            Ok(()) => tracing::info!(term = self.journal.leading_term(), "this NameNode leads"),
            Err(error) => {
                tracing::warn!(%error, "elected, but cannot lead yet");
                sleep(RETRY_DELAY).await;
            }
        }
    }

    async fn run_leader_tasks(&self) -> Infallible {
        tokio::select! {
            never = self.free_pending_deletes() => never,
            never = self.expire_leases() => never,
            never = self.expire_trash() => never,
            never = self.monitor_blocks() => never,
            never = self.retry_recoveries() => never,
            never = self.journal.finish_membership_changes() => never,
        }
    }
}
