//! Decides how much of the log to drop once a checkpoint covers it.
//!
//! A member that is catching up needs the entries after its own log, or after the checkpoint that it is being sent. If
//! they were dropped meanwhile it would need another checkpoint, and on a slow link it would never catch up.

use std::sync::Arc;
use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use openraft::{Raft, RaftMetrics};
use parking_lot::RwLock;
use tokio::time::sleep;

use super::Types;
use super::network::Network;
use super::state_machine::StateMachine;
use crate::state::State;

const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// A member that has been silent for this long is not waited for.
const MAX_SILENCE: Duration = Duration::from_secs(60);
/// The log is in memory, so it is held up to this many entries, or as many as the namespace has inodes and blocks. A link
/// that can carry the edits at all carries the checkpoint before that many have piled up.
const MIN_HELD_ENTRIES: u64 = 1_000_000;

pub(super) struct LogPurger {
    pub(super) raft: Raft<Types, StateMachine>,
    pub(super) network: Network,
    pub(super) state: Arc<RwLock<State>>,
    /// Entries that stay in any case, so that a member which was away for a moment needs no checkpoint.
    pub(super) keep: u64,
}

impl LogPurger {
    /// Ends when Raft does.
    pub(super) async fn run(self) {
        let mut metrics = self.raft.metrics();
        loop {
            let (last, held) = {
                let metrics = metrics.borrow_watched();
                let purged = metrics.purged.map(|purged| purged.index);
                let covered = metrics.snapshot.and_then(|checkpoint| checkpoint.index.checked_sub(self.keep));
                let last = covered.min(self.needed_by_none(&metrics));
                (last.filter(|_| last > purged), last < covered)
            };
            if let Some(last) = last
                && self.raft.trigger().purge_log(last).await.is_err()
            {
                return;
            }
            // Each purge rewrites the log's file, so do not follow a lagging member entry by entry.
            sleep(if held { 10 * CHECK_INTERVAL } else { CHECK_INTERVAL }).await;
            if metrics.changed().await.is_err() {
                return;
            }
        }
    }

    /// The last entry that every member worth waiting for already has.
    fn needed_by_none(&self, metrics: &RaftMetrics<Types>) -> Option<u64> {
        let oldest_held = metrics.last_log_index.unwrap_or_default().saturating_sub(self.max_held_entries());
        let is_within_limit = metrics.purged.map_or(0, |purged| purged.index) >= oldest_held;
        let members = metrics.replication.iter().flatten();
        let answering = members.filter(|&(&id, _)| is_within_limit && self.network.has_answered(id, MAX_SILENCE));
        answering.map(|(_, matched)| matched.map(|matched| matched.index)).min().unwrap_or(Some(u64::MAX))
    }

    fn max_held_entries(&self) -> u64 {
        let namespace = &self.state.read().namespace;
        let tree = namespace.tree();
        MIN_HELD_ENTRIES.max(tree.file_count() + tree.directory_count() + namespace.blocks().count())
    }
}
