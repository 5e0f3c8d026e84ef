//! Deletes old jobs' reports, and the cache copies that no job needs.

use std::collections::HashSet;
use std::time::Duration;

use dfs_types::{DfsPath, Result};
use futures::TryStreamExt;

use super::Millis;
use super::job_files::if_present;
use super::service::Service;
use super::system_dirs::SystemDir;

/// The whole history is read at each start, so its length is bounded as well as its age.
const MAX_JOBS_KEPT: usize = 10_000;
/// Deleting is safe: a copy that is needed again is recreated, and workers keep their own.
const KEEP_COPIES: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_CLEANUP_INTERVAL: Duration = Duration::from_secs(10 * 60);

pub(super) async fn run_cleanup(service: &Service, keep_history: Duration) {
    loop {
        tokio::time::sleep(MAX_CLEANUP_INTERVAL.min(keep_history / 2)).await;
        let ago = |span: Duration| service.now().saturating_sub(span.as_millis().try_into().unwrap_or(Millis::MAX));
        let cleaned = tokio::try_join!(
            delete_old_jobs(service, ago(keep_history)),
            delete_unused_copies(service, ago(KEEP_COPIES.min(keep_history)))
        );
        if let Err(error) = cleaned {
            tracing::warn!(%error, "cannot clear away old jobs' files, and will try again");
        }
    }
}

async fn delete_old_jobs(service: &Service, cutoff: Millis) -> Result<()> {
    for id in service.history.expired(cutoff, MAX_JOBS_KEPT)? {
        service.files(&id)?.discard().await?;
        service.history.remove(&id)?;
    }
    Ok(())
}

async fn delete_unused_copies(service: &Service, cutoff: Millis) -> Result<()> {
    let dir = SystemDir::Cache.path()?;
    let copies: Vec<_> = if_present(service.client.list(&dir).try_collect().await)?.unwrap_or_default();
    for old in copies.iter().filter(|copy| copy.modified < cutoff) {
        // Do not wait for the lock: that would block every later submission behind a slow one.
        let Ok(_guard) = service.copies_lock.try_write() else { continue };
        let in_use: HashSet<DfsPath> = service.copies_in_use.lock().values().flatten().cloned().collect();
        if !in_use.contains(&old.path) {
            if_present(service.client.delete(&old.path, false).await)?;
        }
    }
    Ok(())
}
