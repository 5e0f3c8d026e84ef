//! The I/O shell around [`SchedulerState`]: it applies events, wakes workers, and drives each job from submission to
//! its outcome.

mod recovery;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use chrono::{DateTime, Utc};
use dfs_client::Client;
use dfs_job_spec::{JobId, JobReport, JobSpec, JobState};
use dfs_net::Trace;
use dfs_types::security::Identity;
use dfs_types::{DfsPath, Error, Result, SchedulerEpoch};
use parking_lot::Mutex;
use tokio::sync::{Notify, RwLock, oneshot};

use super::Millis;
use super::history::History;
use super::idempotency::{IdempotencyKeys, MAX_KEY_BYTES};
use super::job::{Job, JobResult};
use super::job_files::{JobFiles, JobOutcome, JobRecord};
use super::metrics::EndedJobs;
use super::output::check_output;
use super::side_files;
use super::state::{SchedulerState, Timing};
use super::submission::initial_report;
use crate::ids::WorkerId;
use crate::planner::PlannerPool;

const MAX_RUNNING_JOBS: usize = 1000;

pub(super) struct Service {
    pub(super) client: Client,
    pub(super) planners: PlannerPool,
    pub(super) history: History,
    pub(super) timing: Timing,
    /// Notified when a job moves to the history.
    pub(super) job_ended: Notify,
    /// The cache copies that each running job reads.
    pub(super) copies_in_use: Mutex<HashMap<JobId, Vec<DfsPath>>>,
    /// A submission holds a read lock from its first lookup of a cache copy until the copy is in `copies_in_use`.
    /// Cleanup takes the write lock.
    pub(super) copies_lock: RwLock<()>,
    pub(super) ended: EndedJobs,
    /// Known once this scheduler has registered, and before it takes any request.
    epoch: OnceLock<SchedulerEpoch>,
    keys: IdempotencyKeys,
    /// The wall clock is read once, so that time stays monotonic if it is set back.
    started: (Instant, Millis),
    state: Mutex<SchedulerState>,
    poll_wakers: Mutex<HashMap<WorkerId, Arc<Notify>>>,
    result_senders: Mutex<HashMap<JobId, oneshot::Sender<JobResult>>>,
}

impl Service {
    pub(super) fn new(client: Client, planners: PlannerPool, history: History, timing: Timing) -> Self {
        let started = (Instant::now(), Utc::now().timestamp_millis().unsigned_abs());
        Self {
            client,
            planners,
            history,
            timing,
            job_ended: Notify::new(),
            copies_in_use: Mutex::default(),
            copies_lock: RwLock::default(),
            ended: EndedJobs::default(),
            epoch: OnceLock::new(),
            keys: IdempotencyKeys::default(),
            started,
            state: Mutex::new(SchedulerState::new(timing)),
            poll_wakers: Mutex::default(),
            result_senders: Mutex::default(),
        }
    }

    pub(super) fn now(&self) -> Millis {
        self.started.1 + self.started.0.elapsed().as_millis() as Millis
    }

    pub(super) fn read_state<T>(&self, read: impl FnOnce(&SchedulerState) -> T) -> T {
        read(&self.state.lock())
    }

    /// Applies an event, and carries out its effects.
    pub(super) fn update_state(&self, event: impl FnOnce(&mut SchedulerState, Millis)) {
        let effects = {
            let mut state = self.state.lock();
            let now = self.now();
            event(&mut state, now);
            state.advance(now)
        };
        for worker in effects.woken {
            if let Some(waker) = self.poll_wakers.lock().remove(&worker) {
                waker.notify_one();
            }
        }
        for (job, result) in effects.ended {
            if let Some(sender) = self.result_senders.lock().remove(&job) {
                // The receiver is dropped only at shutdown.
                sender.send(result).ok();
            }
        }
    }

    /// Notified once, when the worker next has commands.
    pub(super) fn poll_waker(&self, worker: WorkerId) -> Arc<Notify> {
        let waker = Arc::new(Notify::new());
        self.poll_wakers.lock().insert(worker, waker.clone());
        waker
    }

    pub(super) fn files(&self, id: &JobId) -> Result<JobFiles> {
        JobFiles::new(self.client.clone(), id, *self.epoch.get().ok_or(Error::NoScheduler)?)
    }

    pub(super) fn report(&self, id: &JobId) -> Result<JobReport> {
        // Check running jobs first: a job enters the history before it leaves the state.
        match self.read_state(|state| state.jobs().get(id).map(Job::report)) {
            Some(report) => Ok(report),
            None => self.history.get(id)?.ok_or_else(|| Error::NoSuchJob { id: id.0.clone() }),
        }
    }

    /// Accepts a job, unless its user has submitted one under the same key before.
    pub(super) async fn submit(
        self: Arc<Self>,
        user: Identity,
        key: Option<String>,
        spec: JobSpec,
    ) -> Result<JobReport> {
        let Some(key) = key else { return self.accept(user, None, spec).await };
        if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
            return Err(Error::InvalidArgument { reason: format!("`key` has 1 to {MAX_KEY_BYTES} bytes") });
        }
        let slot = self.keys.slot(&user.name, &key);
        let accepted = async { self.clone().accept(user, Some(key), spec).await.map(|report| report.id) };
        self.report(slot.get_or_try_init(|| accepted).await?)
    }

    /// Accepts a job, durably, or refuses it and leaves no trace.
    async fn accept(self: Arc<Self>, user: Identity, key: Option<String>, spec: JobSpec) -> Result<JobReport> {
        let submitter = self.client.as_user(&user);
        let (planned, found, output) = tokio::join!(
            self.planners.plan(&user, spec.clone()),
            side_files::find(&submitter, &spec),
            check_output(&submitter, &spec)
        );
        let planned = planned?;
        let found = found?;
        let (output, replaces) = output.map_err(|error| error.at("output"))?;
        let busy = |reason: String| Error::TryAgain { reason };
        let memory = self
            .read_state(SchedulerState::min_worker_memory)
            .ok_or_else(|| busy("no `dfs worker` is running".to_owned()))?;
        planned.check_cache_fits(memory)?;
        if self.read_state(|state| state.jobs().len()) >= MAX_RUNNING_JOBS {
            return Err(busy(format!("{MAX_RUNNING_JOBS} jobs are running already")));
        }
        let _guard = self.copies_lock.read().await;
        let cache = planned.copy_cached_tables(&submitter, &self.client).await?;
        let files = side_files::copy_to_cache(&submitter, &self.client, found).await?;
        let submitted = self.now();
        let record = JobRecord { id: new_id(submitted), user, submitted, spec, output, replaces, cache, files, key };
        let files = self.files(&record.id)?;
        let job = Job::new(initial_report(&record), planned.into_stages(&record, &files.attempts_dir()?));
        let report = job.report();
        files.make_dir().await?;
        match self.store_and_start(&record, job, &files).await {
            Ok(result) => self.clone().run_to_commit(record, files, result),
            Err(error) => return files.discard().await.and(Err(error)),
        }
        Ok(report)
    }

    /// A SQL-only job starts while its record is being stored, since nothing is visible before the commit. Commands may
    /// have side effects, so they wait.
    async fn store_and_start(
        &self,
        record: &JobRecord,
        job: Job,
        files: &JobFiles,
    ) -> Result<oneshot::Receiver<JobResult>> {
        if record.spec.has_commands() {
            let (stored, made) = tokio::join!(files.store_record(record), files.make_work_dirs(record));
            return stored.and(made).map(|()| self.start(record, job));
        }
        let started = async { files.make_work_dirs(record).await.map(|()| self.start(record, job)) };
        let (stored, result) = tokio::join!(files.store_record(record), started);
        if stored.is_err() {
            self.update_state(|state, _| state.kill(&record.id));
            self.remove_job(&record.id);
        }
        stored.and(result)
    }

    fn start(&self, record: &JobRecord, job: Job) -> oneshot::Receiver<JobResult> {
        tracing::info!(job = %record.id, user = record.user.name, "job started");
        let (sender, result) = oneshot::channel();
        self.result_senders.lock().insert(record.id.clone(), sender);
        self.copies_in_use.lock().insert(record.id.clone(), record.copies().cloned().collect());
        self.update_state(|state, _| state.add(job));
        result
    }

    fn remove_job(&self, id: &JobId) {
        self.update_state(|state, _| state.remove(id));
        self.copies_in_use.lock().remove(id);
        self.job_ended.notify_waiters();
    }

    fn run_to_commit(self: Arc<Self>, record: JobRecord, files: JobFiles, result: oneshot::Receiver<JobResult>) {
        tokio::spawn(Trace::carry(async move {
            let Ok(result) = result.await else { return };
            let outcome = self.read_state(|state| {
                let job = &state.jobs()[&record.id];
                JobOutcome { report: job.report(), attempts: job.attempts() }
            });
            self.finish_job(&record, &files, result, outcome).await;
        }));
    }

    /// Commits or discards the output, stores the outcome, and only then shows the job as ended.
    async fn finish_job(&self, record: &JobRecord, files: &JobFiles, result: JobResult, mut outcome: JobOutcome) {
        outcome.report.finished = Some(self.now());
        outcome.report.state = JobState::Succeeded;
        let failure = match result {
            JobResult::Succeeded(winners) => match files.commit(record, &winners, &outcome).await {
                Ok(()) => None,
                // The new scheduler owns the job now.
                Err(Error::SchedulerReplaced) => return,
                Err(error) => Some((JobState::Failed, Some(error.to_string()))),
            },
            JobResult::Failed(reason) => Some((JobState::Failed, Some(reason))),
            JobResult::Killed => Some((JobState::Killed, None)),
        };
        let stored = match failure {
            None => files.store_success().await,
            Some(failure) => {
                (outcome.report.state, outcome.report.error) = failure;
                files.store_failure(&outcome).await
            }
        };
        if stored == Err(Error::SchedulerReplaced) {
            return;
        }
        tracing::info!(job = %record.id, state = ?outcome.report.state, error = outcome.report.error, "job ended");
        self.ended.count(&outcome.report);
        if let Err(error) = stored.and(self.history.insert(&outcome.report)) {
            tracing::error!(job = %record.id, %error, "cannot store a job's outcome");
        }
        self.remove_job(&record.id);
    }
}

/// The UTC time, to the millisecond, and a random suffix.
fn new_id(now: Millis) -> JobId {
    let time = DateTime::from_timestamp_millis(now.cast_signed()).unwrap_or_default();
    JobId(format!("job-{}{:05x}", time.format("%Y%m%d-%H%M%S-%3f"), fastrand::u32(..1 << 20)))
}
