//! The jobs' directories under `/.dfs/jobs`, as this scheduler's epoch may write them.

use std::sync::OnceLock;

use dfs_client::Client;
use dfs_job_spec::JobId;
use dfs_types::{Error, Result, SchedulerEpoch};
use futures::TryStreamExt;

use super::job_files::JobFiles;
use super::namenode_calls::{if_present, retry_forever};
use super::system_dirs::{self, jobs_dir};

pub(super) struct JobStore {
    client: Client,
    /// Set once this scheduler has registered with the NameNode, and before it takes any request.
    epoch: OnceLock<SchedulerEpoch>,
}

impl JobStore {
    pub(super) fn new(client: Client) -> Self {
        Self { client, epoch: OnceLock::new() }
    }

    /// Takes over the store in `epoch`, and returns the jobs that earlier schedulers left in it.
    pub(super) async fn open(&self, epoch: SchedulerEpoch) -> Result<Vec<JobId>> {
        let is_first = self.epoch.set(epoch).is_ok();
        assert!(is_first, "a scheduler has one epoch");
        retry_forever(|| system_dirs::secure(&self.client)).await?;
        let dir = jobs_dir()?;
        let ids = || self.client.list(&dir).map_ok(|entry| JobId(entry.path.name().to_owned())).try_collect::<Vec<_>>();
        Ok(if_present(retry_forever(ids).await)?.unwrap_or_default())
    }

    pub(super) fn files(&self, id: &JobId) -> Result<JobFiles> {
        let epoch = *self.epoch.get().ok_or(Error::NoScheduler)?;
        JobFiles::new(self.client.clone(), id, epoch)
    }
}
