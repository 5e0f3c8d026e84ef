//! The leader's background tasks. An edit that fails is found to be due again on the next pass.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use tokio::time::sleep;

use super::{Service, now_millis};
use crate::namespace::Change;

/// Edits that are proposed together share a sync.
const MAX_CONCURRENT_EDITS: usize = 64;
const RETRY_DELAY: Duration = Duration::from_secs(1);

impl Service {
    /// Frees what large deletes leave behind.
    pub(super) async fn free_pending_deletes(&self) -> Infallible {
        loop {
            if !self.state.read().namespace.has_pending_deletes() {
                self.journal.until_pending_deletes().await;
            } else if self.propose_as_superuser(Change::FreeDeleted).await.is_err() {
                sleep(RETRY_DELAY).await;
            }
        }
    }

    pub(super) async fn expire_leases(&self) -> Infallible {
        let interval = self.leases.lock().check_interval();
        loop {
            self.propose_all(self.expired_leases()).await;
            sleep(interval).await;
        }
    }

    fn expired_leases(&self) -> Vec<Change> {
        let namespace = &self.state.read().namespace;
        let holders = namespace.leased_files().map(|(_, writer)| writer).collect();
        let expired = self.leases.lock().check(holders, Instant::now());
        let files = namespace.leased_files().filter(|(_, writer)| expired.contains(writer));
        files.map(|(file, writer)| Change::ExpireLease { file, writer: writer.clone() }).collect()
    }

    pub(super) async fn expire_trash(&self) -> Infallible {
        let Some(keep) = self.config.trash_keep() else { return std::future::pending().await };
        let interval = (self.config.trash_keep / 8).clamp(Duration::from_millis(50), Duration::from_secs(60));
        loop {
            let due = self.state.read().namespace.trashes_to_sweep(keep, now_millis());
            self.propose_all(due.into_iter().map(|trash| Change::SweepTrash { trash, keep }).collect()).await;
            sleep(interval).await;
        }
    }

    async fn propose_all(&self, changes: Vec<Change>) {
        if changes.is_empty() || self.state.read().safe_mode().is_some() {
            return;
        }
        let make = async |change: Change| {
            tracing::info!(?change, "proposing a background edit");
            if let Err(error) = self.propose_as_superuser(change).await {
                tracing::warn!(%error, "a background edit failed and will be retried");
            }
        };
        stream::iter(changes).for_each_concurrent(MAX_CONCURRENT_EDITS, &make).await;
    }
}
