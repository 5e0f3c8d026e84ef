//! The user's trash: deleting by way of it, looking into it, and taking things back.

use dfs_types::calls::trash::{Expunge, ListTrash, Restore, Trash, TrashEntry};
use dfs_types::files::FileStatus;
use dfs_types::{DfsPath, Result};

use crate::Client;

impl Client {
    /// Like [`delete`](Self::delete), but moves the path to the user's trash, and says where it lies now.
    /// What is in a trash already is deleted for good, which gives `None`.
    pub async fn trash(&self, path: &DfsPath, recursive: bool) -> Result<Option<DfsPath>> {
        self.call(&Trash { path: path.clone(), recursive }).await
    }

    /// Deletes what has expired in the user's trash, or `everything` in it.
    pub async fn expunge(&self, everything: bool) -> Result<()> {
        self.call(&Expunge { everything }).await
    }

    /// The deletions in the user's trash, newest first.
    pub async fn list_trash(&self) -> Result<Vec<TrashEntry>> {
        let mut entries = Vec::new();
        loop {
            let page = self.call(&ListTrash { offset: entries.len(), limit: ListTrash::MAX_LIMIT }).await?;
            entries.extend(page.entries);
            if entries.len() >= page.total {
                return Ok(entries);
            }
        }
    }

    /// Puts `path` back, from the deletion at `location` or else from the newest that holds it. Missing parents are
    /// made as they were, and nothing is replaced.
    pub async fn restore(&self, path: &DfsPath, location: Option<&DfsPath>) -> Result<FileStatus> {
        self.call(&Restore { path: path.clone(), location: location.cloned() }).await
    }
}
