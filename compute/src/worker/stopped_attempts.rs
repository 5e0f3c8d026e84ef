//! The counters of a worker's stopped attempts, which `metrics` serves.

use dfs_job_spec as jobs;
use dfs_net::metrics::{self, Counter, Counters};

/// Totals of the attempts that have stopped since this process started.
pub(super) struct StoppedAttempts {
    pub(super) attempts: Counters<1>,
    pub(super) read_bytes: Counters<1>,
    pub(super) cache_lookups: Counters<1>,
    pub(super) shuffle_bytes: Counter,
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
