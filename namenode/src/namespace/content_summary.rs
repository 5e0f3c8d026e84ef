//! Each directory's content summary, kept current by every edit, and the quotas that limit it.
//!
//! So a summary, a quota check and the move of a huge tree each cost one walk to the root.

use std::num::Wrapping;
use std::ops::{Add, Sub};

use dfs_protocol::calls::attributes::{Access, Summary};
use dfs_protocol::{DfsPath, Error, InodeId, Result};
use serde::{Deserialize, Serialize};

use super::inode::Body;
use super::{Namespace, User};

/// The totals of a subtree. Sums wrap, so that a difference may be negative and no claimed length can panic.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct ContentSummary {
    pub(super) files: u64,
    pub(super) directories: u64,
    pub(super) length: u64,
    /// Bytes, counting every replica.
    pub(super) space: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Quotas {
    pub(super) names: Option<u64>,
    pub(super) space: Option<u64>,
}

impl ContentSummary {
    pub(super) const FILE: Self = Self { files: 1, directories: 0, length: 0, space: 0 };

    pub(super) fn directories(directories: usize) -> Self {
        Self { directories: directories as u64, ..Self::default() }
    }

    pub(super) fn bytes(length: u64, replication: u16) -> Self {
        Self { length, space: length.wrapping_mul(replication.into()), ..Self::default() }
    }

    pub(super) fn names(self) -> u64 {
        self.files.wrapping_add(self.directories)
    }

    fn combine(self, other: Self, operation: fn(Wrapping<u64>, Wrapping<u64>) -> Wrapping<u64>) -> Self {
        let each = |ours, theirs| operation(Wrapping(ours), Wrapping(theirs)).0;
        Self {
            files: each(self.files, other.files),
            directories: each(self.directories, other.directories),
            length: each(self.length, other.length),
            space: each(self.space, other.space),
        }
    }
}

impl Add for ContentSummary {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, Add::add)
    }
}

impl Sub for ContentSummary {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, Sub::sub)
    }
}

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
