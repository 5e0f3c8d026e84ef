//! Which cache copies the running jobs read, so that cleanup deletes none of them.

use std::collections::HashMap;

use dfs_job_spec::JobId;
use dfs_types::DfsPath;
use parking_lot::Mutex;
use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

#[derive(Default)]
pub(super) struct CopiesInUse {
    by_job: Mutex<HashMap<JobId, Vec<DfsPath>>>,
    /// Submissions share it, and a deletion holds it alone.
    deletion_lock: RwLock<()>,
}

impl CopiesInUse {
    /// A submission holds this guard from its first lookup of a copy until it has called [`Self::add`].
    pub(super) async fn block_deletion(&self) -> RwLockReadGuard<'_, ()> {
        self.deletion_lock.read().await
    }

    /// A guard under which `copy` may be deleted. `None` if a job reads the copy, or a submission is under way.
    pub(super) fn try_lock_unused(&self, copy: &DfsPath) -> Option<RwLockWriteGuard<'_, ()>> {
        // Do not wait for the lock: that would block every later submission behind a slow one.
        let guard = self.deletion_lock.try_write().ok()?;
        let is_in_use = self.by_job.lock().values().any(|copies| copies.contains(copy));
        (!is_in_use).then_some(guard)
    }

    pub(super) fn add(&self, job: JobId, copies: Vec<DfsPath>) {
        self.by_job.lock().insert(job, copies);
    }

    pub(super) fn remove(&self, job: &JobId) {
        self.by_job.lock().remove(job);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_copy_can_be_deleted_only_while_no_submission_or_job_may_need_it() {
        let copies = CopiesInUse::default();
        let job = JobId("job".into());
        let [used, unused]: [DfsPath; 2] = ["/used", "/unused"].map(|path| path.parse().unwrap());

        let submission = copies.block_deletion().await;
        assert!(copies.try_lock_unused(&unused).is_none());
        copies.add(job.clone(), vec![used.clone()]);
        drop(submission);
        assert!(copies.try_lock_unused(&used).is_none());
        assert!(copies.try_lock_unused(&unused).is_some());

        copies.remove(&job);
        assert!(copies.try_lock_unused(&used).is_some());
    }
}
