//! The replies to recent edits, so that a retried call gets its first reply instead of running twice.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use dfs_types::RequestId;

/// Longer than any client goes on retrying.
const EXPIRY_MILLIS: u64 = 10 * 60 * 1000;
/// About 20 MB with typical paths. Beyond this, the oldest entries are evicted before they expire.
pub(super) const MAX_ENTRIES: usize = 65_536;

#[derive(Debug, Clone)]
pub(crate) struct RetryCache<T> {
    by_request: BTreeMap<RequestId, Arc<T>>,
    oldest_first: VecDeque<(u64, RequestId)>,
}

impl<T> Default for RetryCache<T> {
    fn default() -> Self {
        Self { by_request: BTreeMap::new(), oldest_first: VecDeque::new() }
    }
}

impl<T> RetryCache<T> {
    pub(crate) fn get(&self, request: RequestId) -> Option<&T> {
        self.by_request.get(&request).map(Arc::as_ref)
    }

    /// Oldest first, each with its time.
    pub(super) fn iter(&self) -> impl Iterator<Item = (RequestId, u64, &T)> {
        self.oldest_first.iter().map(|&(at, request)| (request, at, &*self.by_request[&request]))
    }

    /// How many entries should be evicted before one more is inserted at `now`.
    pub(crate) fn due_for_eviction(&self, now: u64) -> usize {
        let expired = self.oldest_first.iter().take_while(|(at, _)| now.saturating_sub(*at) > EXPIRY_MILLIS).count();
        expired.max((self.oldest_first.len() + 1).saturating_sub(MAX_ENTRIES))
    }

    pub(crate) fn evict(&mut self, count: usize) {
        for (_, request) in self.oldest_first.drain(..count) {
            self.by_request.remove(&request);
        }
    }

    pub(crate) fn insert(&mut self, request: RequestId, at: u64, reply: T) {
        assert!(self.by_request.insert(request, Arc::new(reply)).is_none(), "a request is answered once");
        self.oldest_first.push_back((at, request));
    }
}
