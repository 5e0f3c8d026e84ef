//! The retry policy for calls to the NameNode.

use std::time::{Duration, SystemTime};

use dfs_net::Backoff;
use dfs_types::{Error, Result};
use parking_lot::Mutex;
use tokio::time::Instant;

/// How long to keep asking a NameNode that answers, but is not ready.
const NOT_READY_TIMEOUT: Duration = Duration::from_secs(30);
/// Enough to replace a broken connection, yet a cluster that is down is reported within a second.
const MAX_UNREACHABLE_ATTEMPTS: u32 = 6;
const UNREACHABLE_TIMEOUT: Duration = Duration::from_secs(10);
/// A NameNode that has answered before is given this many timeouts to come back, so that work outlives its restart.
const TIMEOUTS_PER_RESTART: u32 = 3;
/// Well within the hour for which the NameNode recognises a retry. It is by the wall clock, which goes on while a laptop
/// sleeps.
const MAX_RETRY_AGE: Duration = Duration::from_mins(45);

/// Tracks, across all of a client's calls, whether the NameNode has been reachable.
#[derive(Debug, Default)]
pub(crate) struct RetryPolicy(Mutex<State>);

#[derive(Debug, Default)]
enum State {
    #[default]
    NeverConnected,
    Connected,
    LostAt(Instant),
}

impl RetryPolicy {
    pub(crate) async fn retry<T, F: Future<Output = Result<T>>>(
        &self,
        timeout: Duration,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let start = Instant::now();
        let deadline = SystemTime::now() + MAX_RETRY_AGE;
        let mut backoff = Backoff::PEER;
        let mut unreachable = 0;
        let mut not_ready_since = None;
        loop {
            let outcome = attempt().await;
            let worth_retrying = if let Err(Error::Unreachable { .. }) = outcome {
                unreachable += 1;
                not_ready_since = None;
                self.may_be_restarting(timeout)
                    || (unreachable < MAX_UNREACHABLE_ATTEMPTS && start.elapsed() < UNREACHABLE_TIMEOUT)
            } else {
                *self.0.lock() = State::Connected;
                matches!(outcome, Err(Error::TryAgain { .. } | Error::NotLeader | Error::SafeMode { .. }))
                    && not_ready_since.get_or_insert_with(Instant::now).elapsed() < NOT_READY_TIMEOUT
            };
            let error = match outcome {
                Err(error) if worth_retrying => error,
                outcome => return outcome,
            };
            backoff.wait().await;
            if SystemTime::now() > deadline {
                return Err(error);
            }
            tracing::debug!(%error, "trying a call again");
        }
    }

    /// All calls share one deadline, so the cleanup after a call that gave up does not wait all over again.
    fn may_be_restarting(&self, timeout: Duration) -> bool {
        let mut state = self.0.lock();
        if let State::Connected = *state {
            *state = State::LostAt(Instant::now());
        }
        matches!(*state, State::LostAt(at) if at.elapsed() < timeout * TIMEOUTS_PER_RESTART)
    }
}
