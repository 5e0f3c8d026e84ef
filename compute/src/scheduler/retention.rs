//! Deletes old jobs' reports, and the cache copies that no job needs.

use std::time::Duration;

use dfs_client::Client;
use dfs_types::Result;
use futures::TryStreamExt;

use super::Millis;
use super::clock::Clock;
use super::copies_in_use::CopiesInUse;
use super::history::History;
use super::job_store::JobStore;
use super::namenode_calls::if_present;
use super::system_dirs::SystemDir;

/// The whole history is read at each start, so its length is bounded as well as its age.
const MAX_JOBS_KEPT: usize = 10_000;
/// Deleting is safe: a copy that is needed again is recreated, and workers keep their own.
const KEEP_COPIES: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_CLEANUP_INTERVAL: Duration = Duration::from_secs(10 * 60);

/// The parts of the scheduler that cleanup uses.
pub(super) struct Cleanup<'a> {
    pub(super) client: &'a Client,
    pub(super) clock: Clock,
    pub(super) store: &'a JobStore,
    pub(super) history: &'a History,
    pub(super) copies: &'a CopiesInUse,
}

impl Cleanup<'_> {
    pub(super) async fn run(&self, keep_history: Duration) {
        loop {
            tokio::time::sleep(MAX_CLEANUP_INTERVAL.min(keep_history / 2)).await;
            let cleaned = tokio::try_join!(
                self.delete_old_jobs(self.ago(keep_history)),
                self.delete_unused_copies(self.ago(KEEP_COPIES.min(keep_history)))
            );
            if let Err(error) = cleaned {
                tracing::warn!(%error, "cannot clear away old jobs' files, and will try again");
            }
        }
    }

    fn ago(&self, span: Duration) -> Millis {
        self.clock.now().saturating_sub(span.as_millis().try_into().unwrap_or(Millis::MAX))
    }

    async fn delete_old_jobs(&self, cutoff: Millis) -> Result<()> {
        for id in self.history.expired(cutoff, MAX_JOBS_KEPT)? {
            self.store.files(&id)?.discard().await?;
            self.history.remove(&id)?;
        }
        Ok(())
    }

    async fn delete_unused_copies(&self, cutoff: Millis) -> Result<()> {
        let dir = SystemDir::Cache.path()?;
        let copies: Vec<_> = if_present(self.client.list(&dir).try_collect().await)?.unwrap_or_default();
        for old in copies.iter().filter(|copy| copy.modified < cutoff) {
            if let Some(_guard) = self.copies.try_lock_unused(&old.path) {
                if_present(self.client.delete(&old.path, false).await)?;
            }
        }
        Ok(())
    }
}
