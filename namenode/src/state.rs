//! Everything that a NameNode holds in memory. The block manager reads the namespace, never the other way round.

use std::time::{Duration, Instant};

use dfs_types::{Error, Result};

use crate::blocks::BlockManager;
use crate::namespace::{Edit, EditResult, Namespace};

#[derive(Debug)]
pub(crate) struct State {
    pub(crate) namespace: Namespace,
    pub(crate) blocks: BlockManager,
}

impl State {
    pub(crate) fn new(dead_after: Duration, seed: u64, now: Instant) -> Self {
        Self { namespace: Namespace::default(), blocks: BlockManager::new(dead_after, seed, now) }
    }

    pub(crate) fn apply(&mut self, edit: Edit) -> EditResult {
        let (answer, events) = self.namespace.apply(edit);
        for event in events {
            self.blocks.apply_event(event, &self.namespace);
        }
        answer
    }

    pub(crate) fn check_safe_mode(&mut self, now: Instant) {
        self.blocks.check_safe_mode(&self.namespace, now);
    }

    /// Why changes are refused, if they are.
    pub(crate) fn safe_mode(&self) -> Option<String> {
        self.blocks.safe_mode(&self.namespace)
    }

    /// Clients retry on `SafeMode`, which ends by itself. Manual safe mode gives `ReadOnly`, which they do not retry.
    pub(crate) fn refuse_in_safe_mode(&self) -> Result<()> {
        match self.safe_mode() {
            Some(reason) if self.namespace.manual_safe_mode().is_some() => Err(Error::ReadOnly { reason }),
            Some(reason) => Err(Error::SafeMode { reason }),
            None => Ok(()),
        }
    }
}
