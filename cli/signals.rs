//! Catches SIGINT and SIGTERM, for commands that must clean up before they exit.

use std::process::ExitCode;

use anyhow::Context;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// While one of these exists, the two signals are delivered to it instead of ending the process.
pub(crate) struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
}

impl StopSignals {
    pub(crate) fn catch() -> anyhow::Result<Self> {
        let catch = |kind| signal(kind).context("cannot catch signals");
        Ok(Self { interrupt: catch(SignalKind::interrupt())?, terminate: catch(SignalKind::terminate())? })
    }

    pub(crate) async fn next(&mut self) -> Interrupted {
        tokio::select! {
            _ = self.interrupt.recv() => Interrupted(SignalKind::interrupt()),
            _ = self.terminate.recv() => Interrupted(SignalKind::terminate()),
        }
    }

    /// Runs `work`, or drops it and fails with [`Interrupted`] if a signal comes first.
    pub(crate) async fn interrupt<T>(&mut self, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        tokio::select! {
            biased;
            interrupted = self.next() => Err(interrupted.into()),
            outcome = work => outcome,
        }
    }
}

#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("interrupted")]
pub(crate) struct Interrupted(SignalKind);

impl Interrupted {
    /// The exit code that a shell reports for a process killed by this signal.
    pub(crate) fn exit_code(self) -> ExitCode {
        ExitCode::from(128 + self.0.as_raw_value() as u8)
    }
}
