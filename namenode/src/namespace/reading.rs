//! Read-only queries: status, listings and block ranges.

use dfs_types::calls::attributes::Access;
use dfs_types::calls::namespace::{Listing, Locate};
use dfs_types::cluster::Duty;
use dfs_types::files::{FileKind, FileStatus};
use dfs_types::{ClusterId, DataNodeId, DfsPath, InodeId, Result};
use url::Url;

use super::inode::File;
use super::{FileBlock, ManualSafeMode, Namespace, User};

/// The maximum entries or blocks in one reply, which bounds how long a reader blocks edits.
const PAGE: usize = 1000;

impl Namespace {
    /// Absent only until the first edit.
    pub(crate) fn cluster(&self) -> Option<ClusterId> {
        self.metadata.cluster
    }

    pub(crate) fn scheduler(&self) -> Option<&Url> {
        self.metadata.scheduler.as_ref()
    }

    pub(crate) fn file_count(&self) -> u64 {
        self.inodes.len() - self.metadata.directories
    }

    pub(crate) fn directory_count(&self) -> u64 {
        self.metadata.directories
    }

    pub(crate) fn duty(&self, node: DataNodeId) -> Duty {
        self.metadata.duties.get(&node).copied().unwrap_or_default()
    }

    pub(crate) fn manual_safe_mode(&self) -> Option<ManualSafeMode> {
        self.metadata.manual_safe_mode
    }

    pub(crate) fn status(&self, path: &DfsPath, user: &User) -> Result<FileStatus> {
        Ok(self.file_status(self.resolve(path, user)?, path.clone()))
    }

    pub(crate) fn list(&self, path: &DfsPath, after: Option<&str>, user: &User) -> Result<Listing> {
        let dir = self.resolve(path, user)?;
        let Some(children) = self.inode(dir).children() else {
            return Ok(Listing { entries: vec![self.file_status(dir, path.clone())], remaining: 0 });
        };
        self.check_permission(dir, Access::READ | Access::EXECUTE, path, user)?;
        let (position, cursor) = self.search(dir, after.unwrap_or_default());
        let skipped = usize::from(cursor.is_some());
        let file_status = |id| Ok(self.file_status(id, path.child(self.inode(id).name.as_str())?));
        let entries =
            children.iter_from(position).skip(skipped).take(PAGE).map(file_status).collect::<Result<Vec<_>>>()?;
        Ok(Listing { remaining: children.count_from(position) - (skipped + entries.len()) as u64, entries })
    }

    /// A file, and the first page of its blocks that overlap a range.
    pub(crate) fn blocks_in_range(&self, range: &Locate, user: &User) -> Result<(FileStatus, Vec<FileBlock>)> {
        let status = self.readable_file(range, user)?;
        let blocks = self.blocks_within(status.id, range.offset, range.length).take(PAGE).collect();
        Ok((status, blocks))
    }

    pub(crate) fn readable_file(&self, range: &Locate, user: &User) -> Result<FileStatus> {
        let path = match range.id {
            Some(id) => self.path_for(id, &range.path, user)?,
            None => range.path.clone(),
        };
        Ok(self.file_status(self.resolve_file(&path, Access::READ, user)?, path))
    }

    /// The blocks of a file that overlap a range. One under construction may hold more than its stored length.
    pub(crate) fn blocks_within(&self, file: InodeId, offset: u64, length: u64) -> impl Iterator<Item = FileBlock> {
        self.blocks_of(file)
            .skip_while(move |file_block| {
                file_block.pipeline.is_none()
                    && file_block.offset < offset
                    && file_block.offset + file_block.block.length <= offset
            })
            .take_while(move |file_block| file_block.offset < offset.saturating_add(length))
    }

    pub(super) fn file_status(&self, id: InodeId, path: DfsPath) -> FileStatus {
        let inode = self.inode(id);
        FileStatus {
            path,
            id,
            kind: if inode.file().is_some() { FileKind::File } else { FileKind::Directory },
            length: self.length_of(id),
            replication: inode.file().map_or(0, |file| file.replication),
            block_size: inode.file().map_or(0, File::block_size),
            owner: self.metadata.principals.name(inode.owner).to_owned(),
            group: self.metadata.principals.name(inode.group).to_owned(),
            mode: inode.mode,
            modified: inode.modified.into(),
            accessed: inode.accessed.into(),
            children: inode.children().map_or(0, |children| children.len()),
            open: self.metadata.lease_holders.contains_key(&id),
        }
    }
}
