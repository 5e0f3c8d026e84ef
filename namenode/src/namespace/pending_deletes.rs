//! The roots of deleted subtrees that are waiting to be freed.

use std::sync::Arc;

use dfs_types::InodeId;

/// A stack, so that it grows with the depth of a deleted tree and not with its size.
#[derive(Debug, Clone, Default)]
pub(crate) struct PendingDeletes(Arc<Vec<InodeId>>);

impl PendingDeletes {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The next to be freed.
    pub(crate) fn last(&self) -> Option<InodeId> {
        self.0.last().copied()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = InodeId> {
        self.0.iter().copied()
    }

    pub(super) fn extend(&mut self, ids: impl IntoIterator<Item = InodeId>) {
        Arc::make_mut(&mut self.0).extend(ids);
    }

    pub(super) fn pop(&mut self, expected: InodeId) {
        assert_eq!(Arc::make_mut(&mut self.0).pop(), Some(expected), "the last to be queued is freed first");
    }
}
