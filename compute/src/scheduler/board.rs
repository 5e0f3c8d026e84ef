//! The scheduler's decisions: events and the time go in, and orders for workers come out. Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet};

use dfs_protocol::jobs::{JobId, WorkerReport};

use super::Millis;
use super::job::{Ending, Job, Notice};
use super::queue::Offer;
use super::roster::Member;
use super::sharing::Claimants;
use super::stage::StageRun;
use crate::messages::{Order, PollOrders, RegisterWorker, ReportAttempt, WorkerId};

#[derive(Debug, Clone, Copy)]
pub(super) struct Timing {
    pub(super) dead_after: Millis,
    /// `None` hands tasks out in order, wherever their data lies.
    pub(super) locality_wait: Option<Millis>,
    pub(super) straggler_after: Millis,
}

/// What the shell must do after an event.
#[derive(Debug, Default)]
pub(super) struct Effects {
    /// These workers have new orders.
    pub(super) woken: BTreeSet<WorkerId>,
    /// These jobs run no more tasks. Each stays on the board until its outcome is stored.
    pub(super) ended: Vec<(JobId, Ending)>,
}

pub(super) struct Board {
    timing: Timing,
    workers: BTreeMap<WorkerId, Member>,
    jobs: BTreeMap<JobId, Job>,
    /// The jobs whose ending has not been announced yet.
    active: BTreeSet<JobId>,
    turn: u64,
}

impl Board {
    pub(super) fn new(timing: Timing) -> Self {
        Self { timing, workers: BTreeMap::new(), jobs: BTreeMap::new(), active: BTreeSet::new(), turn: 0 }
    }

    pub(super) fn register(&mut self, id: WorkerId, info: RegisterWorker, now: Millis) {
        // Whatever had this address before has restarted, and has lost what it held.
        let earlier: Vec<_> = self.workers.extract_if(.., |_, member| member.info.url == info.url).collect();
        for (earlier, _) in earlier {
            self.jobs.values_mut().for_each(|job| job.lose_worker(earlier, now));
        }
        self.workers.insert(id, Member::new(info, now));
    }

    pub(super) fn heard_from(&mut self, poll: &PollOrders, now: Millis) {
        if let Some(member) = self.workers.get_mut(&poll.worker) {
            member.confirm(poll.seen, now);
        }
    }

    /// `None` if the worker is unknown, or was given up for dead.
    pub(super) fn orders(&self, poll: &PollOrders) -> Option<Vec<Order>> {
        self.workers.get(&poll.worker).filter(|member| !member.dead).map(|member| member.orders_after(poll.seen))
    }

    pub(super) fn attempt_stopped(&mut self, report: ReportAttempt, now: Millis) {
        // This also drops a report that is repeated, or that comes from a worker already given up.
        if self.workers.get_mut(&report.worker).is_some_and(|member| member.running.remove(&report.attempt))
            && let Some(job) = self.jobs.get_mut(&report.attempt.job)
        {
            job.stopped(&report.attempt, report.fault, report.tally, now);
        }
    }

    pub(super) fn add(&mut self, job: Job) {
        self.active.insert(job.heading.id.clone());
        self.jobs.insert(job.heading.id.clone(), job);
    }

    /// Gives a recovered job its stages, or the reason why it can no longer be planned.
    pub(super) fn resume(&mut self, id: &JobId, stages: Result<Vec<StageRun>, String>) {
        if let Some(job) = self.jobs.get_mut(id).filter(|job| job.ending.is_none()) {
            match stages {
                Ok(stages) => *job = Job::new(job.heading.clone(), stages),
                Err(reason) => job.ending = Some(Ending::Failed(reason)),
            }
        }
    }

    pub(super) fn kill(&mut self, id: &JobId) {
        if let Some(job) = self.jobs.get_mut(id) {
            job.ending.get_or_insert(Ending::Killed);
        }
    }

    pub(super) fn remove(&mut self, id: &JobId) {
        self.jobs.remove(id);
    }

    pub(super) fn jobs(&self) -> &BTreeMap<JobId, Job> {
        &self.jobs
    }

    pub(super) fn workers(&self, now: Millis) -> Vec<WorkerReport> {
        let mut reports: Vec<_> = self.workers.values().map(|member| member.report(now)).collect();
        reports.sort_by(|a, b| a.name.cmp(&b.name));
        reports
    }

    /// The memory of the smallest live worker.
    pub(super) fn least_memory(&self) -> Option<u64> {
        self.workers.values().filter(|member| !member.dead).map(|member| member.info.memory).min()
    }

    /// Draws the consequences of the events so far, and of the passing of time.
    pub(super) fn advance(&mut self, now: Millis) -> Effects {
        let mut effects = Effects::default();
        self.bury_silent_workers(now);
        self.heed_notices(now, &mut effects);
        self.wind_up_ended_jobs(now, &mut effects);
        self.fill_slots(now, &mut effects);
        effects
    }

    fn bury_silent_workers(&mut self, now: Millis) {
        for (id, member) in &mut self.workers {
            if !member.dead && now - member.last_seen > self.timing.dead_after {
                tracing::warn!(worker = member.name(), "worker lost");
                member.bury();
                self.jobs.values_mut().for_each(|job| job.lose_worker(*id, now));
            }
        }
    }

    fn heed_notices(&mut self, now: Millis, effects: &mut Effects) {
        for (worker, notice) in self.jobs.values_mut().flat_map(|job| job.notices.drain(..)) {
            let Some(member) = self.workers.get_mut(&worker) else { continue };
            match notice {
                Notice::Cancel(attempt) if member.running.contains(&attempt) => {
                    member.send(Order::Cancel(attempt));
                    effects.woken.insert(worker);
                }
                Notice::Cancel(_) => {}
                Notice::Unreachable => member.suspect = true,
                Notice::AtFault => member.blame(now),
            }
        }
    }

    fn wind_up_ended_jobs(&mut self, now: Millis, effects: &mut Effects) {
        for (id, job) in &mut self.jobs {
            if let Some(ending) = job.ending.clone().filter(|_| self.active.remove(id)) {
                job.wind_up(now);
                self.workers.values_mut().for_each(|member| member.forget(id));
                effects.woken.extend(self.workers.keys());
                effects.ended.push((id.clone(), ending));
            }
        }
    }

    /// Deals out one task to each worker in turn, least busy first, so that even a few tasks spread out.
    fn fill_slots(&mut self, now: Millis, effects: &mut Effects) {
        let mut claimants = Claimants::new(self.jobs.values_mut(), now, self.timing);
        if claimants.is_empty() {
            return;
        }
        let mut takers = willing(&mut self.workers, now);
        let workers = takers.len();
        takers.retain(|(_, member)| member.has_room());
        takers.sort_by_key(|(_, member)| (member.running.len(), member.last_turn));
        // Every slot is offered to the tasks that lie beside it before any is offered to the rest.
        for claim in [Claimants::claim_contested, Claimants::claim_spare] {
            let mut round: Vec<_> = takers.iter_mut().filter(|(_, member)| member.has_room()).collect();
            while !round.is_empty() {
                round.retain_mut(|(id, member)| {
                    let offer = Offer { worker: *id, info: &member.info, workers, now, timing: self.timing };
                    let Some(assignment) = claim(&mut claimants, &offer) else { return false };
                    self.turn += 1;
                    member.last_turn = self.turn;
                    member.assign(assignment);
                    effects.woken.insert(*id);
                    member.has_room()
                });
            }
        }
    }
}

/// The workers that take tasks. Those that keep failing are left out, unless they are most of the cluster.
fn willing(workers: &mut BTreeMap<WorkerId, Member>, now: Millis) -> Vec<(WorkerId, &mut Member)> {
    let responsive = workers.iter_mut().map(|(id, member)| (*id, member)).filter(|(_, member)| member.takes_tasks(now));
    let (failing, mut sound): (Vec<_>, Vec<_>) = responsive.partition(|(_, member)| member.keeps_failing(now));
    if failing.len() > sound.len() {
        sound.extend(failing);
    }
    sound
}

#[cfg(test)]
mod fixture;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
