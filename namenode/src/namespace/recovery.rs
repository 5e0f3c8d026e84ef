//! Lease recovery: closing a file without its writer. The replicas of its last block first agree on a length, at a new
//! stamp.

use dfs_types::blocks::Block;
use dfs_types::calls::attributes::Access;
use dfs_types::calls::writing::Closure;
use dfs_types::{BlockId, ClientName, DataNodeId, DfsPath, Error, GenStamp, InodeId, Result};

use super::{Author, BlockEvent, BlockState, Namespace};

/// A block whose replicas must agree on a length.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Recovery {
    /// At its old stamp, and the length that is known to be synced.
    pub(crate) block: Block,
    pub(crate) stamp: GenStamp,
    pub(crate) pipeline: Vec<DataNodeId>,
    pub(crate) truncate_to: Option<u64>,
}

impl Namespace {
    pub(crate) fn recovery(&self, id: BlockId) -> Option<Recovery> {
        let open = self.metadata.open_blocks.get(&id)?;
        let block = self.block(id);
        let stamp = open.recovery_stamp?;
        Some(Recovery {
            block,
            stamp,
            pipeline: open.pipeline.clone(),
            truncate_to: open.truncating.then_some(block.length),
        })
    }

    pub(crate) fn recoveries(&self) -> impl Iterator<Item = Recovery> {
        self.metadata.open_blocks.keys().filter_map(|&id| self.recovery(id))
    }

    /// The files that have a lease holder. A file under recovery is still open, but has none.
    pub(crate) fn leased_files(&self) -> impl Iterator<Item = (InodeId, &ClientName)> {
        self.metadata.lease_holders.keys().filter_map(|&id| Some((id, self.writer_of(id)?)))
    }

    pub(crate) fn holder(&self, path: &DfsPath) -> Option<&ClientName> {
        self.writer_of(self.find(path)?)
    }

    pub(super) fn writer_of(&self, file: InodeId) -> Option<&ClientName> {
        self.metadata.lease_holders.get(&file).filter(|_| self.recovery_of(file).is_none()).map(|writer| &writer.name)
    }

    pub(super) fn recovery_of(&self, file: InodeId) -> Option<Recovery> {
        self.recovery(self.last_block(file)?.id)
    }

    pub(super) fn check_closed(&self, file: InodeId, path: &DfsPath) -> Result<()> {
        match self.writer_of(file) {
            Some(holder) => Err(Error::BeingWritten { path: path.clone(), holder: holder.clone() }),
            None if self.metadata.lease_holders.contains_key(&file) => {
                Err(Error::TryAgain { reason: format!("{path}: its last block is being recovered") })
            }
            None => Ok(()),
        }
    }

    /// With a `holder`, acts only if that is who has the file.
    pub(super) fn recover_lease(
        &mut self,
        path: &DfsPath,
        holder: Option<ClientName>,
        author: Author,
    ) -> Result<Closure> {
        let file = self.resolve_file(path, Access::WRITE, author.user)?;
        if self.writer_of(file).is_some_and(|writer| holder.is_none_or(|holder| holder == *writer)) {
            self.release_lease(file, author);
        }
        Ok(if self.metadata.lease_holders.contains_key(&file) { Closure::Recovering } else { Closure::Closed })
    }

    pub(super) fn expire_lease(&mut self, file: InodeId, writer: &ClientName, author: Author) {
        if self.writer_of(file) != Some(writer) || !self.is_in_tree(file) {
            return;
        }
        if self.metadata.lease_holders[&file].temporary {
            self.delete_subtree(file, author);
        } else {
            self.release_lease(file, author);
        }
    }

    fn release_lease(&mut self, file: InodeId, author: Author) {
        match self.open_block(file) {
            Some(block) => self.begin_recovery(block.id),
            None => self.close(file, author),
        }
    }

    pub(super) fn retry_recovery(&mut self, id: BlockId) {
        if self.recovery(id).is_some() {
            self.begin_recovery(id);
        }
    }

    pub(super) fn begin_recovery(&mut self, id: BlockId) {
        let stamp = self.allocate_stamp();
        self.open_block_mut(id).recovery_stamp = Some(stamp);
        self.events.push(BlockEvent::RecoveryBegun(id));
    }

    pub(super) fn commit_recovery(&mut self, block: Block, author: Author) -> Result<()> {
        let refuse = |reason: &str| Err(Error::InvalidArgument { reason: format!("block {}: {reason}", block.id) });
        let Some(recovery) = self.recovery(block.id).filter(|recovery| recovery.stamp == block.stamp) else {
            return match self.block_state(block.id) {
                BlockState::Committed(committed) if committed == block => Ok(()),
                BlockState::Freed if block.length == 0 => Ok(()),
                _ => refuse(&format!("no recovery at stamp {} is under way", block.stamp)),
            };
        };
        let file = self.metadata.open_blocks[&block.id].file;
        let min = recovery.block.length;
        let max = recovery.truncate_to.unwrap_or(self.file(file).block_size());
        if !(min..=max).contains(&block.length) {
            return refuse(&format!("its length must be {min} to {max} bytes, not {}", block.length));
        }
        if block.length == 0 {
            self.drop_last_block(file);
        } else {
            self.commit_block(block);
        }
        self.close(file, author);
        Ok(())
    }
}
