//! Format 1's append, truncate, concat and lease recovery.

use std::collections::BTreeSet;

use dfs_types::blocks::Block;
use dfs_types::calls::writing::CloseStatus;
use dfs_types::{BlockId, ClientName, DataNodeId, DfsPath, InodeId};

use super::checks::{READ, WRITE};
use super::writing::MAX_BLOCKS_PER_FILE;
use super::{Replay, require};
use crate::namespace::{Attributes, BlockState, ContentSummary, LeaseHolder, Mutation, Outcome};

type BlockWithHolders = (Block, Vec<DataNodeId>);

impl Replay<'_> {
    fn closed(&mut self, file: InodeId) -> Option<InodeId> {
        require(self.namespace.writer_of(file).is_none())?;
        self.require_or_retry(!self.namespace.open_files().contains(file)).map(|()| file)
    }

    fn touch(&mut self, file: InodeId) {
        self.emit(Mutation::SetAttributes(file, Attributes { modified: Some(self.now), ..Attributes::default() }));
    }

    pub(super) fn append(
        &mut self,
        path: DfsPath,
        name: ClientName,
        last: Option<BlockWithHolders>,
    ) -> Option<Outcome> {
        let file = self.closed(self.resolve_file(&path, WRITE)?)?;
        self.fits(file, self.one_more_byte(file), None)?;
        if let Some((block, pipeline)) = last {
            self.require_or_retry(self.namespace.last_block(file) == Some(block))?;
            self.emit(Mutation::ReopenBlock { file, id: block.id, pipeline });
        }
        self.emit(Mutation::Open(file, LeaseHolder { name, temporary: false }));
        let reopened = self.namespace.blocks_of(file).last().filter(|last| last.pipeline.is_some());
        Some(Outcome::Reopened(self.namespace.file_status(file, path), reopened))
    }

    pub(super) fn truncate(
        &mut self,
        path: &DfsPath,
        length: u64,
        name: ClientName,
        cut: Option<BlockWithHolders>,
    ) -> Option<CloseStatus> {
        let file = self.resolve_file(path, WRITE)?;
        let current = self.namespace.length_of(file);
        let is_truncating = self.namespace.recovery_of(file).is_some_and(|recovery| recovery.truncate_to.is_some());
        if length == current && is_truncating {
            return Some(CloseStatus::Recovering);
        }
        self.closed(file)?;
        require(length <= current)?;
        let inside =
            self.namespace.blocks_of(file).find(|at| at.offset < length && length < at.offset + at.block.length);
        self.require_or_retry(inside.as_ref().map(|at| at.block) == cut.as_ref().map(|(block, _)| *block))?;
        if length < current {
            let count = self.namespace.blocks_of(file).filter(|at| at.offset >= length).count();
            self.emit(Mutation::RemoveBlocks { file, count });
            self.touch(file);
        }
        let Some((inside, (Block { id, .. }, pipeline))) = inside.zip(cut) else { return Some(CloseStatus::Closed) };
        self.emit(Mutation::Open(file, LeaseHolder { name, temporary: false }));
        self.emit(Mutation::ReopenBlock { file, id, pipeline });
        self.emit(Mutation::SetBlockLength(id, length - inside.offset));
        self.begin_recovery(id, true);
        Some(CloseStatus::Recovering)
    }

    pub(super) fn concat(&mut self, target: &DfsPath, paths: &[DfsPath]) -> Option<()> {
        let file = self.closed(self.resolve_file(target, WRITE)?)?;
        let (mut sources, mut seen) = (Vec::new(), BTreeSet::from([file]));
        let mut blocks = self.namespace.tree().inode(file).block_ids().len();
        let mut growth = ContentSummary::default();
        for path in paths {
            let source = self.closed(self.resolve_file(path, READ)?)?;
            self.may_unlink(source)?;
            let (tree, length) = (self.namespace.tree(), self.namespace.length_of(source));
            blocks += tree.inode(source).block_ids().len();
            require(seen.insert(source) && length > 0 && blocks <= MAX_BLOCKS_PER_FILE)?;
            require(tree.inode(source).parent == tree.inode(file).parent)?;
            require(tree.file(source).block_size() <= tree.file(file).block_size())?;
            let gained = ContentSummary::bytes(length, tree.file(file).replication);
            growth = growth + gained - self.namespace.content_summary(source);
            sources.push(source);
        }
        self.fits(file, growth, None)?;
        for source in sources {
            self.remove(source);
            self.emit(Mutation::MoveBlocks { from: source, to: file });
        }
        self.touch(file);
        Some(())
    }

    pub(super) fn recover_lease(&mut self, path: &DfsPath, holder: Option<ClientName>) -> Option<CloseStatus> {
        let file = self.resolve_file(path, WRITE)?;
        if self.namespace.writer_of(file).is_some_and(|writer| holder.is_none_or(|holder| holder == *writer)) {
            self.release_lease(file);
        }
        Some(if self.namespace.open_files().contains(file) { CloseStatus::Recovering } else { CloseStatus::Closed })
    }

    pub(super) fn expire_lease(&mut self, file: InodeId, writer: &ClientName) {
        if !self.namespace.tree().contains(file) || self.namespace.writer_of(file) != Some(writer) {
            return;
        }
        match self.namespace.open_files().get(file) {
            Some(LeaseHolder { temporary: true, .. }) => self.remove(file),
            _ => self.release_lease(file),
        }
    }

    fn release_lease(&mut self, file: InodeId) {
        match self.namespace.block_under_construction(file) {
            Some(block) => self.begin_recovery(block.id, false),
            None => self.emit(Mutation::Close(file)),
        }
    }

    fn begin_recovery(&mut self, id: BlockId, truncating: bool) {
        self.emit(Mutation::BeginRecovery { id, stamp: self.namespace.blocks().next_stamp(), truncating });
    }

    pub(super) fn retry_recovery(&mut self, id: BlockId) {
        if let Some(recovery) = self.namespace.blocks().recovery(id) {
            self.begin_recovery(id, recovery.truncate_to.is_some());
        }
    }

    pub(super) fn commit_recovery(&mut self, block: Block) -> Option<()> {
        let blocks = self.namespace.blocks();
        let Some(recovery) = blocks.recovery(block.id).filter(|recovery| recovery.stamp == block.stamp) else {
            let state = blocks.state(block.id);
            return require(state == BlockState::Committed(block) || (state == BlockState::Freed && block.length == 0));
        };
        let file = blocks.file_writing(block.id)?;
        let max = recovery.truncate_to.unwrap_or(self.namespace.tree().file(file).block_size());
        require((recovery.block.length..=max).contains(&block.length))?;
        self.emit(if block.length == 0 {
            Mutation::RemoveBlocks { file, count: 1 }
        } else {
            Mutation::CommitBlock(block)
        });
        self.emit(Mutation::Close(file));
        Some(())
    }
}
