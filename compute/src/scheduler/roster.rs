//! The workers that the scheduler knows, and the orders that each has yet to confirm.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use dfs_protocol::jobs::{JobId, WorkerReport};

use super::Millis;
use crate::messages::{Assignment, AttemptId, Order, RegisterWorker};

/// A worker polls at least once a second. After this much silence it gets no new tasks, long before it counts as dead.
const QUIET_AFTER: Millis = 3000;
/// A worker is avoided while it has been at fault this many times within `FAULTS_COUNT_FOR`.
const MAX_FAULTS: usize = 3;
const FAULTS_COUNT_FOR: Millis = 10 * 60 * 1000;

pub(super) struct Member {
    pub(super) info: RegisterWorker,
    pub(super) running: BTreeSet<AttemptId>,
    pub(super) last_seen: Millis,
    /// The number of the last task that it was given, among all workers' tasks.
    pub(super) last_turn: u64,
    /// A peer could not reach it, and it has not polled since.
    pub(super) suspect: bool,
    pub(super) dead: bool,
    /// The last few times that a task failed here and then succeeded elsewhere.
    faults: VecDeque<Millis>,
    /// The stages of each job that it has been sent.
    known_stages: BTreeMap<JobId, BTreeSet<usize>>,
    outbox: VecDeque<Order>,
    confirmed: u64,
}

impl Member {
    pub(super) fn new(info: RegisterWorker, now: Millis) -> Self {
        let (running, faults, known_stages, outbox) = Default::default();
        Self {
            info,
            running,
            last_seen: now,
            last_turn: 0,
            suspect: false,
            dead: false,
            faults,
            known_stages,
            outbox,
            confirmed: 0,
        }
    }

    pub(super) fn name(&self) -> &str {
        self.info.url.authority()
    }

    pub(super) fn takes_tasks(&self, now: Millis) -> bool {
        !self.dead && !self.suspect && now - self.last_seen < QUIET_AFTER
    }

    pub(super) fn has_room(&self) -> bool {
        self.running.len() < self.info.slots
    }

    pub(super) fn blame(&mut self, now: Millis) {
        let was_failing = self.keeps_failing(now);
        self.faults.push_front(now);
        self.faults.truncate(MAX_FAULTS);
        if !was_failing && self.keeps_failing(now) {
            tracing::warn!(worker = self.name(), "avoiding a worker that fails tasks which succeed elsewhere");
        }
    }

    pub(super) fn keeps_failing(&self, now: Millis) -> bool {
        self.faults.get(MAX_FAULTS - 1).is_some_and(|oldest| now - oldest < FAULTS_COUNT_FOR)
    }

    pub(super) fn assign(&mut self, assignment: Assignment) {
        let is_new = self.known_stages.entry(assignment.id.job.clone()).or_default().insert(assignment.id.stage);
        let stage = is_new.then(|| assignment.stage.clone());
        self.running.insert(assignment.id.clone());
        self.send(Order::Run(assignment.with_stage(stage)));
    }

    pub(super) fn forget(&mut self, job: &JobId) {
        self.known_stages.remove(job);
        self.send(Order::Forget(job.clone()));
    }

    pub(super) fn send(&mut self, order: Order) {
        if !self.dead {
            self.outbox.push_back(order);
        }
    }

    /// An order is kept until a poll shows that it arrived, so that a lost answer loses nothing.
    pub(super) fn confirm(&mut self, seen: u64, now: Millis) {
        while self.confirmed < seen && self.outbox.pop_front().is_some() {
            self.confirmed += 1;
        }
        (self.last_seen, self.suspect) = (now, false);
    }

    pub(super) fn orders_after(&self, seen: u64) -> Vec<Order> {
        self.outbox.iter().skip(seen.saturating_sub(self.confirmed) as usize).cloned().collect()
    }

    pub(super) fn bury(&mut self) {
        self.dead = true;
        self.outbox.clear();
        self.running.clear();
    }

    pub(super) fn report(&self, now: Millis) -> WorkerReport {
        let RegisterWorker { url, datanode, rack, slots, .. } = self.info.clone();
        WorkerReport {
            name: self.name().to_owned(),
            url,
            datanode,
            rack,
            slots,
            running: self.running.len(),
            live: !self.dead,
            avoided: self.keeps_failing(now),
        }
    }
}
