//! The audit log: one line of JSON for each attempt to change the namespace, whichever protocol it came by.
//!
//! No caller waits for it. A line that cannot be written is dropped and counted, so that auditing never blocks edits.

mod action;
mod file;

use std::convert::Infallible;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use chrono::{SecondsFormat, Utc};
use dfs_net::metrics::{Counter, Counters, Scrape};
use dfs_net::{Trace, TraceId};
use dfs_types::security::Identity;
use dfs_types::{Error, Result};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::sleep;

pub(crate) use self::action::Action;
use crate::namespace::{EditResult, Outcome};
use crate::raft::blocking;

/// How much may wait for a slow disk: some 40,000 lines.
const MAX_PENDING_BYTES: usize = 8 << 20;
/// The delay after a write, so that under load many lines share the next.
const BATCH_DELAY: Duration = Duration::from_millis(10);
/// Enough for any valid name. A refused one may be far longer.
const MAX_USER_CHARS: usize = 255;

#[derive(Default)]
pub(crate) struct Audit {
    pending: Mutex<String>,
    has_pending: Notify,
    changes: Counters<2>,
    lost: Counter,
}

/// A change that is under way. Its line is written when this is dropped, so a caller cannot avoid the log by
/// disconnecting.
pub(crate) struct Attempt<'a> {
    audit: &'a Audit,
    user: String,
    trace: Option<Trace>,
    action: Action,
    /// Absent until it is known.
    result: Option<Result<()>>,
}

impl Audit {
    pub(crate) fn begin(&self, user: &Identity, action: Action) -> Attempt<'_> {
        let user = user.name.chars().take(MAX_USER_CHARS).collect();
        Attempt { audit: self, user, trace: Trace::current(), action, result: None }
    }

    /// Returns `check` unchanged, and writes a line if it is an error.
    pub(crate) fn record_refusal<T>(
        &self,
        user: &Identity,
        action: impl FnOnce() -> Option<Action>,
        check: Result<T>,
    ) -> Result<T> {
        if let Err(refusal) = &check
            && let Some(action) = action()
        {
            self.begin(user, action).result = Some(Err(refusal.clone()));
        }
        check
    }

    /// Writes pending lines to files in `dir`, of `size` bytes in all. While `has_room` is false, lines are dropped to
    /// leave the space for edits.
    pub(crate) async fn run_writer(&self, dir: &Path, size: u64, has_room: impl Fn() -> bool) -> Infallible {
        let mut failing = false;
        loop {
            self.has_pending.notified().await;
            let lines = std::mem::take(&mut *self.pending.lock());
            let dir = dir.to_owned();
            if size == 0 || lines.is_empty() {
                continue;
            }
            let count = lines.lines().count() as u64;
            let written = match has_room() {
                true => blocking(move || file::append(&dir, size, &lines)).await,
                false => Err(std::io::ErrorKind::StorageFull.into()),
            };
            if let Err(error) = &written {
                self.lost.inc_by(count);
                if !failing {
                    tracing::error!(%error, "cannot write the audit log, and lines are lost until that is fixed");
                }
            }
            failing = written.is_err();
            sleep(BATCH_DELAY).await;
        }
    }

    pub(crate) fn report(&self, scrape: &mut Scrape) {
        scrape.add("dfs_namenode_changes", "Attempts to change the namespace", self.changes.clone());
        scrape.add("dfs_namenode_audit_lines_lost", "Lines that the audit log could not keep", self.lost.clone());
    }

    fn push(&self, line: &str) {
        let mut pending = self.pending.lock();
        if pending.len() < MAX_PENDING_BYTES {
            pending.extend([line, "\n"]);
            self.has_pending.notify_one();
        } else {
            self.lost.inc();
        }
    }
}

impl Attempt<'_> {
    pub(crate) fn end(mut self, answer: &EditResult) {
        match answer {
            Ok(Outcome::File(status) | Outcome::Reopened(status, _)) => {
                // A writer names its file by id, so the path that it gave may be out of date, or false.
                self.action.details["path"] = json!(status.path);
                self.action.details["inode"] = json!(status.id);
            }
            Ok(Outcome::Trashed(Some(path))) => self.action.details["to"] = json!(path),
            _ => {}
        }
        self.result = Some(answer.as_ref().map(drop).map_err(Error::clone));
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        let (outcome, error) = match &self.result {
            Some(Ok(())) => ("done", None),
            Some(Err(error)) => ("refused", Some(kind(error))),
            None => ("unknown", None),
        };
        self.audit.changes.get_or_create(&[("op", self.action.op), ("outcome", outcome)]).inc();
        let line = Line {
            time: Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true),
            user: &self.user,
            from: self.trace.as_ref().and_then(|trace| trace.from),
            request: self.trace.as_ref().map(|trace| &trace.id),
            op: self.action.op,
            details: &self.action.details,
            outcome,
            error,
        };
        match serde_json::to_string(&line) {
            Ok(line) => self.audit.push(&line),
            Err(_) => drop(self.audit.lost.inc()),
        }
    }
}

#[derive(Serialize)]
struct Line<'a> {
    time: String,
    user: &'a str,
    from: Option<IpAddr>,
    request: Option<&'a TraceId>,
    op: &'a str,
    #[serde(flatten)]
    details: &'a Value,
    outcome: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
}

/// The name under which the HTTP API gives this error.
fn kind(error: &Error) -> Value {
    match json!(error) {
        Value::Object(tagged) => tagged.into_iter().next().map(|(tag, _)| tag).into(),
        tag => tag,
    }
}

#[cfg(test)]
mod tests {
    use dfs_types::DfsPath;

    use super::*;

    #[test]
    fn a_change_whose_caller_hangs_up_still_has_its_line() {
        let audit = Audit::default();
        drop(audit.begin(&"ann".into(), Action::on("delete", &DfsPath::root())));
        let line: Value = serde_json::from_str(&audit.pending.lock()).unwrap();
        assert_eq!([&line["user"], &line["op"], &line["outcome"]], ["ann", "delete", "unknown"]);
    }

    #[tokio::test]
    async fn lines_that_cannot_be_kept_are_counted() {
        let (audit, dir) = (Audit::default(), tempfile::tempdir().unwrap());
        let line = "x".repeat(MAX_PENDING_BYTES / 2);
        (0..3).for_each(|_| audit.push(&line));
        assert_eq!(audit.lost.get(), 1);

        assert!(futures::poll!(Box::pin(audit.run_writer(dir.path(), 1 << 30, || false))).is_pending());
        assert_eq!((audit.lost.get(), dir.path().read_dir().unwrap().count()), (3, 0));
    }
}
