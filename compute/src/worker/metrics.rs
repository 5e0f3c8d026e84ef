//! A worker's Prometheus metrics.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use dfs_job_spec as jobs;
use dfs_net::metrics::{self, Counter, Counters, Scrape};

use super::attempt::Executor;

/// Totals of the attempts that have stopped since this process started.
pub(super) struct StoppedAttempts {
    attempts: Counters<1>,
    read_bytes: Counters<1>,
    cache_lookups: Counters<1>,
    shuffle_bytes: Counter,
}

impl Default for StoppedAttempts {
    fn default() -> Self {
        Self {
            attempts: metrics::zeroed("outcome", &["succeeded", "failed", "cancelled"]),
            read_bytes: metrics::zeroed("source", &["local", "remote"]),
            cache_lookups: metrics::zeroed("result", &["hit", "download"]),
            shuffle_bytes: Counter::default(),
        }
    }
}

impl StoppedAttempts {
    pub(super) fn count(&self, outcome: &'static str, counters: &jobs::Counters) {
        self.attempts.get_or_create(&[("outcome", outcome)]).inc();
        self.read_bytes.get_or_create(&[("source", "local")]).inc_by(counters.local_bytes_read);
        self.read_bytes.get_or_create(&[("source", "remote")]).inc_by(counters.remote_bytes_read);
        self.cache_lookups.get_or_create(&[("result", "hit")]).inc_by(counters.cache_hits);
        self.cache_lookups.get_or_create(&[("result", "download")]).inc_by(counters.cache_downloads);
        self.shuffle_bytes.inc_by(counters.shuffle_bytes);
    }
}

pub(super) fn routes(executor: Arc<Executor>) -> Router {
    Router::new().route("/healthz", get("ok\n")).route("/metrics", get(scrape)).with_state(executor)
}

async fn scrape(State(executor): State<Arc<Executor>>, mut scrape: Scrape) -> Scrape {
    let StoppedAttempts { attempts, read_bytes, cache_lookups, shuffle_bytes } = &executor.stopped;
    scrape.add("dfs_worker_attempts", "Attempts that have stopped", attempts.clone());
    scrape.add("dfs_worker_read_bytes", "Block data that they read", read_bytes.clone());
    scrape.add("dfs_worker_cache_lookups", "Files that they took from the distributed cache", cache_lookups.clone());
    scrape.add("dfs_worker_shuffle_bytes", "Shuffle data that they wrote", shuffle_bytes.clone());
    let help = "The part of --memory that sorts, aggregates and joins hold";
    scrape.gauge("dfs_worker_task_memory_bytes", help, executor.memory.reserved_bytes() as u64);
    scrape
}
