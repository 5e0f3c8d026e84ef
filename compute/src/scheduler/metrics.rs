//! The scheduler's Prometheus metrics.

use std::sync::Arc;

use axum::extract::State;
use dfs_job_spec::{JobReport, JobState, WorkerReport};
use dfs_net::metrics::{self, Counters, Histogram, Scrape};

use super::service::Service;

/// Totals of the jobs that have ended since this process started.
pub(super) struct EndedJobs {
    jobs: Counters<1>,
    map_tasks: Counters<1>,
    seconds: Histogram,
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

pub(super) async fn scrape(State(service): State<Arc<Service>>, mut scrape: Scrape) -> Scrape {
    let running = service.dispatcher().read(|state| state.jobs().len());
    let workers = service.dispatcher().workers();
    let total = |of: fn(&WorkerReport) -> usize| workers.iter().map(of).sum::<usize>() as u64;
    let states = [
        ("live", total(|worker| (worker.live && !worker.avoided).into())),
        ("avoided", total(|worker| (worker.live && worker.avoided).into())),
        ("dead", total(|worker| (!worker.live).into())),
    ];
    scrape.gauges("dfs_scheduler_workers", "Workers that have registered since the start", "state", &states);
    scrape.gauge("dfs_scheduler_slots", "Slots of live workers", total(|it| if it.live { it.slots } else { 0 }));
    scrape.gauge("dfs_scheduler_busy_slots", "Slots that run an attempt", total(|worker| worker.running));
    scrape.gauge("dfs_scheduler_running_jobs", "Jobs that have not ended", running as u64);
    let EndedJobs { jobs, map_tasks, seconds } = service.runner().ended_jobs();
    scrape.add("dfs_scheduler_ended_jobs", "Jobs that have ended", jobs.clone());
    scrape.add("dfs_scheduler_map_tasks", "Their map tasks, by how near to the data they ran", map_tasks.clone());
    scrape.add("dfs_scheduler_job_duration_seconds", "The time from a job's submission to its end", seconds.clone());
    scrape
}
