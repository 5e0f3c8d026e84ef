//! Recovers the jobs that an earlier scheduler left in the filesystem.

use std::sync::Arc;

use dfs_job_spec::JobId;
use dfs_types::{DfsPath, Result, SchedulerEpoch};
use futures::TryStreamExt;

use super::Service;
use crate::scheduler::idempotency;
use crate::scheduler::job::Job;
use crate::scheduler::job_files::{JobRecord, RecoveredJob, if_present, retry_forever};
use crate::scheduler::stage::StageState;
use crate::scheduler::submission::initial_report;
use crate::scheduler::system_dirs::{self, jobs_dir};

impl Service {
    /// Rebuilds the history, and starts again the jobs that an earlier scheduler left unfinished.
    pub(in crate::scheduler) async fn recover(self: &Arc<Self>, epoch: SchedulerEpoch) -> Result<()> {
        const MAX_CONCURRENT_JOBS: usize = 16;
        self.epoch.get_or_init(|| epoch);
        retry_forever(|| system_dirs::secure(&self.client)).await?;
        let dir = jobs_dir()?;
        let ids = || self.client.list(&dir).map_ok(|entry| JobId(entry.path.name().to_owned())).try_collect::<Vec<_>>();
        let ids = if_present(retry_forever(ids).await)?.unwrap_or_default();
        futures::StreamExt::for_each_concurrent(futures::stream::iter(ids), MAX_CONCURRENT_JOBS, |id| async move {
            // One job's damaged files must not keep all others from running.
            if let Err(error) = self.recover_job(&id).await {
                tracing::error!(job = %id, %error, "cannot recover a job");
            }
        })
        .await;
        Ok(())
    }

    fn remember_key(&self, JobRecord { id, user, key, .. }: &JobRecord) {
        if let Some(key) = key {
            // A key that was evicted and reused has two jobs. Either will do.
            self.keys.slot(&user.name, key).set(id.clone()).ok();
        }
    }

    async fn recover_job(self: &Arc<Self>, id: &JobId) -> Result<()> {
        let files = self.files(id)?;
        let record = match retry_forever(|| files.recover()).await? {
            RecoveredJob::Nothing => return Ok(()),
            RecoveredJob::Ended(outcome) => {
                self.history.insert(&outcome.report)?;
                if self.now() < outcome.report.submitted + idempotency::KEY_RETENTION {
                    let record = retry_forever(|| files.record()).await?;
                    if let Some(record) = record {
                        self.remember_key(&record);
                    }
                }
                return Ok(());
            }
            RecoveredJob::Unfinished(record) => *record,
        };
        self.remember_key(&record);
        // Add the job without stages and plan it in the background, so that it can be watched and killed, and delays no
        // other.
        let ready = files.make_work_dirs(&record).await.and_then(|()| files.attempts_dir());
        let result = self.start(&record, Job::new(initial_report(&record), Vec::new()));
        self.clone().run_to_commit(record.clone(), files, result);
        let service = self.clone();
        tokio::spawn(async move {
            let stages = service.replan(&record, ready).await;
            service.update_state(|state, _| state.resume(&record.id, stages.map_err(|error| error.to_string())));
        });
        Ok(())
    }

    async fn replan(&self, record: &JobRecord, attempts_dir: Result<DfsPath>) -> Result<Vec<StageState>> {
        let attempts_dir = attempts_dir?;
        let planned = self.planners.replan(&record.user, record.spec.clone(), record.cache.clone()).await?;
        Ok(planned.into_stages(record, &attempts_dir))
    }
}
