//! A table whose listing was stored at submission. A restarted scheduler plans from it, since the directories may have
//! changed.

use async_trait::async_trait;
use dfs_client::{Client, FileStatus};
use dfs_types::DfsPath;
use futures::{StreamExt, TryStreamExt, stream};

use super::directory::{MAX_CONCURRENT_CALLS, split_files};
use super::splits::Split;
use super::{NamedSource, PinnedListing, SourceFile, TableListing, TableSource};
use crate::error::Result;
use crate::formats::InputFormat;

pub(super) struct StoredSource<'a> {
    pub(super) client: &'a Client,
    pub(super) named: &'a NamedSource<'a>,
    pub(super) listing: &'a PinnedListing,
}

#[async_trait]
impl TableSource for StoredSource<'_> {
    type Entry = FileStatus;

    async fn list(&self) -> Result<TableListing<FileStatus>> {
        let status = |file: SourceFile| async move { file.status(self.client).await };
        let statuses = stream::iter(self.listing.files.clone()).map(status).buffered(MAX_CONCURRENT_CALLS);
        let entries = statuses.try_collect().await?;
        let paths: Vec<DfsPath> = self.listing.files.iter().map(|file| file.path.clone()).collect();
        let records = self.listing.part_records()?;
        Ok(TableListing { entries, source: self.named.resolved(&paths, &records), records })
    }

    fn pin(&self, file: &FileStatus) -> SourceFile {
        SourceFile::in_cluster(file)
    }

    async fn split(&self, files: Vec<FileStatus>, format: &InputFormat) -> Result<Vec<Split>> {
        split_files(self.client, self.named, files, format).await
    }
}
