//! The progress of one job. A task starts only when every stage that it reads is complete.

mod redo;
mod report;
mod row_counts;

use dfs_protocol::jobs::{AttemptState, JobReport};

use super::Millis;
use super::queue::{Offer, Reach};
use super::stage::{StageRun, Try};
use super::task::{Attempt, Setback};
use crate::fault::Fault;
use crate::messages::{Assignment, AttemptId, Fetch, Tally, WorkerId};

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Ending {
    /// The winning attempts of the last stage, in the order of their parts.
    Finished(Vec<AttemptId>),
    Failed(String),
    Killed,
}

/// What a job has learnt about a worker, for the board to act on.
pub(super) enum Notice {
    /// This attempt was set aside while it ran there.
    Cancel(AttemptId),
    /// A peer could not fetch from it.
    Unreachable,
    /// A task failed there and then succeeded elsewhere, so the fault was not the task's.
    AtFault,
}

pub(super) struct Job {
    /// The parts of the report that are known at submission.
    pub(super) heading: JobReport,
    stages: Vec<StageRun>,
    round: usize,
    /// When it last got a slot.
    pub(super) last_served: Option<Millis>,
    pub(super) ending: Option<Ending>,
    pub(super) notices: Vec<(WorkerId, Notice)>,
}

impl Job {
    pub(super) fn new(heading: JobReport, stages: Vec<StageRun>) -> Self {
        Self { heading, stages, round: 0, last_served: None, ending: None, notices: Vec::new() }
    }

    pub(super) fn running(&self) -> usize {
        self.stages.iter().map(|stage| stage.running().len()).sum()
    }

    /// Whether it has any use for a free slot.
    pub(super) fn wants_slots(&self, now: Millis, straggler_after: Millis) -> bool {
        let wants = |run: &StageRun| !run.queue.is_empty() || run.stragglers(now, straggler_after).next().is_some();
        (0..self.stages.len()).any(|stage| self.is_open(stage) && wants(&self.stages[stage]))
    }

    /// Starts a waiting task in the offered slot, if any wants it.
    pub(super) fn start(&mut self, offer: &Offer, reach: Reach) -> Option<Assignment> {
        let (stage, task) = (0..self.stages.len()).find_map(|stage| {
            Some((stage, self.is_open(stage).then(|| self.stages[stage].queue.take(offer, reach))??))
        })?;
        Some(self.assign(stage, task, offer))
    }

    /// Starts a second attempt at a straggling task, on a worker that has not tried it. The first to finish wins.
    pub(super) fn speculate(&mut self, offer: &Offer) -> Option<Assignment> {
        let (stage, task) = (0..self.stages.len()).filter(|&stage| self.is_open(stage)).find_map(|stage| {
            let run = &self.stages[stage];
            let is_new_here = |&task: &usize| run.tasks[task].attempts.iter().all(|past| past.worker != offer.worker);
            Some((stage, run.stragglers(offer.now, offer.timing.straggler_after).find(is_new_here)?))
        })?;
        Some(self.assign(stage, task, offer))
    }

    fn is_open(&self, stage: usize) -> bool {
        let run = &self.stages[stage];
        self.ending.is_none() && !run.is_complete() && run.inputs.iter().all(|&input| self.stages[input].is_complete())
    }

    fn assign(&mut self, stage: usize, task: usize, offer: &Offer) -> Assignment {
        self.last_served = Some(offer.now);
        let begun = self.stages[stage].begin(task, offer);
        let entry = &self.stages[stage].tasks[task];
        let fetch = |input: usize, part| Fetch {
            share: self.stages[input].share(part),
            producers: self.winners(input).map(|(id, won)| (id, won.url.clone())).collect(),
            most_bytes: self.winners(input).map(|(_, won)| won.tally.largest_part).sum(),
        };
        Assignment {
            id: self.id(stage, begun),
            stage: self.stages[stage].spec.clone(),
            round: self.round,
            split: entry.split.as_ref().map(|split| split.ranges.clone()).unwrap_or_default(),
            fetches: entry.parts.iter().map(|&(input, part)| (input, fetch(input, part))).collect(),
        }
    }

    /// Takes an attempt's report.
    pub(super) fn stopped(&mut self, id: &AttemptId, fault: Option<Fault>, tally: Tally, now: Millis) {
        let (stage, which, ended) = (id.stage, (id.task, id.attempt), self.ending.is_some());
        // A winner's tally is already in its stage's totals.
        let Some(attempt) = self.attempt(id).filter(|attempt| attempt.state != AttemptState::Succeeded) else { return };
        let stands = attempt.state == AttemptState::Running && !ended;
        if stands && fault.is_none() {
            return self.succeed(stage, which, tally, now);
        }
        attempt.tally = tally;
        if let Some(fault) = fault.filter(|_| stands) {
            self.fail(stage, which, fault, now);
        }
    }

    fn succeed(&mut self, stage: usize, (task, number): Try, tally: Tally, now: Millis) {
        let run = &mut self.stages[stage];
        run.win((task, number), tally, now);
        let (entry, complete) = (&run.tasks[task], run.is_complete());
        let blamed = entry.failures().filter(|failed| failed.worker != entry.attempts[number].worker);
        self.notices.extend(blamed.map(|failed| (failed.worker, Notice::AtFault)));
        let needless: Vec<Try> = match complete {
            true => run.running().collect(),
            false => entry.standing().map(|(rival, _)| (task, rival)).filter(|(_, rival)| *rival != number).collect(),
        };
        needless.into_iter().for_each(|rival| self.set_aside(stage, rival, Setback::Needless, now));
        if complete && let Some(reason) = self.miscount(stage) {
            self.ending = Some(Ending::Failed(reason));
        } else if complete && stage + 1 == self.stages.len() {
            self.ending = Some(Ending::Finished(self.winners(stage).map(|(id, _)| id).collect()));
        }
    }

    /// Marks what still runs as cancelled, once the job has an ending.
    pub(super) fn wind_up(&mut self, now: Millis) {
        for stage in &mut self.stages {
            let running: Vec<Try> = stage.running().collect();
            running.into_iter().for_each(|attempt| stage.set_aside(attempt, Setback::Needless, now));
        }
    }

    fn winners(&self, stage: usize) -> impl Iterator<Item = (AttemptId, &Attempt)> {
        let tasks = self.stages[stage].tasks.iter().enumerate();
        tasks.filter_map(move |(task, entry)| entry.winner().map(|(number, won)| (self.id(stage, (task, number)), won)))
    }

    fn attempt(&mut self, id: &AttemptId) -> Option<&mut Attempt> {
        self.stages.get_mut(id.stage)?.tasks.get_mut(id.task)?.attempts.get_mut(id.attempt)
    }

    fn id(&self, stage: usize, (task, attempt): Try) -> AttemptId {
        AttemptId { job: self.heading.id.clone(), stage, task, attempt }
    }
}
