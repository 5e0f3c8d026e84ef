//! The thread that makes the log durable. Whatever queues up during one sync shares the next.
//!
//! A full disk stalls an append until there is space. After any other failure the file's contents are unknown, so every
//! later write gets the same error.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use tokio::sync::watch;

use crate::storage::records::raft::LogRecord;
use crate::storage::{LogFile, frame, is_full};

/// How long the log may be idle before the end offset in its header is synced, and how often a full disk is retried.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub(super) enum Write {
    Append(Vec<u8>),
    Rewrite(Vec<LogRecord>),
}

pub(super) type Done = Box<dyn FnOnce(io::Result<()>) + Send>;

/// The queue is unbounded, since blocking Raft would block reads too. Callers wait for their edits, which keeps it short.
#[derive(Clone)]
pub(super) struct LogWriter {
    queue: mpsc::Sender<(Write, Done)>,
    /// Whether an append is waiting for room.
    pub(super) stalled: watch::Receiver<bool>,
}

impl LogWriter {
    pub(super) fn start(file: LogFile) -> io::Result<Self> {
        let (queue, writes) = mpsc::channel();
        let (stall, stalled) = watch::channel(false);
        thread::Builder::new().name("log".to_owned()).spawn(move || run(file, &writes, &stall))?;
        Ok(Self { queue, stalled })
    }

    pub(super) fn submit(&self, write: Write, done: Done) -> io::Result<()> {
        self.queue.send((write, done)).map_err(|_| stopped())
    }
}

pub(super) fn stopped() -> io::Error {
    io::Error::other("the log can no longer be written")
}

fn run(mut file: LogFile, queue: &mpsc::Receiver<(Write, Done)>, stall: &watch::Sender<bool>) {
    let mut outcome: Result<(), String> = Ok(());
    loop {
        let first = match queue.recv_timeout(POLL_INTERVAL) {
            Ok(first) => first,
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {
                outcome = outcome.and_then(|()| retry_while_disk_full(stall, || file.sync_mark()));
                continue;
            }
        };
        let PendingWrites { rewritten, appended, waiting } =
            PendingWrites::gather([first].into_iter().chain(queue.try_iter()));
        if let Some(records) = rewritten {
            outcome = outcome.and_then(|()| retry_while_disk_full(stall, || file.rewrite(&records)));
        }
        outcome = outcome.and_then(|()| retry_while_disk_full(stall, || file.append_and_sync(&appended)));
        for done in waiting {
            done(outcome.clone().map_err(io::Error::other));
        }
    }
}

#[derive(Default)]
struct PendingWrites {
    rewritten: Option<Vec<LogRecord>>,
    appended: Vec<u8>,
    waiting: Vec<Done>,
}

impl PendingWrites {
    fn gather(mut writes: impl Iterator<Item = (Write, Done)>) -> Self {
        let mut batch = Self::default();
        while batch.appended.len() < frame::TARGET_PAYLOAD_BYTES
            && let Some((write, done)) = writes.next()
        {
            match write {
                Write::Append(records) => batch.appended.extend(records),
                // A rewrite has all that was appended before it.
                Write::Rewrite(records) => {
                    batch.appended = Vec::new();
                    batch.rewritten = Some(records);
                }
            }
            batch.waiting.push(done);
        }
        batch
    }
}

fn retry_while_disk_full(stall: &watch::Sender<bool>, mut write: impl FnMut() -> io::Result<()>) -> Result<(), String> {
    loop {
        match write() {
            Err(error) if is_full(&error) && !stall.is_closed() => {
                if !stall.send_replace(true) {
                    tracing::error!(%error, "changes must wait until there is room");
                }
                thread::sleep(POLL_INTERVAL);
            }
            written => {
                // Clears the flag, and notifies only if it was set.
                stall.send_if_modified(std::mem::take);
                return written.map_err(|error| error.to_string());
            }
        }
    }
}
