//! The replicated state: the tree of files, their blocks, and who is writing them. No I/O, clock or randomness.
//!
//! The leader runs the rules in [`ops`], which turn an [`Edit`] into a [`Transaction`]. Every member then applies that.
//!
//! Invariants:
//! - A [`Mutation`] is the only way to change it, and applying one checks no permission or quota.
//! - Ids and stamps come from counters that only rise, so a block that was allocated and that no file has is garbage.
//!   The counters jump at each start, and what they skip may belong to a newer copy of this namespace.
//! - A clone is cheap and unaffected by later edits. Checkpoints are written from one.

mod apply;
mod block_table;
mod checkpoint;
mod children;
mod content_summary;
mod deletions;
mod edit;
mod inode;
mod mutation;
mod open_files;
mod ops;
mod pending_deletes;
mod permissions;
mod principals;
mod queries;
mod resolved_path;
mod retry_cache;
mod settings;
mod skipped_ids;
mod table;
#[cfg(test)]
mod tests;
mod trash_layout;
mod tree;
mod xattr_table;

use std::fmt::Display;
use std::sync::Arc;

use dfs_types::{DfsPath, Error};

pub(crate) use self::apply::BlockEvent;
use self::block_table::BlockTable;
pub(crate) use self::block_table::{BlockState, FileBlock, Recovery};
pub(crate) use self::checkpoint::CheckpointRecord;
pub(crate) use self::content_summary::{ContentSummary, Quotas};
pub(crate) use self::deletions::Deletion;
use self::deletions::Deletions;
pub(crate) use self::edit::{Change, Edit, EditResult, NewFile, Outcome};
pub(crate) use self::inode::{Attributes, Body, File, Inode, Subtree};
pub(crate) use self::mutation::{Counters, ManualSafeMode, Mutation, Transaction};
pub(crate) use self::open_files::LeaseHolder;
use self::open_files::OpenFiles;
pub(crate) use self::ops::{Batch, trashes_to_sweep};
use self::pending_deletes::PendingDeletes;
pub(crate) use self::permissions::{STICKY, User};
pub(crate) use self::principals::PrincipalId;
pub(crate) use self::queries::{Page, RequiredAccess, Selection, SortKey};
pub(crate) use self::retry_cache::RetryCache;
use self::settings::ClusterSettings;
pub(crate) use self::skipped_ids::SkippedIds;
#[cfg(test)]
pub(crate) use self::tests::{dump, random_edit};
pub(crate) use self::trash_layout::trash_of;
use self::tree::InodeTree;
pub(crate) use self::tree::ROOT;
use self::xattr_table::XattrTable;

pub(crate) const DIRECTORY_MODE: u16 = 0o755;
pub(crate) const FILE_MODE: u16 = 0o644;
/// The group of the root, which new inodes inherit unless it is changed.
pub(crate) const SUPERGROUP: &str = "supergroup";

#[derive(Debug, Clone, Default)]
pub(crate) struct Namespace {
    tree: InodeTree,
    blocks: BlockTable,
    open_files: OpenFiles,
    xattrs: XattrTable,
    deletions: Deletions,
    pending_deletes: PendingDeletes,
    settings: Arc<ClusterSettings>,
    retry_cache: Arc<RetryCache<Outcome>>,
}

impl Namespace {
    /// A view that takes mutations without changing or copying this namespace. Drop it before this one is next changed,
    /// which would otherwise have to copy what the two share.
    pub(crate) fn overlay(&self) -> Self {
        Self {
            tree: self.tree.overlay(),
            blocks: self.blocks.overlay(),
            open_files: self.open_files.overlay(),
            xattrs: self.xattrs.overlay(),
            deletions: self.deletions.overlay(),
            pending_deletes: self.pending_deletes.clone(),
            settings: self.settings.clone(),
            retry_cache: self.retry_cache.clone(),
        }
    }

    pub(crate) fn tree(&self) -> &InodeTree {
        &self.tree
    }

    pub(crate) fn blocks(&self) -> &BlockTable {
        &self.blocks
    }

    pub(crate) fn open_files(&self) -> &OpenFiles {
        &self.open_files
    }

    pub(crate) fn xattrs(&self) -> &XattrTable {
        &self.xattrs
    }

    pub(crate) fn deletions(&self) -> &Deletions {
        &self.deletions
    }

    pub(crate) fn pending_deletes(&self) -> &PendingDeletes {
        &self.pending_deletes
    }

    pub(crate) fn settings(&self) -> &ClusterSettings {
        &self.settings
    }

    pub(crate) fn retry_cache(&self) -> &RetryCache<Outcome> {
        &self.retry_cache
    }
}

fn invalid(path: &DfsPath, reason: impl Display) -> Error {
    Error::InvalidArgument { reason: format!("{path}: {reason}") }
}
