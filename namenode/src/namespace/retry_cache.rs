//! The results of recent edits, so that a retried call gets its first result instead of running twice.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use dfs_types::RequestId;
use serde::{Deserialize, Serialize};

use super::EditResult;

/// Longer than any client goes on retrying.
const EXPIRY_MILLIS: u64 = 10 * 60 * 1000;
/// About 20 MB with typical paths. Beyond this, the oldest entries are evicted before they expire.
pub(super) const MAX_ENTRIES: usize = 65_536;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct RetryCache {
    by_request: BTreeMap<RequestId, Arc<EditResult>>,
    oldest_first: VecDeque<(u64, RequestId)>,
}

impl RetryCache {
    pub(super) fn get(&self, request: RequestId) -> Option<EditResult> {
        self.by_request.get(&request).map(|result| EditResult::clone(result))
    }

    pub(super) fn insert(&mut self, request: RequestId, now: u64, result: EditResult) {
        while let Some(&(at, oldest)) = self.oldest_first.front()
            && (self.oldest_first.len() >= MAX_ENTRIES || now.saturating_sub(at) > EXPIRY_MILLIS)
        {
            self.oldest_first.pop_front();
            self.by_request.remove(&oldest);
        }
        self.oldest_first.push_back((now, request));
        self.by_request.insert(request, Arc::new(result));
    }
}
