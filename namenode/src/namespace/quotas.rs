//! Keeps each directory's content summary current on every edit, and checks quotas against it.
//!
//! So a summary, a quota check and the move of a huge tree each cost one walk to the root.

use dfs_types::calls::attributes::{Access, Summary};
use dfs_types::{DfsPath, Error, InodeId, Result};

use super::content_summary::ContentSummary;
use super::inode::Body;
use super::{Namespace, User};

impl Namespace {
    pub(crate) fn summary(&self, path: &DfsPath, user: &User) -> Result<Summary> {
        let id = self.resolve(path, user)?;
        if self.is_dir(id) {
            self.check_permission(id, Access::READ | Access::EXECUTE, path, user)?;
        }
        let ContentSummary { files, directories, length, space } = self.content_summary(id);
        let quotas = self.metadata.quotas.get(&id).copied().unwrap_or_default();
        Ok(Summary { files, directories, length, space, name_quota: quotas.names, space_quota: quotas.space })
    }

    pub(super) fn content_summary(&self, id: InodeId) -> ContentSummary {
        match &self.inode(id).body {
            Body::Directory(directory) => *directory.content_summary,
            Body::File(file) => ContentSummary::FILE + ContentSummary::bytes(self.length_of(id), file.replication),
        }
    }

    /// Records that `id` has grown, in every directory above it.
    pub(super) fn add_to_ancestors(&mut self, id: InodeId, growth: ContentSummary) {
        let mut above = self.inode(id).parent;
        while let Some(inode) = self.inodes.get_mut(above.0)
            && let Body::Directory(directory) = &mut inode.body
        {
            *directory.content_summary = *directory.content_summary + growth;
            above = inode.parent;
        }
    }

    /// Checks the quotas at and above `id`. The `moved` inode is already counted in its own ancestors. A directory that
    /// is over its quota may still shrink.
    pub(super) fn check_quotas(
        &self,
        id: InodeId,
        growth: ContentSummary,
        moved: Option<InodeId>,
        path: &DfsPath,
    ) -> Result<()> {
        for dir in self.self_and_ancestors(id) {
            let Some(quotas) = self.metadata.quotas.get(&dir) else { continue };
            let inside = moved.filter(|&moved| self.self_and_ancestors(moved).any(|above| above == dir));
            let before = self.content_summary(dir);
            let after = before + growth - inside.map(|moved| self.content_summary(moved)).unwrap_or_default();
            let passed = |quota: Option<u64>, before: u64, after: u64| quota.filter(|&quota| after > quota.max(before));
            if let Some(quota) = passed(quotas.names, before.names(), after.names()) {
                return Err(Error::NameQuotaExceeded {
                    path: path.clone(),
                    directory: self.path_of(dir, path)?,
                    quota,
                });
            }
            if let Some(quota) = passed(quotas.space, before.space, after.space) {
                let directory = self.path_of(dir, path)?;
                return Err(Error::SpaceQuotaExceeded { path: path.clone(), directory, quota });
            }
        }
        Ok(())
    }
}
