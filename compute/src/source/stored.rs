//! A table whose listing was stored at submission. A restarted scheduler plans from it, since the directories may have
//! changed.

use async_trait::async_trait;
use dfs_client::Client;
use dfs_types::DfsPath;
use futures::{StreamExt, TryStreamExt, stream};

use super::directory::{MAX_CONCURRENT_CALLS, split_files};
use super::splits::{FileRange, Split};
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
    type Entry = SourceFile;

    async fn list(&self) -> Result<TableListing<SourceFile>> {
        let entries = self.listing.files.clone();
        let paths: Vec<DfsPath> = entries.iter().map(|file| file.path.clone()).collect();
        let records = self.listing.part_records()?;
        Ok(TableListing { entries, source: self.named.resolved(&paths, &records), records })
    }

    fn pin(&self, file: &SourceFile) -> SourceFile {
        file.clone()
    }

    /// A file that is gone still gets a split. The query may never read it, and a task that does fails by its name.
    async fn split(&self, files: Vec<SourceFile>, format: &InputFormat) -> Result<Vec<Split>> {
        let locate = |file: SourceFile| async move { file.locate(self.client).await.map(|located| (file, located)) };
        let mut found = stream::iter(files).map(locate).buffered(MAX_CONCURRENT_CALLS);
        let mut present = Vec::new();
        let mut gone = Split::default();
        while let Some((file, located)) = found.try_next().await? {
            match located {
                Some(located) => present.push(located),
                None if file.length == 0 => {}
                None => gone.ranges.push(FileRange { start: 0, end: file.length, file }),
            }
        }
        let mut splits = split_files(self.named, &present, format)?;
        splits.extend(Some(gone).filter(|gone| !gone.ranges.is_empty()));
        Ok(splits)
    }
}
