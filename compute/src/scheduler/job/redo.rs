//! What must run again after a failure, and when a job gives up.

use std::collections::BTreeSet;

use dfs_protocol::jobs::AttemptState;

use super::{Ending, Job, Notice};
use crate::fault::Fault;
use crate::messages::{AttemptId, WorkerId};
use crate::scheduler::Millis;
use crate::scheduler::stage::Try;
use crate::scheduler::task::{Attempt, Setback};

/// A lost worker is seldom the task's doing. But a task that brings down each worker in turn must stop somewhere.
const MAX_LOSSES: usize = 10;

impl Job {
    pub(super) fn fail(&mut self, stage: usize, which: Try, fault: Fault, now: Millis) {
        match fault {
            Fault::Transient(reason) => self.set_aside(stage, which, Setback::Failed(reason), now),
            Fault::Fatal(reason) => {
                self.set_aside(stage, which, Setback::Failed(reason.clone()), now);
                self.ending = Some(Ending::Failed(reason));
            }
            Fault::OutputLost { producer, reason } => {
                self.set_aside(stage, which, Setback::Needless, now);
                self.lose_output(&producer, &reason, now);
            }
        }
    }

    /// Runs again what a dead worker was running, and the shuffle output on it that is still needed.
    pub(in crate::scheduler) fn lose_worker(&mut self, worker: WorkerId, now: Millis) {
        for stage in 0..self.stages.len() {
            for which in self.stages[stage].standing(is_on(worker, AttemptState::Running)) {
                self.set_aside(stage, which, Setback::Lost("its worker was lost".to_owned()), now);
            }
        }
        self.lose_outputs_on(worker, now);
    }

    fn lose_output(&mut self, producer: &AttemptId, reason: &str, now: Millis) {
        // If it is no longer the winner, the loss is already being made good.
        let lost = self.attempt(producer).filter(|attempt| attempt.state == AttemptState::Succeeded);
        let Some(worker) = lost.map(|lost| lost.worker) else { return };
        let setback = Setback::Lost(format!("its output cannot be fetched: {reason}"));
        self.set_aside(producer.stage, (producer.task, producer.attempt), setback, now);
        self.lose_outputs_on(worker, now);
        self.notices.push((worker, Notice::Unreachable));
    }

    fn lose_outputs_on(&mut self, worker: WorkerId, now: Millis) {
        // Later stages go first, since one that must run again needs its own inputs again.
        for stage in (0..self.stages.len()).rev() {
            if self.readers(stage).any(|reader| !self.stages[reader].is_complete()) {
                for which in self.stages[stage].standing(is_on(worker, AttemptState::Succeeded)) {
                    self.set_aside(stage, which, Setback::Needless, now);
                }
            }
        }
    }

    pub(super) fn set_aside(&mut self, stage: usize, which: Try, setback: Setback, now: Millis) {
        let had_won = self.stages[stage].tasks[which.0].attempts[which.1].state == AttemptState::Succeeded;
        self.withdraw(stage, which, setback, now);
        if had_won && self.ending.is_none() && !self.stages[stage].nature.repeatable {
            self.redo_readers(stage, now);
        }
    }

    /// Sets one attempt aside, and none that has read its output.
    fn withdraw(&mut self, stage: usize, (task, number): Try, setback: Setback, now: Millis) {
        let Attempt { state, worker, .. } = self.stages[stage].tasks[task].attempts[number];
        match state {
            _ if self.ending.is_some() => return,
            AttemptState::Running => self.notices.push((worker, Notice::Cancel(self.id(stage, (task, number))))),
            AttemptState::Succeeded => {}
            AttemptState::Failed | AttemptState::Cancelled => return,
        }
        self.stages[stage].set_aside((task, number), setback, now);
        self.ending = self.reason_to_give_up(stage, (task, number)).map(Ending::Failed);
    }

    fn reason_to_give_up(&self, stage: usize, (task, number): Try) -> Option<String> {
        let (entry, most_failures) = (&self.stages[stage].tasks[task], self.stages[stage].nature.most_failures);
        let (error, failures, losses) =
            (entry.attempts[number].error.as_ref()?, entry.failures().count(), entry.losses());
        let hopeless = entry.standing().next().is_none() && (failures >= most_failures || losses >= MAX_LOSSES);
        let how_often = if failures + losses == 1 { "once".to_owned() } else { format!("{} times", failures + losses) };
        hopeless.then(|| format!("task {task} of stage {stage} failed {how_often}: {error}"))
    }

    /// The rows of `stage` may now fall differently, so nothing that was made from the old ones can stand.
    fn redo_readers(&mut self, stage: usize, now: Millis) {
        self.round += 1;
        // In one pass, since readers come after what they read, and many paths may lead to one.
        let mut stale = BTreeSet::from([stage]);
        for later in stage + 1..self.stages.len() {
            if !self.stages[later].inputs.is_disjoint(&stale) {
                stale.insert(later);
                for which in self.stages[later].standing(|_| true) {
                    self.withdraw(later, which, Setback::Needless, now);
                }
            }
        }
    }

    fn readers(&self, stage: usize) -> impl Iterator<Item = usize> {
        (stage + 1..self.stages.len()).filter(move |&later| self.stages[later].inputs.contains(&stage))
    }
}

fn is_on(worker: WorkerId, state: AttemptState) -> impl Fn(&Attempt) -> bool {
    move |attempt| attempt.worker == worker && attempt.state == state
}
