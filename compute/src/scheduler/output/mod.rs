//! A job's output directory: checked at submission, gathered from the winning attempts, and published in one edit.

mod overwrite_partitions;

use std::future::ready;

use dfs_client::{Client, FileStatus};
use dfs_job_spec::{JobSpec, Output, Overwrite, Source};
use dfs_types::calls::namespace::{CheckWritable, Publish, PublishPartitions};
use dfs_types::files::Version;
use dfs_types::{DfsPath, Error, SYSTEM_DIR, SchedulerEpoch};
use futures::{StreamExt, TryStreamExt, stream};

use super::job_files::{JobFiles, JobOutcome, JobRecord};
use super::namenode_calls::if_present;
use crate::error::{Result, fatal};
use crate::formats::{part_suffix, partitions};
use crate::ids::AttemptId;

const MAX_CONCURRENT_RENAMES: usize = 32;
/// For each part that is being gathered.
const MAX_CONCURRENT_PARTITIONS: usize = 8;

/// Where the output goes, and what it will replace.
pub(super) async fn check_output(client: &Client, spec: &JobSpec) -> Result<(DfsPath, Option<Version>)> {
    let Some(Output { path, overwrite, partition_by, .. }) =
        spec.output.as_ref().filter(|output| !output.path.is_empty())
    else {
        return Err(fatal!("a path is needed"));
    };
    if Source::is_local(path) {
        return Err(fatal!("{path} is a local path; write into the cluster, and fetch the result with `dfs get`"));
    }
    let path = client.resolve(&spec.expand(path, |value| value)?)?;
    let system = SYSTEM_DIR.parse()?;
    if path.is_root() || path.starts_with(&system) {
        return Err(fatal!("{path} cannot be a job's output"));
    }
    client.call(&CheckWritable { path: path.clone() }).await?;
    for ancestor in std::iter::successors(Some(path.clone()), DfsPath::parent) {
        match if_present(client.status(&ancestor).await)? {
            None => {}
            Some(old) if ancestor == path && *overwrite == Overwrite::All => return Ok((path, Some(old.version()))),
            Some(old) if ancestor == path && *overwrite == Overwrite::Partitions => {
                check_partitioned_alike(client, old, partition_by).await?;
                break;
            }
            Some(_) if ancestor == path => {
                return Err(fatal!("{path} already exists; remove it, or set `overwrite: true`"));
            }
            Some(found) if found.is_dir() => break,
            Some(_) => return Err(Error::NotADirectory { path: ancestor }.into()),
        }
    }
    Ok((path, None))
}

/// Refuses an existing directory with another layout: its files would be read with the new partitions, and rows counted
/// twice.
async fn check_partitioned_alike(client: &Client, mut entry: FileStatus, keys: &[String]) -> Result<()> {
    for key in keys.iter().map(|key| Some(key.trim_matches('"'))).chain([None]).collect::<Vec<_>>() {
        let mut visible = client.list(&entry.path).try_filter(|child| ready(!Source::skips(child.path.name())));
        let Some(first) = visible.try_next().await? else { break };
        let found = partitions::key_of(first.path.name()).filter(|_| first.is_dir());
        if !entry.is_dir() || found.map(|found| found.to_lowercase()) != key.map(str::to_lowercase) {
            return Err(fatal!(
                "{} does not fit this `partition_by`; `overwrite: true` replaces everything",
                first.path
            ));
        }
        entry = first;
    }
    Ok(())
}

/// Gathers the winners' files and publishes them in one edit. Nothing shows at the output path before that.
pub(super) async fn commit(
    files: &JobFiles,
    record: &JobRecord,
    winners: &[AttemptId],
    outcome: &JobOutcome,
) -> Result<(), Error> {
    let staging = files.staging_dir()?;
    let attempts = files.attempts_dir()?;
    let shuffled = outcome.report.stages.len() > 1;
    let as_user = files.as_user(&record.user);
    let gathered = gather(&as_user, record, &attempts, &staging, winners, shuffled);
    // Draft the outcome before publishing, so that it can be recovered if the scheduler dies just after.
    tokio::try_join!(gathered, files.draft_outcome(outcome))?;
    publish(&as_user, record, staging, files.epoch()).await
}

/// Moves the winners' parts from `attempts` into `staging`, under the names that users will see.
async fn gather(
    files: &JobFiles,
    record: &JobRecord,
    attempts: &DfsPath,
    staging: &DfsPath,
    winners: &[AttemptId],
    shuffled: bool,
) -> Result<(), Error> {
    let output = &record.spec.output.clone().unwrap_or_default();
    let kind = match shuffled {
        _ if record.spec.streaming.is_some() => "",
        true => "r-",
        false => "m-",
    };
    let gather = |winner: AttemptId| async move {
        let name = format!("part-{kind}{:05}{}", winner.task, part_suffix(output));
        let written = attempts.child(&winner.file_name())?;
        match output.partition_by.len() {
            0 => files.rename(written, staging.child(&name)?).await,
            depth => gather_partitions(files, written, staging.clone(), depth, &name).await,
        }
    };
    let parts = stream::iter(winners.to_vec()).map(gather).buffer_unordered(MAX_CONCURRENT_RENAMES).try_collect::<()>();
    let marker = staging.child("_SUCCESS")?;
    tokio::try_join!(parts, files.write_bytes(&marker, Vec::new())).map(drop)
}

/// Moves the part in each directory `depth` levels inside `from` to the same place inside `to`.
async fn gather_partitions(
    files: &JobFiles,
    from: DfsPath,
    to: DfsPath,
    depth: usize,
    name: &str,
) -> Result<(), Error> {
    let mut level = vec![(from, to)];
    for _ in 0..depth {
        for (from, to) in std::mem::take(&mut level) {
            for child in files.list(&from).await? {
                level.push((child.path.clone(), to.child(child.path.name())?));
            }
        }
    }
    let gather = |(from, to): (DfsPath, DfsPath)| async move {
        files.mkdir(&to).await?;
        files.rename(from.child(partitions::TEMPORARY_NAME)?, to.child(name)?).await
    };
    stream::iter(level).map(Ok).try_for_each_concurrent(MAX_CONCURRENT_PARTITIONS, gather).await
}

/// Afterwards `staging` is gone, which tells a later scheduler that the output was published.
async fn publish(files: &JobFiles, record: &JobRecord, staging: DfsPath, epoch: SchedulerEpoch) -> Result<(), Error> {
    let target = record.output.clone();
    match record.spec.output.as_ref().filter(|output| output.overwrite == Overwrite::Partitions) {
        Some(output) => {
            overwrite_partitions::adopt_existing_names(files, &staging, &target, output.partition_by.len()).await?;
            files.call(&PublishPartitions { staging, target, depth: output.partition_by.len() as u8, epoch }).await
        }
        None => files.call(&Publish { staging, target, replaces: record.replaces, epoch }).await,
    }
}
