//! The counters of the scheduler's ended jobs, which `metrics` serves.

use dfs_job_spec::{JobReport, JobState};
use dfs_net::metrics::{self, Counters, Histogram};

/// Totals of the jobs that have ended since this process started.
pub(super) struct EndedJobs {
    pub(super) jobs: Counters<1>,
    pub(super) map_tasks: Counters<1>,
    pub(super) seconds: Histogram,
}

impl Default for EndedJobs {
    fn default() -> Self {
        let states = [JobState::Succeeded, JobState::Failed, JobState::Killed].map(label);
        Self {
            jobs: metrics::zeroed("state", &states),
            map_tasks: metrics::zeroed("locality", &["node", "rack", "remote"]),
            seconds: Histogram::new([1.0, 10.0, 60.0, 300.0, 1800.0, 7200.0, 43200.0]),
        }
    }
}

impl EndedJobs {
    pub(super) fn count(&self, JobReport { state, submitted, finished, counters, .. }: &JobReport) {
        self.jobs.get_or_create(&[("state", label(*state))]).inc();
        self.seconds.observe(finished.unwrap_or_default().saturating_sub(*submitted) as f64 / 1000.0);
        for (locality, tasks) in [
            ("node", counters.data_local_tasks),
            ("rack", counters.rack_local_tasks),
            ("remote", counters.remote_tasks),
        ] {
            self.map_tasks.get_or_create(&[("locality", locality)]).inc_by(tasks);
        }
    }
}

fn label(state: JobState) -> &'static str {
    match state {
        JobState::Running => "running",
        JobState::Succeeded => "succeeded",
        JobState::Failed => "failed",
        JobState::Killed => "killed",
    }
}
