//! Safe mode, in which the namespace does not change and no replica is copied or deleted. A NameNode starts in one
//! that ends by itself. The operator's is part of the namespace.

use std::time::Instant;

use super::BlockManager;
use crate::namespace::{ManualSafeMode, Namespace};

impl BlockManager {
    /// Ends start-up once every committed block has a replica. A lost block must not freeze the rest for ever, so it
    /// also ends when the nodes that are up have reported and the others would count as dead.
    pub(crate) fn check_safe_mode(&mut self, namespace: &Namespace, now: Instant) {
        if !self.starting {
            return;
        }
        let missing = namespace.committed_block_count() - self.holders.blocks();
        let all_reported = || self.nodes.live().next().is_some() && self.nodes.live().all(|(_, n)| n.has_reported());
        if missing == 0 {
            self.starting = false;
        } else if now >= self.started + self.nodes.dead_after && all_reported() {
            tracing::warn!(missing, "no longer waiting for the blocks that no DataNode has reported");
            self.starting = false;
        }
    }

    /// The operator does not want to wait for the blocks that are still missing.
    pub(crate) fn leave_startup_safe_mode(&mut self) {
        self.starting = false;
    }

    pub(super) fn in_safe_mode(&self, namespace: &Namespace) -> bool {
        self.starting || namespace.manual_safe_mode().is_some()
    }

    /// Why changes are refused, if they are.
    pub(crate) fn safe_mode(&self, namespace: &Namespace) -> Option<String> {
        match namespace.manual_safe_mode() {
            None => self.startup_progress(namespace),
            Some(ManualSafeMode::Operator) => {
                Some("an operator turned it on; `dfs admin safemode leave` ends it".to_owned())
            }
            Some(ManualSafeMode::Restored) => Some(format!(
                "it was restored from a backup; `dfs admin safemode leave` ends it, and deletes for good what the \
                 backup does not know ({} replicas so far)",
                self.health().replicas_to_delete
            )),
        }
    }

    /// How far start-up has come, while a block without replicas is more likely unreported than lost.
    pub(crate) fn startup_progress(&self, namespace: &Namespace) -> Option<String> {
        let (reported, all) = (self.holders.blocks(), namespace.committed_block_count());
        self.starting.then(|| format!("it has just started, and DataNodes have reported {reported} of {all} blocks"))
    }
}
