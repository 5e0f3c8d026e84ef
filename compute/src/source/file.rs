//! One version of one of a table's files, and how to open it.

use dfs_client::{Client, FileReader, FileStatus};
use dfs_types::security::Identity;
use dfs_types::{DfsPath, Error, InodeId};
use serde::{Deserialize, Serialize};

use crate::error::{Result, fatal};
use crate::formats::{ByteSource, ClusterFile};

/// A file as it was when the job was submitted. Bytes that are appended later are not read.
///
/// It is stored with the job, so later builds must be able to read this form.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SourceFile {
    /// The name that it had then, which gives its compression, its partition columns and `_path`.
    pub(crate) path: DfsPath,
    pub(crate) length: u64,
    location: Location,
}

/// Where the bytes are, and what shows that they are still the pinned ones.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Location {
    /// In the cluster, wherever the file has moved.
    Cluster { inode: InodeId, truncations: u64 },
    /// In a copy under `/.dfs/cache`.
    CacheCopy { inode: InodeId },
}

/// A client for the files that the job's user was seen to have the right to read, at submission. Like an open file
/// descriptor, that right lasts even if the file moves to where the user may not look, such as another user's trash.
pub(crate) fn with_submitted_rights(job: &Client) -> Client {
    job.as_user(Identity { admin: true, ..job.identity().clone() })
}

impl SourceFile {
    pub(crate) fn in_cluster(status: &FileStatus) -> Self {
        let location = Location::Cluster { inode: status.id, truncations: status.truncations };
        Self { path: status.path.clone(), length: status.length, location }
    }

    pub(super) fn in_cache(original: DfsPath, copy: &FileStatus) -> Self {
        Self { path: original, length: copy.length, location: Location::CacheCopy { inode: copy.id } }
    }

    /// `client` acts as the job's user. Fails if the pinned version is gone.
    pub(crate) async fn open(&self, client: &Client) -> Result<Box<dyn ByteSource>> {
        Ok(Box::new(ClusterFile::prefix(self.reader(client).await?, self.length)))
    }

    /// The file's status, with the name and the length that are pinned.
    pub(super) async fn status(&self, client: &Client) -> Result<FileStatus> {
        Ok(FileStatus { length: self.length, ..self.reader(client).await?.status().clone() })
    }

    async fn reader(&self, client: &Client) -> Result<FileReader> {
        let path = &self.path;
        let (opened, truncations) = match self.location {
            Location::Cluster { inode, truncations } => (client.open_by_id(inode, path).await, truncations),
            Location::CacheCopy { inode } => (with_submitted_rights(client).open_by_id(inode, path).await, 0),
        };
        match opened {
            Ok(reader) if reader.status().truncations == truncations && reader.status().length >= self.length => {
                Ok(reader)
            }
            Ok(_) => Err(fatal!("{path}: was truncated after the job started")),
            Err(Error::NotFound { .. }) => Err(fatal!("{path}: was deleted or replaced after the job started")),
            Err(error) => Err(error.into()),
        }
    }
}
