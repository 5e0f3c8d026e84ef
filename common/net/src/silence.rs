//! Timeouts that measure a peer's silence, and not a pause of this process.
//!
//! A deadline passes while a process is stopped, or busy elsewhere, and it would then blame a peer whose answer is
//! waiting to be read. So the time is counted in ticks, each of which starts when the last was noticed.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{error, fmt, io};

use tokio::time::{Instant, Sleep, sleep};

/// A pause of any length uses up one of them.
const TICKS: u32 = 8;

/// The peer was silent for this long.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Silent(pub Duration);

impl fmt::Display for Silent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no answer for {:?}", self.0)
    }
}

impl error::Error for Silent {}

impl From<Silent> for io::Error {
    fn from(silent: Silent) -> Self {
        Self::new(io::ErrorKind::TimedOut, silent)
    }
}

/// As [`tokio::time::timeout`], but a pause of this process does not count.
pub async fn timeout<T>(limit: Duration, step: impl Future<Output = T>) -> Result<T, Silent> {
    tokio::select! {
        biased;
        outcome = step => Ok(outcome),
        () = SilenceTimer::new(limit) => Err(Silent(limit)),
    }
}

/// Completes once it has been waited on for its limit. It starts when it is first polled.
#[derive(Debug)]
pub struct SilenceTimer {
    limit: Duration,
    ticks: u32,
    tick: Option<Pin<Box<Sleep>>>,
}

impl SilenceTimer {
    pub fn new(limit: Duration) -> Self {
        Self { limit, ticks: 0, tick: None }
    }

    /// Passes on the result of polling a peer, or fails if that has been pending for the limit.
    pub fn watch<T>(&mut self, context: &mut Context, polled: Poll<T>) -> Poll<Result<T, Silent>> {
        let outcome = match polled {
            Poll::Ready(value) => Ok(value),
            Poll::Pending => {
                ready!(Pin::new(&mut *self).poll(context));
                Err(Silent(self.limit))
            }
        };
        *self = Self::new(self.limit);
        Poll::Ready(outcome)
    }
}

impl Future for SilenceTimer {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        let Self { limit, ticks, tick } = &mut *self;
        let length = *limit / TICKS;
        let tick = tick.get_or_insert_with(|| Box::pin(sleep(length)));
        while *ticks < TICKS {
            ready!(tick.as_mut().poll(context));
            *ticks += 1;
            tick.as_mut().reset(Instant::now() + length);
        }
        Poll::Ready(())
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    const LIMIT: Duration = Duration::from_millis(400);

    #[tokio::test]
    async fn a_silent_peer_is_given_the_whole_limit() {
        let began = Instant::now();
        assert_eq!(timeout(LIMIT, pending::<()>()).await, Err(Silent(LIMIT)));
        assert!(began.elapsed() >= LIMIT);
    }

    #[tokio::test]
    async fn a_pause_of_our_own_is_not_the_peers_silence() {
        let answers_just_after_the_pause = async {
            tokio::task::yield_now().await;
            // The runtime has one thread, so this stops it as SIGSTOP would.
            std::thread::sleep(2 * LIMIT);
            sleep(LIMIT / 20).await;
        };
        assert_eq!(timeout(LIMIT, answers_just_after_the_pause).await, Ok(()));
    }
}
