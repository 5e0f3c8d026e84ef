//! The scheduler's clock.

use std::time::Instant;

use chrono::Utc;

use super::Millis;

/// The wall clock is read once, so that time stays monotonic if the wall clock is set back.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    started: Instant,
    started_at: Millis,
}

impl Clock {
    pub(super) fn start() -> Self {
        Self { started: Instant::now(), started_at: Utc::now().timestamp_millis().unsigned_abs() }
    }

    pub(super) fn now(self) -> Millis {
        self.started_at + self.started.elapsed().as_millis() as Millis
    }
}
