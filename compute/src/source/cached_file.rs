//! A file's copy under `/.dfs/cache`, and the client that may read it.

use dfs_client::Client;
use dfs_types::DfsPath;
use serde::{Deserialize, Serialize};

use super::file::as_admin;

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
        as_admin(job)
    }
}
