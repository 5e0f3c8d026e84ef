//! The wall clock.

use std::time::SystemTime;

/// Milliseconds since the epoch.
pub(crate) fn now_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
