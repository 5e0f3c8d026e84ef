//! Each user's trash, `/user/NAME/.Trash`, which keeps what was deleted until it expires.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::files::{FileKind, FileStatus};
use crate::{DfsPath, InodeId};

crate::calls! {
    for Users;
    "trash": Trash => Option<DfsPath>,
    "list-trash": ListTrash => TrashPage,
    "restore": Restore => FileStatus,
    "expunge": Expunge => (),
}

/// Moves a path to the caller's trash and says where. What is in a trash already is deleted, which gives `None`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trash {
    pub path: DfsPath,
    pub recursive: bool,
}

/// Deletes what has expired in the caller's trash, or all of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Expunge {
    pub everything: bool,
}

/// A page of the deletions in the caller's trash, newest first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ListTrash {
    pub offset: usize,
    pub limit: usize,
}

impl ListTrash {
    pub const MAX_LIMIT: usize = 10_000;
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TrashPage {
    pub entries: Vec<TrashEntry>,
    /// How many deletions the trash holds.
    pub total: usize,
}

/// One deletion: a file, or a directory with all that it held.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TrashEntry {
    /// The same as before it was deleted. Unlike `location`, it never comes to mean another deletion.
    pub id: InodeId,
    /// Where it was.
    pub path: DfsPath,
    /// Where it lies in the trash.
    pub location: DfsPath,
    /// In milliseconds since the epoch.
    pub deleted: u64,
    /// `deleted`, or `replaced by job ID`.
    pub cause: String,
    /// The job whose output replaced it.
    pub job: Option<String>,
    pub kind: FileKind,
    /// The bytes at and below it.
    pub length: u64,
}

/// Moves `path` back from the caller's trash, making missing parents and replacing nothing. It may be a part of a
/// directory that was deleted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Restore {
    pub path: DfsPath,
    /// The deletion to take it from. By default, the newest that holds it.
    pub location: Option<DfsPath>,
}
