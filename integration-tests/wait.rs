//! Waiting for a condition, with a deadline.

use std::sync::LazyLock;
use std::thread::sleep;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

/// Far more than anything needs, so that only a hang reaches it, even on a busy machine.
pub(crate) const DEADLINE: Duration = Duration::from_secs(120);
const MAX_BACKOFF: Duration = Duration::from_millis(100);

/// Waits until `condition` holds. `what` finishes the sentence "gave up waiting until".
#[track_caller]
pub(crate) fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Waits until `attempt` gives a value.
#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(began.elapsed() < DEADLINE, "gave up waiting until {what}");
        sleep((began.elapsed() / 8).clamp(Duration::from_millis(1), MAX_BACKOFF));
    }
}

/// Runs a call of the client library. Its background tasks, such as lease renewal, keep running afterwards. The rest of
/// the harness blocks, so never use it inside `work`.
#[track_caller]
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(async { tokio::time::timeout(DEADLINE, work).await }).expect("gave up waiting for the client")
}
