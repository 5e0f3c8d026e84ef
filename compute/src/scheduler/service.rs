//! The shell around the board: it feeds in events, wakes workers, and sees each job from submission to its outcome.

mod recovery;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use chrono::{DateTime, Utc};
use dfs_client::Client;
use dfs_protocol::jobs::{JobId, JobReport, JobSpec, JobState};
use dfs_protocol::security::Identity;
use dfs_protocol::{DfsPath, Error, Result, SchedulerEpoch, Trace};
use parking_lot::Mutex;
use tokio::sync::{Notify, RwLock, oneshot};

use super::Millis;
use super::board::{Board, Timing};
use super::history::History;
use super::job::{Ending, Job};
use super::job_files::{JobFiles, Outcome, Record};
use super::keys::{Keys, MAX_KEY_BYTES};
use super::metrics::EndedJobs;
use super::output::check_output;
use super::side_files;
use super::submission::heading;
use crate::messages::WorkerId;
use crate::planner::Planners;

const MAX_RUNNING_JOBS: usize = 1000;

pub(super) struct Service {
    pub(super) client: Client,
    pub(super) planners: Planners,
    pub(super) history: History,
    pub(super) timing: Timing,
    /// Rings when a job moves to the history.
    pub(super) job_ended: Notify,
    /// The cache copies that each running job reads.
    pub(super) copies_in_use: Mutex<HashMap<JobId, Vec<DfsPath>>>,
    /// Submissions share this from their first look at a cache copy until it counts as in use. Sweeping excludes them.
    pub(super) copies_gate: RwLock<()>,
    pub(super) ended: EndedJobs,
    /// Known once this scheduler has registered, and before it takes any request.
    epoch: OnceLock<SchedulerEpoch>,
    keys: Keys,
    /// The wall clock is read once, so that setting it back cannot stop time.
    started: (Instant, Millis),
    board: Mutex<Board>,
    doorbells: Mutex<HashMap<WorkerId, Arc<Notify>>>,
    endings: Mutex<HashMap<JobId, oneshot::Sender<Ending>>>,
}

impl Service {
    pub(super) fn new(client: Client, planners: Planners, history: History, timing: Timing) -> Self {
        let started = (Instant::now(), Utc::now().timestamp_millis().unsigned_abs());
        let (board, (job_ended, copies_in_use, copies_gate, doorbells, endings)) =
            (Mutex::new(Board::new(timing)), Default::default());
        Self {
            client,
            planners,
            history,
            timing,
            job_ended,
            copies_in_use,
            copies_gate,
            ended: EndedJobs::default(),
            epoch: OnceLock::new(),
            keys: Keys::default(),
            started,
            board,
            doorbells,
            endings,
        }
    }

    pub(super) fn now(&self) -> Millis {
        self.started.1 + self.started.0.elapsed().as_millis() as Millis
    }

    pub(super) fn look<T>(&self, read: impl FnOnce(&Board) -> T) -> T {
        read(&self.board.lock())
    }

    /// Applies an event, and carries out whatever follows from it.
    pub(super) fn update(&self, event: impl FnOnce(&mut Board, Millis)) {
        let effects = {
            let mut board = self.board.lock();
            let now = self.now();
            event(&mut board, now);
            board.advance(now)
        };
        for worker in effects.woken {
            self.doorbells.lock().remove(&worker).inspect(|bell| bell.notify_one());
        }
        for (job, ending) in effects.ended {
            // The receiver goes only when the process does.
            self.endings.lock().remove(&job).map(|waiting| waiting.send(ending));
        }
    }

    /// Rings once, when the worker next has orders.
    pub(super) fn doorbell(&self, worker: WorkerId) -> Arc<Notify> {
        let bell = Arc::new(Notify::new());
        self.doorbells.lock().insert(worker, bell.clone());
        bell
    }

    pub(super) fn files(&self, id: &JobId) -> Result<JobFiles> {
        JobFiles::new(self.client.clone(), id, *self.epoch.get().ok_or(Error::NoScheduler)?)
    }

    pub(super) fn report(&self, id: &JobId) -> Result<JobReport> {
        // The board comes first, since a job enters the history before it leaves the board.
        match self.look(|board| board.jobs().get(id).map(Job::report)) {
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
        let (planned, found, (output, replaces)) = (planned?, found?, output.map_err(|fault| fault.at("output"))?);
        let busy = |reason: String| Error::TryAgain { reason };
        let memory = self.look(Board::least_memory).ok_or_else(|| busy("no `dfs worker` is running".to_owned()))?;
        planned.check_cache_fits(memory)?;
        if self.look(|board| board.jobs().len()) >= MAX_RUNNING_JOBS {
            return Err(busy(format!("{MAX_RUNNING_JOBS} jobs are running already")));
        }
        let _gate = self.copies_gate.read().await;
        let cache = planned.settle_cache(&submitter, &self.client).await?;
        let files = side_files::settle(&submitter, &self.client, found).await?;
        let submitted = self.now();
        let record = Record { id: new_id(submitted), user, submitted, spec, output, replaces, cache, files, key };
        let files = self.files(&record.id)?;
        let job = Job::new(heading(&record), planned.into_stages(&record, &files.attempts_dir()?));
        let report = job.report();
        files.make_dir().await?;
        match self.store_and_start(&record, job, &files).await {
            Ok(ending) => self.clone().see_through(record, files, ending),
            Err(error) => return files.discard().await.and(Err(error)),
        }
        Ok(report)
    }

    /// Queries run while their job is being stored, since nothing shows before the commit. A command might leave a trace.
    async fn store_and_start(&self, record: &Record, job: Job, files: &JobFiles) -> Result<oneshot::Receiver<Ending>> {
        if record.spec.has_commands() {
            let (stored, made) = tokio::join!(files.store_record(record), files.make_work_dirs(record));
            return stored.and(made).map(|()| self.start(record, job));
        }
        let started = async { files.make_work_dirs(record).await.map(|()| self.start(record, job)) };
        let (stored, ending) = tokio::join!(files.store_record(record), started);
        if stored.is_err() {
            self.update(|board, _| board.kill(&record.id));
            self.forget(&record.id);
        }
        stored.and(ending)
    }

    fn start(&self, record: &Record, job: Job) -> oneshot::Receiver<Ending> {
        tracing::info!(job = %record.id, user = record.user.name, "job started");
        let (sender, ending) = oneshot::channel();
        self.endings.lock().insert(record.id.clone(), sender);
        self.copies_in_use.lock().insert(record.id.clone(), record.copies().cloned().collect());
        self.update(|board, _| board.add(job));
        ending
    }

    fn forget(&self, id: &JobId) {
        self.update(|board, _| board.remove(id));
        self.copies_in_use.lock().remove(id);
        self.job_ended.notify_waiters();
    }

    fn see_through(self: Arc<Self>, record: Record, files: JobFiles, ending: oneshot::Receiver<Ending>) {
        tokio::spawn(Trace::carry(async move {
            let Ok(ending) = ending.await else { return };
            let outcome = self.look(|board| {
                let job = &board.jobs()[&record.id];
                Outcome { report: job.report(), attempts: job.attempts() }
            });
            self.conclude(&record, &files, ending, outcome).await;
        }));
    }

    /// Commits or discards the output, stores the outcome, and only then shows the job as ended.
    async fn conclude(&self, record: &Record, files: &JobFiles, ending: Ending, mut outcome: Outcome) {
        outcome.report.finished = Some(self.now());
        outcome.report.state = JobState::Succeeded;
        let failure = match ending {
            Ending::Finished(winners) => match files.commit(record, &winners, &outcome).await {
                Ok(()) => None,
                // The job is the new scheduler's now.
                Err(Error::SchedulerReplaced) => return,
                Err(error) => Some((JobState::Failed, Some(error.to_string()))),
            },
            Ending::Failed(reason) => Some((JobState::Failed, Some(reason))),
            Ending::Killed => Some((JobState::Killed, None)),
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
        self.forget(&record.id);
    }
}

/// The time in UTC, to the millisecond, and a random tail.
fn new_id(now: Millis) -> JobId {
    let time = DateTime::from_timestamp_millis(now.cast_signed()).unwrap_or_default();
    JobId(format!("job-{}{:05x}", time.format("%Y%m%d-%H%M%S-%3f"), fastrand::u32(..1 << 20)))
}
