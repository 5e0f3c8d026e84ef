//! The scheduler's state machine: events and the time go in, and commands for workers come out. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use dfs_job_spec::{JobId, WorkerReport};

use super::Millis;
use super::fair_share::FairShareQueue;
use super::job::{Job, JobResult, WorkerEvent};
use super::queue::Offer;
use super::stage::StageState;
use super::timing::Timing;
use super::worker_state::WorkerState;
use crate::ids::WorkerId;
use crate::messages::{PollCommands, ReportAttempt, WorkerCommand, WorkerInfo};

/// What the service must do after an event.
#[derive(Debug, Default)]
pub(super) struct Effects {
    /// These workers have new commands.
    pub(super) woken: BTreeSet<WorkerId>,
    /// These jobs run no more tasks. Each stays in the state until its outcome is stored.
    pub(super) ended: Vec<(JobId, JobResult)>,
}

pub(super) struct SchedulerState {
    timing: Timing,
    workers: BTreeMap<WorkerId, WorkerState>,
    jobs: BTreeMap<JobId, Job>,
    /// The jobs whose result has not been announced yet.
    active: BTreeSet<JobId>,
    assignment_count: u64,
}

impl SchedulerState {
    pub(super) fn new(timing: Timing) -> Self {
        Self { timing, workers: BTreeMap::new(), jobs: BTreeMap::new(), active: BTreeSet::new(), assignment_count: 0 }
    }

    pub(super) fn register(&mut self, id: WorkerId, info: WorkerInfo, now: Millis) {
        // An earlier worker at this address has restarted, and has lost its tasks and shuffle output.
        let earlier: Vec<_> = self.workers.extract_if(.., |_, worker| worker.info.url == info.url).collect();
        for (earlier, _) in earlier {
            self.jobs.values_mut().for_each(|job| job.lose_worker(earlier, now));
        }
        self.workers.insert(id, WorkerState::new(info, now));
    }

    pub(super) fn heartbeat(&mut self, poll: &PollCommands, now: Millis) {
        if let Some(worker) = self.workers.get_mut(&poll.worker) {
            worker.acknowledge(poll.received, now);
        }
    }

    /// `None` if the worker is unknown or dead.
    pub(super) fn commands(&self, poll: &PollCommands) -> Option<Vec<WorkerCommand>> {
        self.workers.get(&poll.worker).filter(|worker| !worker.dead).map(|worker| worker.commands_after(poll.received))
    }

    pub(super) fn attempt_stopped(&mut self, report: ReportAttempt, now: Millis) {
        let Some(worker) = self.workers.get_mut(&report.worker) else { return };
        // This drops a repeated report, or one from a dead worker.
        if !worker.running.remove(&report.attempt) {
            return;
        }
        if let Some(job) = self.jobs.get_mut(&report.attempt.job) {
            job.attempt_stopped(&report.attempt, report.error, report.metrics, now);
        }
    }

    pub(super) fn add(&mut self, job: Job) {
        let id = job.initial_report.id.clone();
        debug_assert!(!self.jobs.contains_key(&id), "{id} is added once");
        self.active.insert(id.clone());
        self.jobs.insert(id, job);
    }

    /// Gives a recovered job its stages, or the reason why it can no longer be planned.
    pub(super) fn resume(&mut self, id: &JobId, stages: Result<Vec<StageState>, String>) {
        if let Some(job) = self.jobs.get_mut(id).filter(|job| job.result.is_none()) {
            match stages {
                Ok(stages) => *job = Job::new(job.initial_report.clone(), stages),
                Err(reason) => job.result = Some(JobResult::Failed(reason)),
            }
        }
    }

    pub(super) fn kill(&mut self, id: &JobId) {
        if let Some(job) = self.jobs.get_mut(id) {
            job.result.get_or_insert(JobResult::Killed);
        }
    }

    pub(super) fn remove(&mut self, id: &JobId) {
        debug_assert!(!self.active.contains(id), "{id} is removed only after its result is announced");
        self.jobs.remove(id);
    }

    pub(super) fn jobs(&self) -> &BTreeMap<JobId, Job> {
        &self.jobs
    }

    pub(super) fn workers(&self, now: Millis) -> Vec<WorkerReport> {
        let mut reports: Vec<_> = self.workers.values().map(|worker| worker.report(now)).collect();
        reports.sort_by(|a, b| a.name.cmp(&b.name));
        reports
    }

    /// The memory of the smallest live worker.
    pub(super) fn min_worker_memory(&self) -> Option<u64> {
        self.workers.values().filter(|worker| !worker.dead).map(|worker| worker.info.memory).min()
    }

    /// Applies timeouts and pending events, and then assigns tasks.
    pub(super) fn advance(&mut self, now: Millis) -> Effects {
        let mut effects = Effects::default();
        self.expire_silent_workers(now);
        self.apply_worker_events(now, &mut effects);
        self.announce_ended_jobs(now, &mut effects);
        self.fill_slots(now, &mut effects);
        effects
    }

    fn expire_silent_workers(&mut self, now: Millis) {
        for (id, worker) in &mut self.workers {
            if !worker.dead && now - worker.last_seen > self.timing.dead_after {
                tracing::warn!(worker = worker.name(), "worker lost");
                worker.mark_dead();
                self.jobs.values_mut().for_each(|job| job.lose_worker(*id, now));
            }
        }
    }

    fn apply_worker_events(&mut self, now: Millis, effects: &mut Effects) {
        for (id, event) in self.jobs.values_mut().flat_map(|job| job.worker_events.drain(..)) {
            let Some(worker) = self.workers.get_mut(&id) else { continue };
            match event {
                WorkerEvent::Cancel(attempt) if worker.running.contains(&attempt) => {
                    worker.send(WorkerCommand::Cancel(attempt));
                    effects.woken.insert(id);
                }
                WorkerEvent::Cancel(_) => {}
                WorkerEvent::Unreachable => worker.suspect = true,
                WorkerEvent::CausedFailure => worker.record_fault(now),
            }
        }
    }

    fn announce_ended_jobs(&mut self, now: Millis, effects: &mut Effects) {
        for (id, job) in &mut self.jobs {
            if let Some(result) = job.result.clone()
                && self.active.remove(id)
            {
                job.cancel_running_attempts(now);
                self.workers.values_mut().for_each(|worker| worker.remove_job(id));
                effects.woken.extend(self.workers.keys());
                effects.ended.push((id.clone(), result));
            }
        }
    }

    /// Assigns tasks round-robin, least busy worker first, so that even a few tasks spread out.
    fn fill_slots(&mut self, now: Millis, effects: &mut Effects) {
        let mut queue = FairShareQueue::new(self.jobs.values_mut(), now, self.timing);
        if queue.is_empty() {
            return;
        }
        let mut candidates = schedulable_workers(&mut self.workers, now);
        let workers = candidates.len();
        candidates.retain(|(_, worker)| worker.has_free_slot());
        candidates.sort_by_key(|(_, worker)| (worker.running.len(), worker.last_assignment));
        // Offer every slot to local tasks before offering any to non-local ones.
        for claim in [FairShareQueue::claim_contested, FairShareQueue::claim_idle] {
            let mut round: Vec<_> = candidates.iter_mut().filter(|(_, worker)| worker.has_free_slot()).collect();
            while !round.is_empty() {
                round.retain_mut(|(id, worker)| {
                    let offer = Offer { worker: *id, info: &worker.info, workers, now, timing: self.timing };
                    let Some(assignment) = claim(&mut queue, &offer) else { return false };
                    self.assignment_count += 1;
                    worker.last_assignment = self.assignment_count;
                    worker.assign(assignment);
                    effects.woken.insert(*id);
                    worker.has_free_slot()
                });
            }
        }
    }
}

/// The responsive workers, except those that are avoided for failures, unless those are the majority.
fn schedulable_workers(
    workers: &mut BTreeMap<WorkerId, WorkerState>,
    now: Millis,
) -> Vec<(WorkerId, &mut WorkerState)> {
    let responsive =
        workers.iter_mut().map(|(id, worker)| (*id, worker)).filter(|(_, worker)| worker.is_responsive(now));
    let (failing, mut healthy): (Vec<_>, Vec<_>) = responsive.partition(|(_, worker)| worker.is_avoided(now));
    if failing.len() > healthy.len() {
        healthy.extend(failing);
    }
    healthy
}

#[cfg(test)]
mod fixture;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
