//! One version of one of a table's files, and how to open it.

use dfs_client::{Client, FileStatus, Recorded};
use dfs_types::{DfsPath, Error, InodeId};
use serde::{Deserialize, Serialize};

use super::CachedFile;
use crate::error::{Result, fatal};
use crate::formats::{ByteSource, ClusterFile};

/// A file as it was when the job was planned. Bytes that are appended later are not read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SourceFile {
    /// The name that users know it by, which gives its compression, its partition columns and `_path`.
    pub(crate) path: DfsPath,
    pub(crate) length: u64,
    location: Location,
}

/// Where the bytes are, and what shows that they are still the pinned ones.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Location {
    /// In the cluster, at the file's own path.
    Cluster { inode: InodeId, modified: u64 },
    /// In a copy under `/.dfs/cache`.
    CacheCopy { path: DfsPath, inode: InodeId },
}

impl SourceFile {
    pub(crate) fn in_cluster(status: &FileStatus) -> Self {
        let location = Location::Cluster { inode: status.id, modified: status.modified };
        Self { path: status.path.clone(), length: status.length, location }
    }

    pub(super) fn in_cache(original: DfsPath, copy: &FileStatus) -> Self {
        let location = Location::CacheCopy { path: copy.path.clone(), inode: copy.id };
        Self { path: original, length: copy.length, location }
    }

    /// `client` acts as the job's user. Fails if the pinned version is gone.
    pub(crate) async fn open(&self, client: &Client) -> Result<Box<dyn ByteSource>> {
        let file = match &self.location {
            Location::Cluster { inode, .. } => self.open_inode(client, &self.path, *inode).await?,
            Location::CacheCopy { path, inode } => self.open_inode(&CachedFile::reader(client), path, *inode).await?,
        };
        Ok(Box::new(file))
    }

    async fn open_inode(&self, client: &Client, path: &DfsPath, inode: InodeId) -> Result<ClusterFile> {
        match client.open(path).await {
            Ok(reader) if reader.status().id == inode && reader.status().length >= self.length => {
                Ok(ClusterFile::prefix(reader, self.length))
            }
            Ok(_) | Err(Error::NotFound { .. }) => Err(fatal!("{path}: was deleted or replaced after the job started")),
            Err(error) => Err(error.into()),
        }
    }

    /// What a job recorded about this version, if a job wrote it. A cache copy has no record of its own.
    pub(crate) async fn part_record(&self, client: &Client) -> Result<Option<Recorded>> {
        let Location::Cluster { modified, .. } = self.location else { return Ok(None) };
        let pinned = FileStatus { length: self.length, modified, ..client.status(&self.path).await? };
        Ok(client.part_record(&pinned).await?)
    }
}
