//! Why a DataNode cannot start, or must stop.

use std::io;
use std::path::{Path, PathBuf};

use dfs_types::ClusterId;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("a DataNode needs 1 to {most} directories")]
    DirectoryCount { most: usize },
    #[error("{}: {cause}", path.display())]
    Disk { path: PathBuf, cause: io::Error },
    #[error("{}: format version {found} is newer than this dfs reads ({known}); upgrade dfs", dir.display())]
    NewerFormat { dir: PathBuf, found: u32, known: u32 },
    #[error("{} and {} belong to different DataNodes", one.display(), other.display())]
    MixedDirectories { one: PathBuf, other: PathBuf },
    #[error("this DataNode's disks belong to cluster {ours}, but the NameNode's cluster is {theirs}")]
    WrongCluster { ours: ClusterId, theirs: ClusterId },
    #[error("datanode.json is damaged: it names the block pool {ours:?}, but the cluster's is {theirs:?}")]
    WrongPool { ours: String, theirs: String },
    #[error(transparent)]
    Cluster(#[from] dfs_types::Error),
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::Disk { path: path.to_owned(), cause }
    }

    /// Whether this is a disk failure. A directory that another process has locked is an operator error instead.
    pub(crate) fn is_disk_fault(&self) -> bool {
        matches!(self, Self::Disk { cause, .. } if cause.kind() != io::ErrorKind::WouldBlock)
    }
}
