//! The edits that the NameNode makes unasked. One that fails is simply found to be due again.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use tokio::time::sleep;

use super::{Service, now_millis};
use crate::namespace::Change;

/// Edits that are proposed together share a sync.
const EDITS_AT_ONCE: usize = 64;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

impl Service {
    /// Frees what large deletes leave behind.
    pub(super) async fn reap(&self) -> Infallible {
        loop {
            if !self.state.read().namespace.needs_reaping() {
                self.journal.until_garbage().await;
            } else if self.act(Change::Reap).await.is_err() {
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }

    pub(super) async fn expire_leases(&self) -> Infallible {
        let interval = self.leases.lock().review_interval();
        loop {
            self.tidy(self.expired_leases()).await;
            sleep(interval).await;
        }
    }

    fn expired_leases(&self) -> Vec<Change> {
        let namespace = &self.state.read().namespace;
        let holders = namespace.held_files().map(|(_, writer)| writer).collect();
        let expired = self.leases.lock().review(holders, Instant::now());
        let files = namespace.held_files().filter(|(_, writer)| expired.contains(writer));
        files.map(|(file, writer)| Change::ExpireLease { file, writer: writer.clone() }).collect()
    }

    pub(super) async fn expire_trash(&self) -> Infallible {
        let Some(keep) = self.config.trash_keep() else { return std::future::pending().await };
        let interval = (self.config.trash_keep / 8).clamp(Duration::from_millis(50), Duration::from_secs(60));
        loop {
            let due = self.state.read().namespace.trashes_to_sweep(keep, now_millis());
            self.tidy(due.into_iter().map(|trash| Change::SweepTrash { trash, keep }).collect()).await;
            sleep(interval).await;
        }
    }

    async fn tidy(&self, changes: Vec<Change>) {
        if changes.is_empty() || self.state.read().safe_mode().is_some() {
            return;
        }
        let make = async |change: Change| {
            tracing::info!(?change, "tidying up");
            if let Err(error) = self.act(change).await {
                tracing::warn!(%error, "cannot tidy up yet");
            }
        };
        stream::iter(changes).for_each_concurrent(EDITS_AT_ONCE, &make).await;
    }
}
