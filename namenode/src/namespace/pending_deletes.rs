//! Frees deleted inodes and their blocks a batch at a time, so that deleting a huge tree does not block other calls.

use dfs_types::InodeId;

use super::Namespace;
use super::inode::Body;

/// How many inodes and blocks one edit frees: a few milliseconds' work.
pub(super) const FREE_BATCH: usize = 2048;

impl Namespace {
    /// Whether a [`Change::FreeDeleted`](super::Change::FreeDeleted) has anything to do.
    pub(crate) fn has_pending_deletes(&self) -> bool {
        !self.metadata.pending_deletes.is_empty()
    }

    pub(super) fn free_pending_deletes(&mut self) {
        for _ in 0..FREE_BATCH {
            let Some(&id) = self.metadata.pending_deletes.last() else { return };
            match &mut self.inode_mut(id).body {
                Body::File(file) => match file.blocks.pop() {
                    Some(block) => self.free_block(block),
                    None => self.free_last_pending(id),
                },
                Body::Directory(directory) => match directory.children.pop_run() {
                    Some(run) => self.metadata.pending_deletes.extend(run),
                    None => self.free_last_pending(id),
                },
            }
        }
    }

    fn free_last_pending(&mut self, id: InodeId) {
        self.metadata.pending_deletes.pop();
        self.metadata.lease_holders.remove(&id);
        self.metadata.quotas.remove(&id);
        self.metadata.directories -= u64::from(self.is_dir(id));
        self.xattrs.remove(id.0);
        self.inodes.remove(id.0);
    }
}
