//! The async shell around the state: it reads the clock, draws random numbers and waits for the journal.
//! Every front door calls these methods, so each rule lives once.

mod append_truncate_concat;
mod arguments;
mod background_tasks;
mod block_tokens;
mod blocks;
mod browsing;
mod changes;
#[cfg(test)]
mod disk_tests;
mod flushes;
#[cfg(test)]
mod group_tests;
mod leadership;
mod locations;
mod membership;
mod metrics;
mod queries;
mod revocations;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod token_tests;
mod waits;
mod writes;

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::{Instant, SystemTime};

use dfs_disk::Disk;
use dfs_protocol::calls::Caller;
use dfs_protocol::metrics::{Histogram, durations};
use dfs_protocol::security::{Identity, Security};
use dfs_protocol::{ClusterId, Error, RequestId, Result};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use tokio::sync::Notify;
use uuid::Uuid;

use self::arguments::check_name;
pub(crate) use self::arguments::invalid;
pub(crate) use self::browsing::ReplicaMap;
use self::leadership::LeaderState;
pub(crate) use self::locations::FileLocations;
use crate::Config;
use crate::audit::{Action, Audit};
use crate::leases::Leases;
use crate::namespace::{Change, Edit, EditResult, Outcome};
use crate::raft::{Journal, blocking, internal};
use crate::state::State;
use crate::storage::DataDir;

pub(crate) struct Service {
    state: Arc<RwLock<State>>,
    journal: Journal,
    /// Known from the first time that this NameNode leads.
    cluster: OnceLock<ClusterId>,
    config: Config,
    leases: Mutex<Leases>,
    datanode_updates: Notify,
    leader_state: Mutex<Option<LeaderState>>,
    pub(crate) audit: Audit,
    edit_seconds: Histogram,
}

impl Service {
    pub(crate) async fn open(disk: Arc<dyn Disk>, config: &Config, edits_per_checkpoint: u64) -> Result<Arc<Self>> {
        let path = config.dir.clone();
        let init = config.init;
        let dir = blocking(move || DataDir::open(disk, &path, init)).await.map_err(internal)?;
        let state = Arc::new(RwLock::new(State::new(config.dead_after, fastrand::u64(..), Instant::now())));
        let journal = Journal::open(dir, state.clone(), edits_per_checkpoint, config).await?;
        let service = Self {
            state,
            journal,
            cluster: OnceLock::new(),
            config: config.clone(),
            leases: Mutex::new(Leases::new(config.lease_soft_limit, config.lease_hard_limit, Instant::now())),
            datanode_updates: Notify::new(),
            leader_state: Mutex::new(None),
            audit: Audit::default(),
            edit_seconds: durations(),
        };
        if service.journal.is_only_voter() {
            service.become_leader().await?;
        }
        Ok(Arc::new(service))
    }

    /// Does the work that no call asks for, and returns only if the journal fails.
    pub(crate) async fn run(&self) -> Result<()> {
        tokio::select! {
            stopped = self.journal.until_stopped() => stopped,
            Err(stopped) = self.journal.bootstrap(&self.config.peers) => Err(stopped),
            never = self.run_leadership() => match never {},
        }
    }

    pub(crate) async fn run_audit_log(&self) -> Infallible {
        self.audit
            .run_writer(&self.config.dir, self.config.audit_size, || self.journal.disk_full_reason().is_none())
            .await
    }

    /// The state, with every edit that was acknowledged before this call.
    async fn read(&self) -> Result<RwLockReadGuard<'_, State>> {
        self.catch_up().await?;
        Ok(self.state.read())
    }

    /// Makes a client's change, unless it was made before or the NameNode is in safe mode.
    async fn change(&self, caller: Caller, change: Change) -> EditResult {
        let admitted = self.admit(&caller).and_then(|earlier| match earlier {
            None => self.check_path_limits(&caller, &change).map(|()| None),
            earlier => Ok(earlier),
        });
        match self.audit.record_refusal(&caller.user, || Action::of(&change), admitted)? {
            Some(earlier) => Ok(earlier),
            None => self.propose(caller, change).await,
        }
    }

    fn check_path_limits(&self, caller: &Caller, change: &Change) -> Result<()> {
        self.state.read().namespace.check_path_limits(change, &self.config.user(&caller.user), now_millis())
    }

    /// Gives a retry its first answer, even in safe mode, and otherwise checks that a change may be made.
    fn admit(&self, caller: &Caller) -> Result<Option<Outcome>> {
        check_name("user", &caller.user.name)?;
        let leader_state = self.leader_state()?;
        let state = self.state.read();
        match state.namespace.cached_result(self.retry_cache_key(caller)) {
            Some(earlier) => earlier.map(Some),
            None if leader_state.skips_startup_safe_mode && state.namespace.manual_safe_mode().is_none() => Ok(None),
            None => state.refuse_in_safe_mode().map(|()| None),
        }
    }

    async fn propose(&self, caller: Caller, change: Change) -> EditResult {
        let attempt = Action::of(&change).map(|action| self.audit.begin(&caller.user, action));
        let began = Instant::now();
        let caller = Caller { request: self.retry_cache_key(&caller), ..caller };
        let answer = self.journal.propose(edit(&self.config, caller, change)).await;
        self.edit_seconds.observe(began.elapsed().as_secs_f64());
        if let Some(attempt) = attempt {
            attempt.end(&answer);
        }
        answer
    }

    /// Makes a change in the NameNode's own name.
    async fn propose_as_superuser(&self, change: Change) -> EditResult {
        self.propose(new_caller(&self.config.superuser), change).await
    }

    fn require_superuser_for(&self, caller: &Caller, change: &Change) -> Result<()> {
        self.audit.record_refusal(&caller.user, || Action::of(change), self.require_superuser(caller))
    }

    pub(crate) fn require_superuser(&self, Caller { user, .. }: &Caller) -> Result<()> {
        if !self.config.user(user).superuser {
            let reason = format!(
                "permission denied for {user}: only a superuser, such as {}, may do this",
                self.config.superuser
            );
            return Err(Error::Forbidden { reason });
        }
        Ok(())
    }

    /// Swaps in a state that would take many commits to reach.
    #[cfg(test)]
    pub(crate) fn adopt(&self, state: State) {
        *self.state.write() = state;
    }

    pub(crate) fn security(&self) -> &Security {
        &self.config.listen.security
    }

    fn cluster(&self) -> ClusterId {
        *self.cluster.get().expect("only a NameNode that has become leader serves calls")
    }

    fn pool(&self) -> String {
        format!("BP-{}", self.cluster())
    }
}

/// For a call that comes without a request id, and so is never recognised as a retry.
pub(crate) fn new_caller(user: impl Into<Identity>) -> Caller {
    Caller { user: user.into(), request: RequestId { client: Uuid::new_v4(), call: 0 } }
}

fn edit(config: &Config, caller: Caller, change: Change) -> Edit {
    Edit { request: caller.request, user: config.user(&caller.user), at: now_millis(), change }
}

pub(crate) fn now_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
