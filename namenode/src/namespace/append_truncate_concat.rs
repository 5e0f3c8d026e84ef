//! The rules for changing the bytes of a closed file: append, truncate and concat.

use std::collections::BTreeSet;

use dfs_types::blocks::Block;
use dfs_types::calls::attributes::Access;
use dfs_types::calls::writing::{Closure, Concat};
use dfs_types::{ClientName, DataNodeId, DfsPath, Error, InodeId, Result};

use super::content_summary::ContentSummary;
use super::inode::BlockList;
use super::writing::MAX_BLOCKS_PER_FILE;
use super::{Author, FileBlock, LeaseHolder, Namespace, Outcome, invalid};

/// A committed block, and the nodes that held it when the edit was proposed.
pub(super) type BlockWithHolders = (Block, Vec<DataNodeId>);

impl Namespace {
    /// The last block of a closed file, if it has room.
    pub(crate) fn block_to_fill(&self, path: &DfsPath) -> Option<FileBlock> {
        let id = self.find(path).filter(|id| !self.metadata.lease_holders.contains_key(id))?;
        self.blocks_of(id).last().filter(|last| last.block.length < self.file(id).block_size())
    }

    /// The block of a closed file that has bytes on both sides of `length`.
    pub(crate) fn block_to_cut(&self, path: &DfsPath, length: u64) -> Option<FileBlock> {
        let id = self.find(path).filter(|id| !self.metadata.lease_holders.contains_key(id))?;
        self.blocks_of(id)
            .find(|file_block| file_block.offset < length && length < file_block.offset + file_block.block.length)
    }

    pub(super) fn append(
        &mut self,
        path: DfsPath,
        writer: ClientName,
        last: Option<BlockWithHolders>,
        author: Author,
    ) -> Result<Outcome> {
        let id = self.closed_file(&path, Access::WRITE, author)?;
        self.check_quotas(id, ContentSummary::bytes(1, self.file(id).replication), None, &path)?;
        if let Some((block, pipeline)) = last {
            if self.last_block(id) != Some(block) {
                return Err(concurrent_change(&path));
            }
            self.reopen_block(id, block, pipeline);
        }
        self.metadata.lease_holders.insert(id, LeaseHolder { name: writer, temporary: false });
        let reopened = self.blocks_of(id).last().filter(|last| last.pipeline.is_some());
        Ok(Outcome::Reopened(self.file_status(id, path), reopened))
    }

    pub(super) fn truncate(
        &mut self,
        path: &DfsPath,
        length: u64,
        writer: ClientName,
        cut: Option<BlockWithHolders>,
        author: Author,
    ) -> Result<Closure> {
        let id = self.resolve_file(path, Access::WRITE, author.user)?;
        let current = self.length_of(id);
        if length == current && self.recovery_of(id).is_some_and(|recovery| recovery.truncate_to.is_some()) {
            return Ok(Closure::Recovering);
        }
        self.check_closed(id, path)?;
        if length > current {
            return Err(invalid(path, format!("cannot truncate to {length} bytes, since it has only {current}")));
        }
        if self.block_to_cut(path, length).map(|file_block| file_block.block) != cut.as_ref().map(|(block, _)| *block) {
            return Err(concurrent_change(path));
        }
        if length == current {
            return Ok(Closure::Closed);
        }
        for _ in 0..self.blocks_of(id).filter(|file_block| file_block.offset >= length).count() {
            self.drop_last_block(id);
        }
        self.inode_mut(id).modified = author.at.into();
        let Some((block, pipeline)) = cut else { return Ok(Closure::Closed) };
        self.metadata.lease_holders.insert(id, LeaseHolder { name: writer, temporary: false });
        self.reopen_block(id, block, pipeline);
        self.update_block(id, Block { length: block.length - (self.length_of(id) - length), ..block });
        self.open_block_mut(block.id).truncating = true;
        self.begin_recovery(block.id);
        Ok(Closure::Recovering)
    }

    pub(super) fn concat(&mut self, Concat { target, sources }: Concat, author: Author) -> Result<()> {
        let id = self.closed_file(&target, Access::WRITE, author)?;
        let sources = self.sources_for(id, &target, &sources, author)?;
        let replication = self.file(id).replication;
        let gained = ContentSummary::bytes(sources.iter().map(|&source| self.length_of(source)).sum(), replication);
        self.check_quotas(
            id,
            sources.iter().fold(gained, |net, &source| net - self.content_summary(source)),
            None,
            &target,
        )?;
        for source in sources {
            self.delete_subtree(source, author);
            for &block in std::mem::replace(&mut self.file_mut(source).blocks, BlockList::Empty).as_slice() {
                self.file_mut(id).blocks.push(block);
                self.set_block_replication(block, replication);
            }
        }
        self.add_to_ancestors(id, gained);
        self.inode_mut(id).modified = author.at.into();
        Ok(())
    }

    /// HDFS's rules, which its contract tests check.
    fn sources_for(&self, id: InodeId, target: &DfsPath, paths: &[DfsPath], author: Author) -> Result<Vec<InodeId>> {
        let mut seen = BTreeSet::from([id]);
        let mut blocks = self.inode(id).block_ids().len();
        let check = |path| {
            let source = self.closed_file(path, Access::READ, author)?;
            self.check_unlink_permission(source, path, author.user)?;
            blocks += self.inode(source).block_ids().len();
            let reason = if !seen.insert(source) {
                "it is named twice".to_owned()
            } else if self.inode(source).parent != self.inode(id).parent {
                "it is in another directory".to_owned()
            } else if self.length_of(source) == 0 {
                "it is empty".to_owned()
            } else if self.file(source).block_size() > self.file(id).block_size() {
                "its block size is larger".to_owned()
            } else if blocks > MAX_BLOCKS_PER_FILE {
                format!("a file has at most {MAX_BLOCKS_PER_FILE} blocks")
            } else {
                return Ok(source);
            };
            Err(invalid(path, format!("cannot be joined to {target}: {reason}")))
        };
        paths.iter().map(check).collect()
    }

    fn closed_file(&self, path: &DfsPath, access: Access, author: Author) -> Result<InodeId> {
        let id = self.resolve_file(path, access, author.user)?;
        self.check_closed(id, path).map(|()| id)
    }
}

fn concurrent_change(path: &DfsPath) -> Error {
    Error::TryAgain { reason: format!("{path}: another call has just changed it") }
}
