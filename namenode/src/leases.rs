//! When each writer last renewed its lease. Nothing here is stored, so a new leader gives every writer a fresh lease.
//! The namespace records who holds which file.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use dfs_types::ClientName;

#[derive(Debug)]
pub(crate) struct Leases {
    /// After this long without a renewal, another writer may take over a file.
    soft_limit: Duration,
    /// After this long without a renewal, the NameNode closes the file itself.
    hard_limit: Duration,
    renewed_at: BTreeMap<ClientName, Instant>,
    last_check: Instant,
}

impl Leases {
    pub(crate) fn new(soft_limit: Duration, hard_limit: Duration, now: Instant) -> Self {
        Self { soft_limit, hard_limit, renewed_at: BTreeMap::new(), last_check: now }
    }

    pub(crate) fn check_interval(&self) -> Duration {
        (self.soft_limit / 4).clamp(Duration::from_millis(10), Duration::from_secs(2))
    }

    pub(crate) fn renew(&mut self, writer: &ClientName, now: Instant) {
        self.renewed_at.insert(writer.clone(), now);
    }

    pub(crate) fn is_past_soft_limit(&self, writer: &ClientName, now: Instant) -> bool {
        self.renewed_at.get(writer).is_some_and(|&renewed_at| now.duration_since(renewed_at) >= self.soft_limit)
    }

    /// Keeps a lease for exactly the `holders`, and returns those that are past the hard limit.
    pub(crate) fn check(&mut self, holders: BTreeSet<&ClientName>, now: Instant) -> BTreeSet<ClientName> {
        // A late check means that this process was paused and could not receive renewals.
        let paused = now.duration_since(self.last_check).saturating_sub(2 * self.check_interval());
        let renewed_at = |writer| self.renewed_at.get(writer).map_or(now, |&renewed_at| now.min(renewed_at + paused));
        self.renewed_at = holders.into_iter().map(|writer| (writer.clone(), renewed_at(writer))).collect();
        self.last_check = now;
        let expired =
            self.renewed_at.iter().filter(|&(_, &renewed_at)| now.duration_since(renewed_at) >= self.hard_limit);
        expired.map(|(writer, _)| writer.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_silent_writer_passes_the_soft_and_then_the_hard_limit_while_another_renews() {
        let (start, [silent, busy]) = (Instant::now(), ["silent", "busy"].map(|name| ClientName(name.to_owned())));
        let mut leases = Leases::new(10 * SECOND, 30 * SECOND, start);
        for second in 0..40 {
            let now = start + second * SECOND;
            let expired = leases.check([&silent, &busy].into(), now);
            assert_eq!(
                (leases.is_past_soft_limit(&silent, now), expired.contains(&silent)),
                (second >= 10, second >= 30)
            );
            assert!(!leases.is_past_soft_limit(&busy, now) && !expired.contains(&busy));
            leases.renew(&busy, now);
        }
        leases.check(BTreeSet::new(), start + 40 * SECOND);
        assert!(leases.renewed_at.is_empty());
    }

    #[test]
    fn the_namenodes_own_pause_is_not_held_against_a_writer() {
        let (start, writer) = (Instant::now(), ClientName("writer".to_owned()));
        let mut leases = Leases::new(10 * SECOND, 30 * SECOND, start);
        leases.renew(&writer, start);
        assert!(leases.check([&writer].into(), start + 3600 * SECOND).is_empty());
        assert!(!leases.is_past_soft_limit(&writer, start + 3600 * SECOND));
    }
}
