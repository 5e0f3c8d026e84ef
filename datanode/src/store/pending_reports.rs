//! The blocks that are due for an incremental block report. Disk threads add to the set, and can wait for the async
//! task that sends the reports.

use std::collections::BTreeSet;
use std::time::Duration;

use dfs_types::BlockId;
use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

/// A position in the sequence of replica changes. It covers every change up to that point.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ReportSeq(u64);

#[derive(Debug, Default)]
pub(crate) struct PendingReports {
    state: Mutex<State>,
    added: Notify,
    /// Signalled together after each report: one wakes threads, the other tasks.
    reported_blocking: Condvar,
    reported_async: Notify,
}

#[derive(Debug, Default)]
struct State {
    /// Only ids: a report reads each replica's state when it is sent, so old state never overtakes new.
    blocks: BTreeSet<BlockId>,
    issued: ReportSeq,
    reported: ReportSeq,
}

impl PendingReports {
    pub(crate) fn add(&self, block: BlockId) -> ReportSeq {
        let mut state = self.state.lock();
        state.blocks.insert(block);
        state.issued.0 += 1;
        self.added.notify_one();
        state.issued
    }

    /// Waits until a block may have been added.
    pub(crate) async fn wait_for_change(&self) {
        self.added.notified().await;
    }

    /// Takes the changed blocks. Pass the sequence number to [`mark_reported`](Self::mark_reported) once the NameNode
    /// has accepted them.
    pub(crate) fn take(&self) -> (Vec<BlockId>, ReportSeq) {
        let mut state = self.state.lock();
        (std::mem::take(&mut state.blocks).into_iter().collect(), state.issued)
    }

    pub(crate) fn mark_reported(&self, seq: ReportSeq) {
        let mut state = self.state.lock();
        assert!((state.reported..=state.issued).contains(&seq), "reports must complete in order");
        state.reported = seq;
        drop(state);
        self.reported_blocking.notify_all();
        self.reported_async.notify_waiters();
    }

    /// Waits until the NameNode knows of every change so far.
    pub(crate) async fn wait_for_all_reports(&self) {
        let seq = self.state.lock().issued;
        loop {
            let notified = self.reported_async.notified();
            if self.state.lock().reported >= seq {
                return;
            }
            notified.await;
        }
    }

    /// Blocks until the change `seq` has been reported, or for `timeout` at most.
    pub(crate) fn wait_for_report(&self, seq: ReportSeq, timeout: Duration) {
        self.reported_blocking.wait_while_for(&mut self.state.lock(), |state| state.reported < seq, timeout);
    }
}
