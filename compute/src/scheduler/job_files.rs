//! What the scheduler keeps in the filesystem for each job.
//!
//! ```text
//! /.dfs/jobs/ID/job.json            the spec, as accepted
//! /.dfs/jobs/ID/work-EPOCH/         one scheduler's scratch space: attempts/ and output/
//! /.dfs/jobs/ID/draft-EPOCH-NAME    job.json or outcome.json, until it is published
//! /.dfs/jobs/ID/logs/               what commands wrote to standard error, by attempt
//! /.dfs/jobs/ID/outcome.json        the final report; a job without one runs again after a restart
//! ```
//!
//! The scheduler is a superuser, but no job may gain its rights: the scratch space belongs to the job's user, in whose
//! name the output is written and published. That user can put anything there, so the scheduler keeps nothing in it.

use std::collections::BTreeMap;
use std::fmt::Display;

use dfs_client::{Client, CreateOptions, FileStatus};
use dfs_job_spec::{AttemptReport, JobId, JobReport, JobSpec};
use dfs_types::calls::Call;
use dfs_types::calls::namespace::{Destination, Mkdir, Publish, Rename};
use dfs_types::files::Version;
use dfs_types::security::Identity;
use dfs_types::{DfsPath, Error, Result, SchedulerEpoch};
use futures::TryStreamExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::namenode_calls::{if_present, retry_forever};
use super::system_dirs::{SystemDir, is_secured, jobs_dir};
use crate::messages::CachedSideFile;
use crate::source::CachedFile;

const FORMAT_VERSION: u32 = 1;
const RECORD: &str = "job.json";
const OUTCOME: &str = "outcome.json";
const PRIVATE_DIRECTORY: u16 = 0o700;
const PRIVATE_FILE: u16 = 0o600;

/// All that is needed to run a job again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct JobRecord {
    pub(super) id: JobId,
    /// The identity in the user's token at submission.
    #[serde(flatten)]
    pub(super) user: Identity,
    pub(super) submitted: u64,
    pub(super) spec: JobSpec,
    pub(super) output: DfsPath,
    /// What the output path held at submission.
    pub(super) replaces: Option<Version>,
    /// With `overwrite: partitions`, every partition that it held.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) partitions: BTreeMap<DfsPath, Version>,
    pub(super) cache: BTreeMap<String, Vec<CachedFile>>,
    pub(super) files: Vec<CachedSideFile>,
    /// The idempotency key, so that a retried submission creates no second job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) key: Option<String>,
}

impl JobRecord {
    /// The files under `/.dfs/cache` that the job reads.
    pub(super) fn copies(&self) -> impl Iterator<Item = &DfsPath> {
        self.cache.values().flatten().chain(self.files.iter().map(|side| &side.file)).map(|file| &file.copy)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct JobOutcome {
    pub(super) report: JobReport,
    pub(super) attempts: Vec<AttemptReport>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    content: T,
}

/// What an earlier scheduler left of a job.
pub(super) enum RecoveredJob {
    Ended(Box<JobOutcome>),
    Unfinished(Box<JobRecord>),
    /// The submission was interrupted, and never acknowledged.
    Nothing,
}

#[derive(Clone)]
pub(super) struct JobFiles {
    client: Client,
    epoch: SchedulerEpoch,
    dir: DfsPath,
    work: DfsPath,
}

impl JobFiles {
    pub(super) fn new(client: Client, id: &JobId, epoch: SchedulerEpoch) -> Result<Self> {
        let dir = jobs_dir()?.child(&id.0)?;
        Ok(Self { client, epoch, work: dir.child(&format!("work-{epoch}"))?, dir })
    }

    /// The same files, with the rights of `user`.
    pub(super) fn as_user(&self, user: &Identity) -> Self {
        Self { client: self.client.as_user(user), ..self.clone() }
    }

    pub(super) fn epoch(&self) -> SchedulerEpoch {
        self.epoch
    }

    pub(super) fn staging_dir(&self) -> Result<DfsPath> {
        self.work.child("output")
    }

    pub(super) fn attempts_dir(&self) -> Result<DfsPath> {
        self.work.child("attempts")
    }

    pub(super) async fn make_dir(&self) -> Result<()> {
        let make = Mkdir { path: self.dir.clone(), parents: false, mode: Some(SystemDir::Jobs.mode(&self.client)) };
        if if_present(self.client.call(&make).await)?.is_none() {
            SystemDir::Jobs.make(&self.client).await?;
            self.client.call(&make).await?;
        }
        Ok(())
    }

    pub(super) async fn make_work_dirs(&self, JobRecord { id, user, spec, .. }: &JobRecord) -> Result<()> {
        let logs_dir = spec.has_commands().then_some(id.logs_dir()?);
        for dir in std::iter::once(self.work.clone()).chain(logs_dir) {
            self.client.call(&Mkdir { path: dir.clone(), parents: false, mode: Some(PRIVATE_DIRECTORY) }).await?;
            self.client.set_owner(&dir, Some(&user.name), None).await?;
        }
        let client = self.client.as_user(user);
        let attempts = self.attempts_dir()?;
        let output = self.staging_dir()?;
        tokio::try_join!(client.mkdir(&attempts, false), client.mkdir(&output, false)).map(drop)
    }

    pub(super) fn record_path(&self) -> Result<DfsPath> {
        self.dir.child(RECORD)
    }

    pub(super) async fn store_record(&self, record: &JobRecord) -> Result<()> {
        self.write(&self.draft_path(RECORD)?, record).await?;
        self.publish(RECORD).await
    }

    pub(super) async fn record(&self) -> Result<Option<Box<JobRecord>>> {
        self.read(&self.record_path()?).await
    }

    fn draft_path(&self, name: &str) -> Result<DfsPath> {
        self.draft_path_in_epoch(self.epoch, name)
    }

    fn draft_path_in_epoch(&self, epoch: impl Display, name: &str) -> Result<DfsPath> {
        self.dir.child(&format!("draft-{epoch}-{name}"))
    }

    /// Renames a draft into place. The edit is fenced by the epoch, so it fails if a newer scheduler has registered.
    async fn publish(&self, name: &str) -> Result<()> {
        let staging = self.draft_path(name)?;
        let target = self.dir.child(name)?;
        self.call(&Publish { staging, target, replaces: None, job: None, epoch: self.epoch }).await
    }

    pub(super) async fn draft_outcome(&self, outcome: &JobOutcome) -> Result<()> {
        let draft = self.draft_path(OUTCOME)?;
        retry_forever(|| self.write(&draft, outcome)).await
    }

    /// Follows the commit of the job's output.
    pub(super) async fn store_success(&self) -> Result<()> {
        self.rename(self.draft_path(OUTCOME)?, self.dir.child(OUTCOME)?).await?;
        self.client.delete(&self.work, true).await
    }

    pub(super) async fn store_failure(&self, outcome: &JobOutcome) -> Result<()> {
        // The scratch space goes first: it may be what has filled the disks.
        if_present(retry_forever(|| self.client.delete(&self.work, true)).await)?;
        self.draft_outcome(outcome).await?;
        self.publish(OUTCOME).await
    }

    pub(super) async fn outcome(&self) -> Result<Option<JobOutcome>> {
        self.read(&self.dir.child(OUTCOME)?).await
    }

    /// Deletes earlier schedulers' scratch space, but keeps the outcome of any commit that they completed.
    pub(super) async fn recover(&self) -> Result<RecoveredJob> {
        let entries: Vec<_> = self.client.list(&self.dir).try_collect().await?;
        for work in &entries {
            let Some(epoch) = work.path.name().strip_prefix("work-") else { continue };
            let published = if_present(self.client.status(&work.path.child("output")?).await)?.is_none();
            if published {
                // Versions without authentication kept the draft in the scratch space.
                let older = (!is_secured(&self.client)).then_some(work.path.child(OUTCOME)?);
                for draft in older.into_iter().chain([self.draft_path_in_epoch(epoch, OUTCOME)?]) {
                    if_present(self.rename(draft, self.dir.child(OUTCOME)?).await)?;
                }
            }
            self.client.delete(&work.path, true).await?;
        }
        // Delete the drafts of commits that never happened, or a later scheduler could take them as done.
        for draft in entries.iter().filter(|entry| entry.path.name().starts_with("draft-")) {
            if_present(self.client.delete(&draft.path, false).await)?;
        }
        if let Some(outcome) = self.outcome().await? {
            Ok(RecoveredJob::Ended(Box::new(outcome)))
        } else if let Some(record) = self.record().await? {
            // Delete the old logs, since attempts are numbered from 0 again.
            if_present(self.client.delete(&record.id.logs_dir()?, true).await)?;
            Ok(RecoveredJob::Unfinished(record))
        } else {
            self.discard().await.map(|()| RecoveredJob::Nothing)
        }
    }

    /// Removes all trace of the job.
    pub(super) async fn discard(&self) -> Result<()> {
        if_present(self.client.delete(&self.dir, true).await).map(drop)
    }

    pub(super) async fn list(&self, dir: &DfsPath) -> Result<Vec<FileStatus>> {
        retry_forever(|| self.client.list(dir).try_collect()).await
    }

    pub(super) async fn mkdir(&self, dir: &DfsPath) -> Result<()> {
        retry_forever(|| self.client.mkdir(dir, true)).await
    }

    pub(super) async fn rename(&self, from: DfsPath, path: DfsPath) -> Result<()> {
        self.call(&Rename { from, to: Destination { path, overwrite: true }, into_directory: false }).await
    }

    /// Retries under one request id however long the NameNode is away, so that the call is applied at most once.
    pub(super) async fn call<C: Call>(&self, call: &C) -> Result<C::Reply> {
        let caller = self.client.http().caller(self.client.identity());
        retry_forever(|| self.client.attempt(&caller, call)).await
    }

    async fn write<T: Serialize>(&self, path: &DfsPath, content: &T) -> Result<()> {
        let json = serde_json::to_vec(&Versioned { version: FORMAT_VERSION, content });
        let json = json.map_err(|error| unreadable(path, &error))?;
        // Create no parents: a missing directory was deleted by a newer scheduler, and must stay deleted.
        self.store(path, json, CreateOptions::default().mode(PRIVATE_FILE).parents(false)).await
    }

    pub(super) async fn write_bytes(&self, path: &DfsPath, bytes: Vec<u8>) -> Result<()> {
        self.store(path, bytes, CreateOptions::default()).await
    }

    async fn store(&self, path: &DfsPath, bytes: Vec<u8>, options: CreateOptions) -> Result<()> {
        let mut writer = self.client.create(path, options.atomic(true).overwrite(true)).await?;
        writer.write(bytes.into()).await?;
        writer.close().await.map(drop)
    }

    async fn read<T: DeserializeOwned>(&self, path: &DfsPath) -> Result<Option<T>> {
        let Some(mut reader) = if_present(self.client.open(path).await)? else { return Ok(None) };
        let mut json = Vec::new();
        while let Some(bytes) = reader.read().await? {
            json.extend_from_slice(&bytes);
        }
        let stored: Versioned<serde_json::Value> =
            serde_json::from_slice(&json).map_err(|error| unreadable(path, &error))?;
        if stored.version > FORMAT_VERSION {
            return Err(unreadable(path, &format!("format {} is from a newer version of dfs", stored.version)));
        }
        serde_json::from_value(stored.content).map(Some).map_err(|error| unreadable(path, &error))
    }
}

fn unreadable(path: &DfsPath, reason: &dyn Display) -> Error {
    Error::Internal { reason: format!("{path}: {reason}") }
}
