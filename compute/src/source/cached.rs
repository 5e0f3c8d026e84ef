//! A cached table whose files were copied to `/.dfs/cache` at submission. A restarted scheduler plans from the copies,
//! since the originals may have changed.

use async_trait::async_trait;
use dfs_client::{Client, FileStatus};
use dfs_types::DfsPath;
use dfs_types::security::Identity;
use serde::{Deserialize, Serialize};

use super::splits::Split;
use super::{NamedSource, SourceFile, TableListing, TableSource};
use crate::error::Result;
use crate::formats::InputFormat;
use crate::formats::directory::record::PartRecords;

/// One version of a file in the distributed cache.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct CachedFile {
    /// The name that the spec gave, for `_file`, `_path` and errors.
    pub(crate) path: DfsPath,
    /// SHA-256, in hexadecimal.
    pub(crate) digest: String,
    /// The copy that was made at submission, which never changes.
    pub(crate) copy: DfsPath,
    pub(crate) length: u64,
    /// The format and columns recorded by the job that wrote the original.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) record: Option<dfs_client::Recorded>,
}

impl CachedFile {
    /// A client that reads copies as admin, since users may have no access to them. This is safe: a job has a copy only
    /// because its user read the whole source at submission.
    pub(crate) fn reader(job: &Client) -> Client {
        job.as_user(Identity { admin: true, ..job.identity().clone() })
    }
}

pub(super) struct CachedSource<'a> {
    reader: Client,
    named: &'a NamedSource<'a>,
    copies: &'a [CachedFile],
}

impl<'a> CachedSource<'a> {
    pub(super) fn new(client: &Client, named: &'a NamedSource<'a>, copies: &'a [CachedFile]) -> Self {
        Self { reader: CachedFile::reader(client), named, copies }
    }
}

#[async_trait]
impl TableSource for CachedSource<'_> {
    /// The original's path, and the copy.
    type Entry = (DfsPath, FileStatus);

    async fn list(&self) -> Result<TableListing<Self::Entry>> {
        let paths: Vec<DfsPath> = self.copies.iter().map(|file| file.path.clone()).collect();
        let needs_records = self.named.needs_records(&paths);
        let mut entries = Vec::new();
        let mut records = PartRecords::default();
        for file in self.copies {
            entries.push((file.path.clone(), self.reader.status(&file.copy).await?));
            records.push(file.record.clone().filter(|_| needs_records))?;
        }
        Ok(TableListing { entries, source: self.named.resolved(&paths, &records), records })
    }

    fn pin(&self, (original, copy): &Self::Entry) -> SourceFile {
        SourceFile::in_cache(original.clone(), copy)
    }

    async fn split(&self, _: Vec<Self::Entry>, _: &InputFormat) -> Result<Vec<Split>> {
        Ok(Vec::new())
    }
}
