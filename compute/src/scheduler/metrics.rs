//! The scheduler's Prometheus metrics.

use std::sync::Arc;

use axum::extract::State;
use dfs_job_spec::WorkerReport;
use dfs_net::metrics::Scrape;

use super::ended_jobs::EndedJobs;
use super::service::Service;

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
