//! Every block's stamp, length and replication, and the pipelines of those under construction.
//!
//! The mutations here validate nothing. Each updates the ancestors' content summaries and emits events for the block
//! manager.

use dfs_types::blocks::Block;
use dfs_types::{BlockId, DataNodeId, GenStamp, InodeId};
use serde::{Deserialize, Serialize};

use super::content_summary::ContentSummary;
use super::{BlockEvent, FileBlock, Namespace};

/// Well above the largest block size.
const LENGTH_BITS: u32 = 48;

/// Each block stores its file's replication in spare bits. A reference to the file would cost memory.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct StoredBlock {
    stamp: GenStamp,
    replication_and_length: u64,
}

/// The last block of an open file, while it is under construction. Its stored length is what is known to be synced.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct OpenBlock {
    pub(super) file: InodeId,
    pub(super) pipeline: Vec<DataNodeId>,
    /// Set once lease recovery has begun.
    pub(super) recovery_stamp: Option<GenStamp>,
    /// The recovery must truncate the replicas to the stored length.
    pub(super) truncating: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BlockState {
    /// This namespace has not allocated the id yet.
    FutureBlock,
    UnderConstruction,
    /// Its stamp and length are final. It is complete once a DataNode reports a replica that matches.
    Committed(Block),
    /// It was deleted or abandoned, and can never come back.
    Freed,
}

impl StoredBlock {
    fn new(block: Block, replication: u16) -> Self {
        assert_eq!(block.length >> LENGTH_BITS, 0, "lengths are checked against the block size");
        Self { stamp: block.stamp, replication_and_length: u64::from(replication) << LENGTH_BITS | block.length }
    }

    fn block(self, id: BlockId) -> Block {
        Block { id, stamp: self.stamp, length: self.replication_and_length % (1 << LENGTH_BITS) }
    }

    fn replication(self) -> u16 {
        (self.replication_and_length >> LENGTH_BITS) as u16
    }
}

impl Namespace {
    pub(crate) fn block_count(&self) -> u64 {
        self.blocks.len()
    }

    pub(crate) fn committed_block_count(&self) -> u64 {
        self.blocks.len() - self.metadata.open_blocks.len() as u64
    }

    pub(crate) fn block_state(&self, id: BlockId) -> BlockState {
        match self.blocks.get(id.0) {
            Some(_) if self.metadata.open_blocks.contains_key(&id) => BlockState::UnderConstruction,
            Some(stored) => BlockState::Committed(stored.block(id)),
            None if id < self.metadata.next_block => BlockState::Freed,
            None => BlockState::FutureBlock,
        }
    }

    /// How many replicas a block should have.
    pub(crate) fn replication(&self, id: BlockId) -> Option<u16> {
        self.blocks.get(id.0).map(|stored| stored.replication())
    }

    /// A committed block, and the number of replicas that its file asks for.
    pub(crate) fn committed_block(&self, id: BlockId) -> Option<(Block, u16)> {
        let BlockState::Committed(block) = self.block_state(id) else { return None };
        Some((block, self.replication(id)?))
    }

    /// The committed blocks with their replication, in the order of their ids, starting at `from`.
    pub(crate) fn committed_blocks(&self, from: BlockId) -> impl Iterator<Item = (Block, u16)> {
        let blocks =
            self.blocks.iter_from(from.0).map(|(id, stored)| (stored.block(BlockId(id)), stored.replication()));
        blocks.filter(|(block, _)| !self.metadata.open_blocks.contains_key(&block.id))
    }

    /// A block under construction, at the length that is known to be synced, and the nodes that may hold it.
    pub(crate) fn pipeline(&self, id: BlockId) -> Option<(Block, &[DataNodeId])> {
        self.metadata.open_blocks.get(&id).map(|open| (self.block(id), open.pipeline.as_slice()))
    }

    pub(crate) fn pipelines(&self) -> impl Iterator<Item = (Block, &[DataNodeId])> {
        self.metadata.open_blocks.keys().filter_map(|&id| self.pipeline(id))
    }

    fn stored(&self, id: BlockId) -> StoredBlock {
        *self.blocks.get(id.0).expect("files refer only to blocks that exist")
    }

    pub(super) fn block(&self, id: BlockId) -> Block {
        self.stored(id).block(id)
    }

    pub(super) fn last_block(&self, file: InodeId) -> Option<Block> {
        self.inode(file).block_ids().last().map(|&id| self.block(id))
    }

    /// A file's last block, if that is under construction.
    pub(super) fn open_block(&self, file: InodeId) -> Option<Block> {
        self.last_block(file).filter(|last| self.metadata.open_blocks.contains_key(&last.id))
    }

    /// Blocks may have any lengths, so an offset is always a sum.
    pub(super) fn blocks_of(&self, file: InodeId) -> impl Iterator<Item = FileBlock> {
        self.inode(file).block_ids().iter().scan(0, |end, &id| {
            let block = self.block(id);
            let offset = *end;
            *end += block.length;
            Some(FileBlock { block, offset, pipeline: self.pipeline(id).map(|(_, nodes)| nodes.to_vec()) })
        })
    }

    pub(super) fn length_of(&self, file: InodeId) -> u64 {
        self.inode(file).block_ids().iter().map(|&id| self.block(id).length).sum()
    }

    pub(super) fn allocate_stamp(&mut self) -> GenStamp {
        let stamp = self.metadata.next_stamp;
        self.metadata.next_stamp.0 += 1;
        stamp
    }

    pub(super) fn push_block(&mut self, file: InodeId, pipeline: Vec<DataNodeId>) {
        let block = Block { id: self.metadata.next_block, stamp: self.allocate_stamp(), length: 0 };
        self.metadata.next_block.0 += 1;
        self.blocks.insert(block.id.0, StoredBlock::new(block, self.file(file).replication));
        self.file_mut(file).blocks.push(block.id);
        self.metadata
            .open_blocks
            .insert(block.id, OpenBlock { file, pipeline, recovery_stamp: None, truncating: false });
    }

    pub(super) fn reopen_block(&mut self, file: InodeId, block: Block, pipeline: Vec<DataNodeId>) {
        self.metadata
            .open_blocks
            .insert(block.id, OpenBlock { file, pipeline, recovery_stamp: None, truncating: false });
        self.events.push(BlockEvent::Reopened(block));
    }

    /// How the content summary changes if a block takes this length.
    pub(super) fn growth_to(&self, block: Block) -> ContentSummary {
        let replication = self.stored(block.id).replication();
        ContentSummary::bytes(block.length, replication)
            - ContentSummary::bytes(self.block(block.id).length, replication)
    }

    pub(super) fn update_block(&mut self, file: InodeId, block: Block) {
        self.add_to_ancestors(file, self.growth_to(block));
        self.blocks.insert(block.id.0, StoredBlock::new(block, self.stored(block.id).replication()));
    }

    /// Does nothing to a block that is committed already.
    pub(super) fn commit_block(&mut self, block: Block) {
        if let Some(open) = self.metadata.open_blocks.remove(&block.id) {
            self.update_block(open.file, block);
            self.events.push(BlockEvent::Committed(block));
        }
    }

    pub(super) fn set_block_replication(&mut self, id: BlockId, replication: u16) {
        if self.stored(id).replication() != replication {
            self.blocks.insert(id.0, StoredBlock::new(self.block(id), replication));
            self.events.push(BlockEvent::ReplicationChanged(id));
        }
    }

    pub(super) fn drop_last_block(&mut self, file: InodeId) {
        if let Some(id) = self.file_mut(file).blocks.pop() {
            self.add_to_ancestors(file, self.growth_to(Block { length: 0, ..self.block(id) }));
            self.free_block(id);
        }
    }

    pub(super) fn free_block(&mut self, id: BlockId) {
        let pipeline = self.metadata.open_blocks.remove(&id).map(|open| open.pipeline).unwrap_or_default();
        self.events.push(BlockEvent::Freed { block: self.block(id), pipeline });
        self.blocks.remove(id.0);
    }
}
