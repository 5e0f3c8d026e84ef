//! A limit on the time that several blocking socket calls take together, which leaves out a pause of this process.

use std::time::{Duration, Instant};

/// Each call must have a socket timeout of at most `limit`.
pub(super) struct Deadline {
    limit: Duration,
    waited: Duration,
    last_checked: Instant,
}

impl Deadline {
    pub(super) fn after(limit: Duration, now: Instant) -> Self {
        Self { limit, waited: Duration::ZERO, last_checked: now }
    }

    /// The time for the next call, or `None` if the peer has used it all.
    pub(super) fn left(&mut self, now: Instant) -> Option<Duration> {
        let last_call = now - std::mem::replace(&mut self.last_checked, now);
        // The kernel ends a call at most an eighth after its timeout, so a longer one was not waiting for the peer.
        if last_call <= self.limit + self.limit / 4 {
            self.waited += last_call;
        }
        self.limit.checked_sub(self.waited).filter(|left| !left.is_zero())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peers_delays_add_up_and_a_pause_does_not_count() {
        let (start, seconds) = (Instant::now(), Duration::from_secs);
        let mut deadline = Deadline::after(seconds(60), start);
        let left = [40, 340, 350, 360].map(|time| deadline.left(start + seconds(time)));
        assert_eq!(left, [Some(seconds(20)), Some(seconds(20)), Some(seconds(10)), None]);
    }
}
