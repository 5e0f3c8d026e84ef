//! Builds the scheduler's parts, and passes each the others that it needs. The routes reach the parts through it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use dfs_client::Client;
use dfs_job_spec::{JobId, JobReport, JobSpec};
use dfs_net::accept::connection_limit;
use dfs_types::security::Identity;
use dfs_types::{Error, Result, SchedulerEpoch};
use tokio::sync::Semaphore;

use super::admission::{Admission, new_id};
use super::build_check::BuildCheck;
use super::clock::Clock;
use super::copies_in_use::CopiesInUse;
use super::dispatcher::Dispatcher;
use super::history::History;
use super::idempotency::{IdempotencyKeys, KEY_RETENTION};
use super::job_store::JobStore;
use super::recovery::Recovery;
use super::retention::Cleanup;
use super::runner::JobRunner;
use super::timing::Timing;
use crate::ids::WorkerId;
use crate::messages::RegisterWorker;
use crate::planner::PlannerPool;

/// A long poll holds a connection here and at the NameNode, so they get the limit divided by this. The jobs that
/// they wait for need the rest.
const LONG_POLL_DIVISOR: usize = 4;

pub(super) struct Service {
    client: Client,
    clock: Clock,
    planners: Arc<PlannerPool>,
    dispatcher: Arc<Dispatcher>,
    runner: Arc<JobRunner>,
    store: JobStore,
    history: History,
    copies: Arc<CopiesInUse>,
    keys: IdempotencyKeys,
    build_check: BuildCheck,
    long_polls: Semaphore,
}

impl Service {
    pub(super) fn new(client: Client, planners: PlannerPool, history: History, timing: Timing) -> Self {
        let clock = Clock::start();
        let dispatcher = Arc::new(Dispatcher::new(clock, timing));
        let copies = Arc::<CopiesInUse>::default();
        Self {
            runner: Arc::new(JobRunner::new(clock, dispatcher.clone(), history.clone(), copies.clone())),
            store: JobStore::new(client.clone()),
            planners: Arc::new(planners),
            keys: IdempotencyKeys::default(),
            build_check: BuildCheck::default(),
            long_polls: Semaphore::new(connection_limit().div_ceil(LONG_POLL_DIVISOR)),
            client,
            clock,
            dispatcher,
            history,
            copies,
        }
    }

    /// Has the scheduler's own rights.
    pub(super) fn client(&self) -> &Client {
        &self.client
    }

    pub(super) fn planners(&self) -> &PlannerPool {
        &self.planners
    }

    pub(super) fn dispatcher(&self) -> &Dispatcher {
        &self.dispatcher
    }

    pub(super) fn runner(&self) -> &JobRunner {
        &self.runner
    }

    pub(super) fn store(&self) -> &JobStore {
        &self.store
    }

    pub(super) fn register_worker(&self, host: IpAddr, registration: RegisterWorker) -> Result<WorkerId> {
        Ok(self.dispatcher.register_worker(self.build_check.admit(host, registration)?))
    }

    /// Accepts a job, unless its user has submitted one under the same key before.
    pub(super) async fn submit(
        &self,
        user: Identity,
        key: Option<String>,
        spec: JobSpec,
        text: String,
    ) -> Result<JobReport> {
        let Self { client, clock, planners, dispatcher, copies, store, runner, .. } = self;
        let admission = Admission { client, clock: *clock, planners, dispatcher, copies, store, runner };
        let Some(key) = key else { return admission.accept(user, None, spec, text).await };
        let accept = async {
            self.check_keys_are_known()?;
            Ok(admission.accept(user.clone(), Some(key.clone()), spec, text).await?.id)
        };
        let id = self.keys.submit_once(&user.name, &key, accept).await?;
        runner.report(&id)
    }

    /// A recent job that is not recovered yet may have any key, so a submission could be a retry of it.
    fn check_keys_are_known(&self) -> Result<()> {
        let oldest_recent = new_id(self.clock.now().saturating_sub(KEY_RETENTION));
        match self.runner.newest_awaiting_recovery().filter(|id| *id > oldest_recent) {
            Some(id) => Err(Error::TryAgain { reason: format!("this may repeat {id}, which is not recovered yet") }),
            None => Ok(()),
        }
    }

    /// The job's report, once it has ended or `wait` has passed, or at once if too many are waiting already.
    pub(super) async fn long_poll(&self, id: &JobId, wait: Duration) -> Result<JobReport> {
        match self.long_polls.try_acquire() {
            Ok(_place) => self.runner.wait_for_end(id, wait).await,
            Err(_) => self.runner.report(id),
        }
    }

    /// Returns the jobs whose files cannot be read yet.
    pub(super) async fn recover(&self, epoch: SchedulerEpoch) -> Result<Vec<JobId>> {
        Ok(self.recovery().recover_all(self.store.open(epoch).await?).await)
    }

    fn recovery(&self) -> Recovery<'_> {
        let Self { clock, store, history, keys, planners, dispatcher, runner, .. } = self;
        Recovery { clock: *clock, store, history, keys, planners, dispatcher, runner }
    }

    /// Never returns.
    pub(super) async fn run_background_tasks(&self, keep_history: Duration, unrecovered: Vec<JobId>) {
        let Self { client, clock, store, history, copies, .. } = self;
        let cleanup = Cleanup { client, clock: *clock, store, history, copies };
        let recovery = self.recovery();
        tokio::join!(self.dispatcher.run_timer(), cleanup.run(keep_history), recovery.keep_trying(unrecovered));
    }
}
