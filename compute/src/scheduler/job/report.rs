//! Builds a job's report and its list of attempts.

use dfs_job_spec::{AttemptReport, JobReport};

use super::Job;
use crate::messages::BAD_RECORD_SAMPLES;
use crate::scheduler::stage::StageState;
use crate::scheduler::task::{Task, stage_report};

impl Job {
    pub(in crate::scheduler) fn report(&self) -> JobReport {
        let mut report = self.initial_report.clone();
        for task in self.stages.iter().flat_map(|stage| &stage.tasks) {
            task.count_attempts(&mut report.counters);
            let room = BAD_RECORD_SAMPLES - report.bad_record_samples.len();
            let samples = task.winner().into_iter().flat_map(|(_, won)| &won.metrics.bad_records);
            report.bad_record_samples.extend(samples.take(room).cloned());
        }
        for task in self.stages.iter().flat_map(needed_tasks) {
            if task.is_map() {
                report.counters.map_tasks += 1;
            } else {
                report.counters.reduce_tasks += 1;
            }
        }
        report.stages = self.stages.iter().map(|stage| stage_report(needed_tasks(stage))).collect();
        report
    }

    pub(in crate::scheduler) fn attempts(&self) -> Vec<AttemptReport> {
        let mut reports = Vec::new();
        for (stage, run) in self.stages.iter().enumerate() {
            for (task, entry) in run.tasks.iter().enumerate() {
                reports.extend(
                    entry.attempts.iter().enumerate().map(|(number, attempt)| attempt.report(stage, task, number)),
                );
            }
        }
        reports
    }
}

/// A stage's tasks, except those that a LIMIT made unnecessary.
fn needed_tasks(stage: &StageState) -> impl Iterator<Item = &Task> {
    stage.tasks.iter().filter(|task| !stage.is_complete() || task.winner().is_some())
}
