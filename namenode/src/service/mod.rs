//! The async shell around the state: it reads the clock, draws random numbers and waits for the journal.
//! Every front door calls these methods, so each rule lives once.

mod arguments;
mod block_maps;
mod blocks;
mod browsing;
mod changes;
#[cfg(test)]
mod disk_tests;
mod flushes;
#[cfg(test)]
mod grant_tests;
mod grants;
#[cfg(test)]
mod group_tests;
mod members;
mod metrics;
mod office;
mod queries;
mod reshaping;
mod revocations;
#[cfg(test)]
mod tests;
mod upkeep;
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
pub(crate) use self::block_maps::BlockMap;
pub(crate) use self::browsing::ReplicaMap;
use self::office::Tenure;
use crate::Config;
use crate::audit::{Action, Audit};
use crate::leases::Leases;
use crate::namespace::{Answer, Change, Edit, Outcome};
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
    datanode_news: Notify,
    tenure: Mutex<Option<Tenure>>,
    pub(crate) audit: Audit,
    edit_seconds: Histogram,
}

impl Service {
    pub(crate) async fn open(disk: Arc<dyn Disk>, config: &Config, edits_per_snapshot: u64) -> Result<Arc<Self>> {
        let (path, init) = (config.dir.clone(), config.init);
        let dir = blocking(move || DataDir::open(disk, &path, init)).await.map_err(internal)?;
        let state = Arc::new(RwLock::new(State::new(config.dead_after, fastrand::u64(..), Instant::now())));
        let journal = Journal::open(dir, state.clone(), edits_per_snapshot, config).await?;
        let service = Self {
            state,
            journal,
            cluster: OnceLock::new(),
            config: config.clone(),
            leases: Mutex::new(Leases::new(config.lease_soft_limit, config.lease_hard_limit, Instant::now())),
            datanode_news: Notify::new(),
            tenure: Mutex::new(None),
            audit: Audit::default(),
            edit_seconds: durations(),
        };
        if service.journal.is_alone() {
            service.take_office().await?;
        }
        Ok(Arc::new(service))
    }

    /// Does the work that no call asks for, and returns only if the journal fails.
    pub(crate) async fn run(&self) -> Result<()> {
        tokio::select! {
            stopped = self.journal.until_stopped() => stopped,
            Err(stopped) = self.journal.meet(&self.config.peers) => Err(stopped),
            never = self.hold_office() => match never {},
        }
    }

    pub(crate) async fn keep_audit_log(&self) -> Infallible {
        self.audit.keep(&self.config.dir, self.config.audit_size, || self.journal.lack_of_room().is_none()).await
    }

    /// The state, with every edit that was acknowledged before this call.
    async fn read(&self) -> Result<RwLockReadGuard<'_, State>> {
        self.catch_up().await?;
        Ok(self.state.read())
    }

    /// Makes a client's change, unless it was made before or the NameNode is in safe mode.
    async fn change(&self, caller: Caller, change: Change) -> Answer {
        let admitted = self.admit(&caller).and_then(|earlier| match earlier {
            None => self.check_reach(&caller, &change).map(|()| None),
            earlier => Ok(earlier),
        });
        match self.audit.checked(&caller.user, || Action::of(&change), admitted)? {
            Some(earlier) => Ok(earlier),
            None => self.propose(caller, change).await,
        }
    }

    fn check_reach(&self, caller: &Caller, change: &Change) -> Result<()> {
        self.state.read().namespace.check_reach(change, &self.config.user(&caller.user), now_millis())
    }

    /// Gives a retry its first answer, even in safe mode, and otherwise checks that a change may be made.
    fn admit(&self, caller: &Caller) -> Result<Option<Outcome>> {
        check_name("user", &caller.user.name)?;
        let (tenure, state) = (self.tenure()?, self.state.read());
        match state.namespace.answer_to(self.request_of(caller)) {
            Some(earlier) => earlier.map(Some),
            None if tenure.changes_at_once && state.namespace.hold().is_none() => Ok(None),
            None => state.refuse_in_safe_mode().map(|()| None),
        }
    }

    async fn propose(&self, caller: Caller, change: Change) -> Answer {
        let attempt = Action::of(&change).map(|action| self.audit.begin(&caller.user, action));
        let began = Instant::now();
        let caller = Caller { request: self.request_of(&caller), ..caller };
        let answer = self.journal.propose(edit(&self.config, caller, change)).await;
        self.edit_seconds.observe(began.elapsed().as_secs_f64());
        attempt.into_iter().for_each(|attempt| attempt.end(&answer));
        answer
    }

    /// Makes a change in the NameNode's own name.
    async fn act(&self, change: Change) -> Answer {
        self.propose(new_caller(&self.config.superuser), change).await
    }

    fn reserve_for_superuser(&self, caller: &Caller, change: &Change) -> Result<()> {
        self.audit.checked(&caller.user, || Action::of(change), self.require_superuser(caller))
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
        *self.cluster.get().expect("only a NameNode that has taken office serves calls")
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
