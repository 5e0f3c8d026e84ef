//! The idempotency keys of recent submissions, so that a retried submission returns the first one's job.

use std::collections::VecDeque;
use std::sync::Arc;

use dfs_job_spec::JobId;
use dfs_types::{Error, Result};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::Millis;

/// How far back a starting scheduler reloads keys. Longer than any client retries.
pub(super) const KEY_RETENTION: Millis = 10 * 60 * 1000;
const MAX_KEY_BYTES: usize = 64;
const MAX_KEYS: usize = 10_000;

/// Empty until a submission with its key has succeeded.
type Slot = Arc<OnceCell<JobId>>;

/// `(user, key, job)`, oldest first.
#[derive(Default)]
pub(super) struct IdempotencyKeys(Mutex<VecDeque<(String, String, Slot)>>);

impl IdempotencyKeys {
    /// The job that has this key. If there is none, `accept` makes it, and concurrent repeats wait for that.
    pub(super) async fn submit_once(
        &self,
        user: &str,
        key: &str,
        accept: impl Future<Output = Result<JobId>>,
    ) -> Result<JobId> {
        if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
            return Err(Error::InvalidArgument { reason: format!("`key` has 1 to {MAX_KEY_BYTES} bytes") });
        }
        self.slot(user, key).get_or_try_init(|| accept).await.cloned()
    }

    /// Adds the key of a job that an earlier scheduler accepted.
    pub(super) fn restore(&self, user: &str, key: &str, job: JobId) {
        // A key that was evicted and reused has two jobs. Either will do.
        self.slot(user, key).set(job).ok();
    }

    fn slot(&self, user: &str, key: &str) -> Slot {
        let mut keys = self.0.lock();
        if let Some((.., slot)) = keys.iter().rfind(|known| known.1 == key && known.0 == user) {
            return slot.clone();
        }
        if keys.len() >= MAX_KEYS {
            keys.pop_front();
        }
        let slot = Slot::default();
        keys.push_back((user.to_owned(), key.to_owned(), slot.clone()));
        slot
    }
}
