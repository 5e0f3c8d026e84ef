//! Exponential backoff with jitter, for every loop that retries.

use std::time::Duration;

/// Delays that double up to a cap. Each is drawn from the upper half of its step, so that peers which failed together
/// do not retry together.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    step: Duration,
    cap: Duration,
}

impl Backoff {
    /// For a peer that is starting or restarting: it is noticed within half a second of its return.
    pub const PEER: Self = Self::new(Duration::from_millis(20), Duration::from_millis(500));

    pub const fn new(first: Duration, cap: Duration) -> Self {
        Self { step: first, cap }
    }

    pub fn next_delay(&mut self) -> Duration {
        let delay = self.step.mul_f64(1.0 - fastrand::f64() / 2.0);
        self.step = self.cap.min(2 * self.step);
        delay
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next_delay()).await;
    }

    /// Whether the delays have stopped growing. By then a failure has lasted long enough to be worth a warning.
    pub fn is_capped(&self) -> bool {
        self.step >= self.cap
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn delays_double_up_to_the_cap() {
        let mut backoff = Backoff::PEER;
        for step in [20, 40, 80, 160, 320, 500, 500].map(Duration::from_millis) {
            assert_eq!(backoff.is_capped(), step.as_millis() == 500);
            let delay = backoff.next_delay();
            assert!((step / 2..=step).contains(&delay), "{delay:?} for a step of {step:?}");
        }
    }

    #[test]
    fn peers_that_fail_together_wait_for_different_times() {
        fastrand::seed(1);
        let delays: BTreeSet<_> = [Backoff::PEER; 10].iter_mut().map(Backoff::next_delay).collect();
        assert_eq!(delays.len(), 10);
    }
}
