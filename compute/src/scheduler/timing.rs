//! How long the scheduler waits for a silent worker, a local slot and a slow attempt.

use super::Millis;

#[derive(Debug, Clone, Copy)]
pub(super) struct Timing {
    pub(super) dead_after: Millis,
    /// `None` assigns tasks in order, wherever their data is.
    pub(super) locality_wait: Option<Millis>,
    pub(super) straggler_after: Millis,
}
