//! Everything that a NameNode holds in memory. The block manager reads the namespace, never the other way round.

use std::time::{Duration, Instant};

use dfs_types::version::FeatureLevel;
use dfs_types::{Error, Result};

use crate::blocks::BlockManager;
use crate::namespace::{Namespace, Transaction};
use crate::storage::records::raft::LogId;

#[derive(Debug)]
pub(crate) struct State {
    pub(crate) namespace: Namespace,
    pub(crate) blocks: BlockManager,
    /// The last log entry that the namespace includes.
    pub(crate) applied: Option<LogId>,
}

impl State {
    pub(crate) fn new(dead_after: Duration, seed: u64, now: Instant) -> Self {
        Self { namespace: Namespace::default(), blocks: BlockManager::new(dead_after, seed, now), applied: None }
    }

    pub(crate) fn apply(&mut self, transaction: Transaction) {
        for event in self.namespace.apply(transaction) {
            self.blocks.apply_event(event, &self.namespace);
        }
    }

    pub(crate) fn feature_level(&self) -> FeatureLevel {
        self.namespace.settings().feature_level().unwrap_or(FeatureLevel::MIGRATED)
    }

    pub(crate) fn check_safe_mode(&mut self, now: Instant) {
        self.blocks.check_safe_mode(&self.namespace, now);
    }

    /// Why changes are refused, if they are.
    pub(crate) fn safe_mode(&self) -> Option<String> {
        self.blocks.safe_mode(&self.namespace)
    }

    /// Whether it is in a safe mode that does not end by itself.
    pub(crate) fn waits_for_operator(&self) -> bool {
        self.namespace.settings().manual_safe_mode().is_some() || self.blocks.has_found_unknown_replicas()
    }

    /// Clients retry on `SafeMode`, which ends by itself. Any other safe mode gives `ReadOnly`, which they do not retry.
    pub(crate) fn refuse_in_safe_mode(&self) -> Result<()> {
        match self.safe_mode() {
            Some(reason) if self.waits_for_operator() => Err(Error::ReadOnly { reason }),
            Some(reason) => Err(Error::SafeMode { reason }),
            None => Ok(()),
        }
    }
}
