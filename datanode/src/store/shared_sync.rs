//! Group commit for directory syncs: threads that wait to sync the same directory share one sync.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

/// Syncs run one at a time, and are numbered from 1.
#[derive(Debug, Default)]
pub(super) struct SharedSync {
    begun: AtomicU64,
    /// Locked while a sync runs.
    ended: Mutex<Ended>,
}

#[derive(Debug, Default)]
struct Ended {
    last: u64,
    last_failure: Option<(u64, Box<io::Error>)>,
}

impl SharedSync {
    /// Returns once a sync that began after this call has ended: `sync`, or another thread's.
    pub(super) fn run(&self, sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        self.await_sync(self.next(), sync)
    }

    fn next(&self) -> u64 {
        self.begun.load(Ordering::SeqCst) + 1
    }

    fn await_sync(&self, needed: u64, sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let mut ended = self.ended.lock();
        if ended.last < needed {
            ended.last = self.begun.fetch_add(1, Ordering::SeqCst) + 1;
            if let Err(error) = sync() {
                ended.last_failure = Some((ended.last, error.into()));
            }
        }
        // The kernel reports a lost write only once, so a later successful sync does not clear the failure.
        match &ended.last_failure {
            Some((failed, error)) if *failed >= needed => Err(io::Error::new(error.kind(), error.to_string())),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failing() -> io::Result<()> {
        Err(io::ErrorKind::StorageFull.into())
    }

    #[test]
    fn a_sync_serves_those_who_came_before_it_began_and_nobody_else() {
        let shared = SharedSync::default();
        let early = shared.next();
        let mut late = 0;
        let sync_while_another_comes = || {
            late = shared.next();
            Ok(())
        };
        shared.run(sync_while_another_comes).unwrap();
        assert!(shared.await_sync(early, failing).is_ok());
        assert!(shared.await_sync(late, failing).is_err());
    }

    #[test]
    fn a_failure_reaches_all_who_waited_for_it_even_after_a_success() {
        let shared = SharedSync::default();
        let waiting = shared.next();
        assert!(shared.run(failing).is_err() && shared.run(|| Ok(())).is_ok());
        assert_eq!(shared.await_sync(waiting, || Ok(())).unwrap_err().kind(), io::ErrorKind::StorageFull);
    }
}
