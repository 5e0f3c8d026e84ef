//! A table that is the files at and below some paths of the cluster. `listing` finds them, and `transactions` deals with
//! directories in which a log says which files count.

mod listing;
mod transactions;

use std::collections::BTreeSet;

use async_trait::async_trait;
use dfs_client::{Client, FileStatus};
use dfs_job_spec::{Format, JobSpec, Source};
use dfs_types::DfsPath;
use dfs_types::files::LocatedFile;
use futures::{StreamExt, TryStreamExt, stream};

use self::listing::Listing;
use super::splits::{Split, SplitRule, compute_splits};
use super::{NamedSource, SourceFile, TableListing, TableSource};
use crate::error::{Result, fatal};
use crate::formats::InputFormat;
use crate::formats::directory::record::PartRecords;

/// Bounds the planner's memory for one source.
const MAX_SPLITS: u64 = 1_000_000;
const MAX_CONCURRENT_CALLS: usize = 16;

pub(super) struct DirectorySource<'a> {
    client: &'a Client,
    spec: &'a JobSpec,
    named: &'a NamedSource<'a>,
}

impl<'a> DirectorySource<'a> {
    pub(super) fn new(client: &'a Client, spec: &'a JobSpec, named: &'a NamedSource<'a>) -> Self {
        Self { client, spec, named }
    }

    async fn expand_paths(&self) -> Result<Listing<'a>> {
        let Self { client, spec, named } = *self;
        if named.source.path.is_empty() {
            return Err(fatal!("`path` is missing"));
        }
        // An invalid output path is reported elsewhere.
        let output = spec.output.as_ref().and_then(|output| spec.expand(&output.path, |value| value).ok());
        let mut listing = Listing::new(client, output.and_then(|path| client.resolve(&path).ok()));
        for path in &named.source.path {
            if Source::is_local(path) {
                let advice =
                    if named.cached { ", or submit the spec with `dfs job run`, which uploads it" } else { "" };
                return Err(fatal!("{path} is a local path; copy it into the cluster with `dfs put`{advice}"));
            } else if !listing.add(&spec.expand(path, |value| dfs_client::escape_glob(&value))?).await? {
                return Err(fatal!("{}: no such file or directory", spec.expand(path, |value| value)?));
            }
        }
        Ok(listing)
    }

    async fn read_records(&self, files: &[FileStatus]) -> Result<PartRecords> {
        let mut records = PartRecords::default();
        if self.named.needs_records(&paths(files)) {
            let record = |file: FileStatus| async move { self.client.part_record(&file).await };
            let mut found = stream::iter(files.to_vec()).map(record).buffered(MAX_CONCURRENT_CALLS);
            while let Some(record) = found.try_next().await? {
                records.push(record)?;
            }
        }
        Ok(records)
    }

    async fn locate(&self, files: Vec<FileStatus>) -> Result<Vec<LocatedFile>> {
        let locate = |status: FileStatus| async move {
            self.client.locate(&status).await.map(|blocks| LocatedFile { status, blocks })
        };
        Ok(stream::iter(files).map(locate).buffered(MAX_CONCURRENT_CALLS).try_collect().await?)
    }
}

#[async_trait]
impl TableSource for DirectorySource<'_> {
    type Entry = FileStatus;

    async fn list(&self) -> Result<TableListing<FileStatus>> {
        let listing = self.expand_paths().await?;
        let mut files = listing.files().to_vec();
        let records = self.read_records(&files).await?;
        let source = self.named.resolved(&paths(&files), &records);
        listing.refuse_transactional(source.format == Some(Format::Parquet)).await?;
        if matches!(source.format, Some(Format::Sequence | Format::MapFile)) {
            drop_map_file_indexes(&mut files)?;
        }
        Ok(TableListing { entries: files, records, source })
    }

    fn pin(&self, file: &FileStatus) -> SourceFile {
        SourceFile::in_cluster(file)
    }

    async fn split(&self, files: Vec<FileStatus>, format: &InputFormat) -> Result<Vec<Split>> {
        if self.named.cached {
            return Ok(Vec::new());
        }
        let size = self.named.source.split_size.or_else(|| format.split_size(files.first()?.block_size));
        if size == Some(0) {
            return Err(fatal!("`split_size` cannot be 0"));
        }
        let rule = SplitRule { size, splittable: format.splittable() };
        let files = self.locate(files).await?;
        if files.iter().map(|file| rule.count(file)).sum::<u64>() > MAX_SPLITS {
            return Err(fatal!("a source has at most {MAX_SPLITS} splits; raise `split_size`"));
        }
        Ok(compute_splits(&files, rule))
    }
}

fn paths(files: &[FileStatus]) -> Vec<DfsPath> {
    files.iter().map(|file| file.path.clone()).collect()
}

/// A MapFile's records are all in its `data`, and the `index` beside it only points at them.
fn drop_map_file_indexes(files: &mut Vec<FileStatus>) -> Result<()> {
    let map_files = files.iter().filter(|file| file.path.name() == "data").filter_map(|file| file.path.parent());
    let indexes = map_files.map(|dir| dir.child("index")).collect::<Result<BTreeSet<_>, _>>()?;
    files.retain(|file| !indexes.contains(&file.path));
    Ok(())
}
