//! The tasks of one stage. Until the job ends, each is either queued or has a live attempt: one that is running or has
//! won.

use std::collections::BTreeSet;
use std::sync::Arc;

use dfs_job_spec::AttemptState;

use super::Millis;
use super::queue::{Offer, TaskQueue};
use super::task::{Attempt, AttemptEndReason, Task};
use crate::messages::{Sink, StageSpec, TaskMetrics};
use crate::shuffle::{PartitionRange, SortKey, range_bounds};

/// An attempt is a straggler once it has run this many times the mean duration of the stage's winners.
const STRAGGLER_FACTOR: u64 = 2;

/// How the scheduler may retry, speculate on and skip a stage's tasks.
#[derive(Debug, Clone, Copy)]
pub(super) struct StagePolicy {
    /// A re-run task sends the same rows to each partition.
    pub(super) deterministic: bool,
    /// Two attempts at one task may run at once.
    pub(super) speculate: bool,
    /// How many of a task's attempts may fail before the job does.
    pub(super) max_failures: usize,
    /// Set under a LIMIT: once the stage has produced this many rows, its remaining tasks need not run.
    pub(super) row_limit: Option<u64>,
}

/// `(task, attempt)` within a stage.
pub(super) type AttemptIndex = (usize, usize);

pub(super) struct StageState {
    pub(super) spec: Arc<StageSpec>,
    pub(super) policy: StagePolicy,
    pub(super) tasks: Vec<Task>,
    /// The stages that it reads.
    pub(super) inputs: BTreeSet<usize>,
    pub(super) queue: TaskQueue,
    /// The attempts that are running, oldest first.
    running: BTreeSet<(Millis, AttemptIndex)>,
    won: Totals,
    /// The rows that the winners had shuffled when the stage last completed, which is what its consumers were given.
    pub(super) rows_written: u64,
    /// The bounds of range partitions. Fixed when the stage first completes, so that all its consumers agree.
    bounds: Option<Vec<SortKey>>,
}

/// Sums over the winning attempts.
#[derive(Default)]
struct Totals {
    tasks: usize,
    rows: u64,
    time: Millis,
}

impl StageState {
    pub(super) fn new(spec: StageSpec, policy: StagePolicy, tasks: Vec<Task>) -> Self {
        let mut queue = TaskQueue::default();
        for (index, task) in tasks.iter().enumerate() {
            queue.push(index, task.preferred_nodes(), BTreeSet::new());
        }
        let inputs = tasks.iter().flat_map(|task| &task.shuffle_inputs).map(|(stage, _)| *stage).collect();

        Self {
            spec: Arc::new(spec),
            policy,
            tasks,
            inputs,
            queue,
            running: BTreeSet::new(),
            won: Totals::default(),
            rows_written: 0,
            bounds: None,
        }
    }

    pub(super) fn is_complete(&self) -> bool {
        let has_enough = self.won.tasks > 0 && self.policy.row_limit.is_some_and(|enough| self.won.rows >= enough);
        self.won.tasks == self.tasks.len() || has_enough
    }

    pub(super) fn running(&self) -> impl ExactSizeIterator<Item = AttemptIndex> {
        self.running.iter().map(|(_, running)| *running)
    }

    /// The tasks that should get a speculative attempt, slowest first.
    pub(super) fn stragglers(&self, now: Millis, min_runtime: Millis) -> impl Iterator<Item = usize> {
        // The mean duration means little until half the tasks are done.
        let can_judge = self.policy.speculate && self.queue.is_empty() && 2 * self.won.tasks >= self.tasks.len();
        let threshold = min_runtime.max(STRAGGLER_FACTOR * self.won.time / self.won.tasks.max(1) as u64);
        let overdue = self.running.iter().take_while(move |(started, _)| can_judge && now - started > threshold);
        overdue.map(|(_, (task, _))| *task).filter(|&task| self.tasks[task].can_speculate())
    }

    pub(super) fn begin(&mut self, task: usize, offer: &Offer) -> AttemptIndex {
        debug_assert!(self.tasks[task].winner().is_none(), "a task with a winner needs no attempt");
        let number = self.tasks[task].begin(offer);
        debug_assert!(self.tasks[task].live_attempts().count() <= 2, "a task runs at most two attempts at once");
        self.running.insert((offer.now, (task, number)));
        (task, number)
    }

    pub(super) fn win(&mut self, (task, number): AttemptIndex, metrics: TaskMetrics, now: Millis) {
        debug_assert!(self.tasks[task].winner().is_none(), "at most one attempt of a task wins");
        let attempt = &mut self.tasks[task].attempts[number];
        debug_assert_eq!(attempt.state, AttemptState::Running, "only a running attempt can win");
        attempt.state = AttemptState::Succeeded;
        attempt.finished.get_or_insert(now);
        attempt.metrics = metrics;
        self.running.remove(&(attempt.started, (task, number)));
        self.won.tasks += 1;
        self.won.rows += attempt.metrics.counters.shuffle_records;
        self.won.time += attempt.duration();
        if self.is_complete() {
            self.rows_written = self.won.rows;
            self.fix_bounds();
        }
    }

    /// Invalidates a live attempt, and requeues its task if it has no other.
    pub(super) fn invalidate(&mut self, (task, number): AttemptIndex, end_reason: AttemptEndReason, now: Millis) {
        let task_state = &mut self.tasks[task];
        let attempt = &mut task_state.attempts[number];
        let was_running = self.running.remove(&(attempt.started, (task, number)));
        if !was_running {
            debug_assert_eq!(attempt.state, AttemptState::Succeeded, "only a live attempt can be invalidated");
            self.won.tasks -= 1;
            self.won.rows -= attempt.metrics.counters.shuffle_records;
            self.won.time -= attempt.duration();
        }
        attempt.invalidate(end_reason, now);
        if task_state.live_attempts().next().is_none() {
            self.queue.push(
                task,
                task_state.preferred_nodes(),
                task_state.failures().map(|attempt| attempt.worker).collect(),
            );
        }
    }

    /// The attempts that are running or have won, and that pass `test`.
    pub(super) fn live_attempts(&self, test: impl Fn(&Attempt) -> bool) -> Vec<AttemptIndex> {
        let all = self
            .tasks
            .iter()
            .enumerate()
            .flat_map(|(task, task_state)| task_state.live_attempts().map(move |at| (task, at)));
        all.filter(|(_, (_, attempt))| test(attempt)).map(|(task, (number, _))| (task, number)).collect()
    }

    pub(super) fn partition_range(&self, partition: usize) -> PartitionRange {
        match &self.spec.sink {
            Sink::Shuffle(partitioner) => {
                partitioner.partition_range(partition, self.bounds.as_deref().unwrap_or_default())
            }
            _ => unreachable!("no stage reads the last one"),
        }
    }

    fn fix_bounds(&mut self) {
        if let Sink::Shuffle(partitioner) = &self.spec.sink {
            let attempts = self.tasks.iter_mut().flat_map(|task| &mut task.attempts);
            let winners = attempts.filter(|attempt| attempt.state == AttemptState::Succeeded);
            let samples = winners.flat_map(|winner| std::mem::take(&mut winner.metrics.samples)).collect();
            self.bounds.get_or_insert_with(|| range_bounds(samples, partitioner.partitions));
        }
    }
}
