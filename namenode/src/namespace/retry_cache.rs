//! The replies to recent edits, so that a retried call gets its first reply instead of running twice.
//!
//! Replies are large, and a busy NameNode evicts one within seconds. But each client numbers its calls in rising order,
//! so one number for each client is enough to refuse every call that may have been evicted.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use dfs_types::{Error, RequestId, Result};
use uuid::Uuid;

/// Longer than any client goes on retrying.
const EXPIRY_MILLIS: u64 = 60 * 60 * 1000;
/// About 20 MB with typical paths. Beyond this, the oldest replies are evicted before they expire.
pub(super) const MAX_REPLIES: usize = 65_536;
/// So many clients are remembered even after they expire, for one that was suspended.
const MIN_CLIENTS: usize = 65_536;
/// With so many clients that have not expired, new ones must wait.
const MAX_CLIENTS: usize = 1 << 22;
/// Hadoop's call numbers start again after 2^31, so a number this far below the latest is a new call.
const CALL_WINDOW: u64 = 1 << 30;

#[derive(Debug, Clone)]
pub(crate) struct RetryCache<T> {
    by_request: BTreeMap<RequestId, Arc<T>>,
    oldest_first: VecDeque<(u64, RequestId)>,
    /// For each client, its latest call whose reply was evicted, and the time of the last such reply.
    evicted: BTreeMap<Uuid, (u64, u64)>,
    evicted_by_age: BTreeSet<(u64, Uuid)>,
}

impl<T> Default for RetryCache<T> {
    fn default() -> Self {
        Self {
            by_request: BTreeMap::new(),
            oldest_first: VecDeque::new(),
            evicted: BTreeMap::new(),
            evicted_by_age: BTreeSet::new(),
        }
    }
}

impl<T> RetryCache<T> {
    pub(crate) fn get(&self, request: RequestId) -> Option<&T> {
        self.by_request.get(&request).map(Arc::as_ref)
    }

    /// For a request that has no reply here: fails unless it is certain to be new, and can be remembered.
    pub(crate) fn check_is_new(&self, request: RequestId) -> Result<()> {
        match self.evicted.get(&request.client) {
            Some(&(latest, _)) if is_at_or_before(request.call, latest) => Err(Error::RetryTooOld),
            None if self.evicted.len() >= MAX_CLIENTS && !request.is_single_use() => {
                Err(Error::TryAgain { reason: format!("{MAX_CLIENTS} clients have made changes within an hour") })
            }
            _ => Ok(()),
        }
    }

    /// Oldest first, each with its time.
    pub(super) fn iter(&self) -> impl Iterator<Item = (RequestId, u64, &T)> {
        self.oldest_first.iter().map(|&(at, request)| (request, at, &*self.by_request[&request]))
    }

    pub(super) fn latest_evicted(&self) -> impl Iterator<Item = (RequestId, u64)> {
        self.evicted.iter().map(|(&client, &(call, at))| (RequestId { client, call }, at))
    }

    /// How many replies should be evicted before one more is inserted at `now`.
    pub(crate) fn due_for_eviction(&self, now: u64) -> usize {
        let expired = self.oldest_first.iter().take_while(|(at, _)| has_expired(*at, now)).count();
        expired.max((self.oldest_first.len() + 1).saturating_sub(MAX_REPLIES))
    }

    pub(crate) fn clients_due_to_forget(&self, now: u64) -> usize {
        let excess = self.evicted.len().saturating_sub(MIN_CLIENTS);
        self.evicted_by_age.iter().take(excess).take_while(|(at, _)| has_expired(*at, now)).count()
    }

    pub(crate) fn evict(&mut self, count: usize) {
        for _ in 0..count {
            let (at, request) = self.oldest_first.pop_front().expect("the leader counted these same replies");
            self.by_request.remove(&request);
            self.note_evicted(request, at);
        }
    }

    pub(super) fn note_evicted(&mut self, RequestId { client, mut call }: RequestId, at: u64) {
        if let Some(&(latest, earlier)) = self.evicted.get(&client) {
            self.evicted_by_age.remove(&(earlier, client));
            call = if is_at_or_before(call, latest) { latest } else { call };
        }
        self.evicted.insert(client, (call, at));
        self.evicted_by_age.insert((at, client));
    }

    /// Forgets up to `count` clients, beginning with those that have been quiet for longest.
    pub(crate) fn forget_clients(&mut self, count: usize) {
        for (_, client) in std::iter::from_fn(|| self.evicted_by_age.pop_first()).take(count) {
            self.evicted.remove(&client);
        }
    }

    pub(crate) fn insert(&mut self, request: RequestId, at: u64, reply: T) {
        assert!(self.by_request.insert(request, Arc::new(reply)).is_none(), "a request is answered once");
        self.oldest_first.push_back((at, request));
    }
}

fn has_expired(at: u64, now: u64) -> bool {
    now.saturating_sub(at) > EXPIRY_MILLIS
}

fn is_at_or_before(call: u64, latest: u64) -> bool {
    latest.checked_sub(call).is_some_and(|behind| behind < CALL_WINDOW)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(client: u128, call: u64) -> RequestId {
        RequestId { client: Uuid::from_u128(client), call }
    }

    fn evicting(requests: impl IntoIterator<Item = RequestId>) -> RetryCache<()> {
        let mut cache = RetryCache::default();
        for (at, request) in (0..).zip(requests) {
            cache.insert(request, at, ());
            cache.evict(1);
        }
        cache
    }

    #[test]
    fn only_a_clients_calls_up_to_its_latest_evicted_one_are_too_old() {
        let cache = evicting([request(1, 7), request(1, 5)]);
        let checked = [request(1, 6), request(1, 7), request(1, 8), request(2, 0)].map(|it| cache.check_is_new(it));
        assert_eq!(checked, [Err(Error::RetryTooOld), Err(Error::RetryTooOld), Ok(()), Ok(())]);
    }

    #[test]
    fn hadoops_call_numbers_may_start_again() {
        let last = request(1, i32::MAX as u64);
        assert_eq!(evicting([last]).check_is_new(request(1, 0)), Ok(()));
        assert_eq!(evicting([last, request(1, 0)]).check_is_new(request(1, 0)), Err(Error::RetryTooOld));
    }

    #[test]
    fn a_client_is_forgotten_only_once_it_has_expired_and_many_have_come_after_it() {
        let mut cache = evicting((0..MIN_CLIENTS as u128 + 3).map(|client| request(client, 0)));
        let due = [EXPIRY_MILLIS, EXPIRY_MILLIS + 2, u64::MAX].map(|now| cache.clients_due_to_forget(now));
        assert_eq!(due, [0, 2, 3]);
        cache.forget_clients(2);
        assert_eq!([1, 2].map(|client| cache.check_is_new(request(client, 0)).is_ok()), [true, false]);
    }
}
