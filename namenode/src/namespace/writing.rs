//! The life of a file that is being written: create it, add blocks one by one, recover their pipelines, complete it.
//!
//! A block's length is committed only as the writer states it. Repeating a call with the same arguments is harmless.

use dfs_types::blocks::Block;
use dfs_types::calls::attributes::Access;
use dfs_types::calls::namespace::{Destination, OpenFile};
use dfs_types::calls::writing::{Fsync, NewStamp, UpdatePipeline};
use dfs_types::files::FileStatus;
use dfs_types::{BlockId, ClientName, DataNodeId, DfsPath, Error, InodeId, Result};

use super::block_table::OpenBlock;
use super::content_summary::ContentSummary;
use super::inode::{Body, File};
use super::{Author, BlockEvent, DIRECTORY_MODE, FileBlock, LeaseHolder, Namespace, NewFile, User, invalid};

/// Calls on a file take time in proportion to its blocks. This allows 128 TiB at the default block size.
pub(super) const MAX_BLOCKS_PER_FILE: usize = 1 << 20;

impl Namespace {
    /// Without a `parents_mode`, missing parents inherit the mode of the deepest existing ancestor.
    pub(super) fn create(&mut self, new: NewFile, parents_mode: Option<u16>, author: Author) -> Result<FileStatus> {
        let resolved = self.resolve_entry(&new.path, new.parents, author.user)?;
        if let Some(old) = resolved.existing {
            let path = new.path.clone();
            if self.is_dir(old) {
                return Err(Error::IsADirectory { path });
            }
            if !new.overwrite {
                return Err(match self.writer_of(old) {
                    Some(holder) => Error::BeingWritten { path, holder: holder.clone() },
                    None => Error::AlreadyExists { path },
                });
            }
            self.check_permission(old, Access::WRITE, &path, author.user)?;
        }
        self.check_new(&resolved, ContentSummary::FILE, author.user)?;
        let dir =
            self.prepare_parent(&resolved, parents_mode.unwrap_or_else(|| self.inherited_mode(&resolved)), author);
        let body = Body::File(File::new(new.replication, new.block_size));
        let id = self.add(dir, new.path.name(), new.mode, body, author);
        self.metadata.lease_holders.insert(id, LeaseHolder { name: new.writer, temporary: new.temporary });
        Ok(self.file_status(id, new.path))
    }

    pub(super) fn add_block(
        &mut self,
        open: &OpenFile,
        previous: Option<Block>,
        pipeline: Vec<DataNodeId>,
    ) -> Result<FileBlock> {
        let file = self.leased_file(open)?;
        let before_last = file.blocks.as_slice().iter().nth_back(1).map(|&id| self.block(id));
        let repeated = self.open_block(open.id).is_some_and(|last| last.length == 0)
            && (previous.is_none() || previous == before_last);
        if !repeated {
            if file.blocks.as_slice().len() >= MAX_BLOCKS_PER_FILE {
                let limit = format!("a file has at most {MAX_BLOCKS_PER_FILE} blocks; use a larger block size");
                return Err(invalid(&open.path, limit));
            }
            // There must be room for the new block's first byte.
            let growth = self.check_last(open, previous)? + ContentSummary::bytes(1, file.replication);
            self.check_quotas(open.id, growth, None, &open.path)?;
            if let Some(previous) = previous {
                self.commit_block(previous);
            }
            self.push_block(open.id, pipeline);
        }
        Ok(self.blocks_of(open.id).last().expect("the file has the new block"))
    }

    pub(super) fn abandon_block(&mut self, open: &OpenFile, block: Block) -> Result<()> {
        if !self.leased_file(open)?.blocks.as_slice().contains(&block.id) {
            return Ok(());
        }
        if self.open_block(open.id).is_none_or(|last| last.id != block.id || last.length > 0) {
            return Err(invalid(
                &open.path,
                format!("block {} holds synced data, so it cannot be abandoned", block.id),
            ));
        }
        self.drop_last_block(open.id);
        Ok(())
    }

    pub(super) fn new_stamp(&mut self, NewStamp { file, block }: NewStamp) -> Result<FileBlock> {
        let file_block = self.being_written(&file, block.id)?;
        let length = block.length.max(file_block.block.length);
        Ok(FileBlock { block: Block { id: block.id, stamp: self.allocate_stamp(), length }, ..file_block })
    }

    /// The stored length stays, since what the new pipeline holds beyond it may not be synced.
    pub(super) fn update_pipeline(&mut self, UpdatePipeline { file, new, nodes, .. }: UpdatePipeline) -> Result<()> {
        let FileBlock { block: stored, pipeline, .. } = self.being_written(&file, new.id)?;
        if stored.stamp == new.stamp && pipeline.as_ref() == Some(&nodes) {
            return Ok(());
        }
        if new.stamp <= stored.stamp || new.stamp >= self.metadata.next_stamp || new.length < stored.length {
            let rule = "a newly reserved stamp, and every byte that was synced";
            return Err(invalid(&file.path, format!("a new pipeline for block {} needs {rule}", new.id)));
        }
        let block = Block { stamp: new.stamp, ..stored };
        self.update_block(file.id, block);
        self.open_block_mut(block.id).pipeline = nodes;
        self.events.push(BlockEvent::Restamped(block));
        Ok(())
    }

    pub(super) fn fsync(&mut self, Fsync { file, last }: Fsync) -> Result<()> {
        self.leased_file(&file)?;
        let Some(last) = last else { return Ok(()) };
        self.check_quotas(file.id, self.check_last(&file, Some(last))?, None, &file.path)?;
        self.update_block(file.id, last);
        Ok(())
    }

    pub(super) fn complete(
        &mut self,
        open: &OpenFile,
        last: Option<Block>,
        rename: Option<Destination>,
        author: Author,
    ) -> Result<FileStatus> {
        let path = self.path_of(open.id, &open.path)?;
        let rename = rename.filter(|to| to.path != path);
        let closed = !self.is_dir(open.id) && !self.metadata.lease_holders.contains_key(&open.id);
        if closed && rename.is_none() && self.last_block(open.id) == last {
            return self.path_for(open.id, &open.path, author.user).map(|path| self.file_status(open.id, path));
        }
        let growth = self.check_last(open, last)?;
        match &rename {
            Some(to) => {
                let resolved = self.resolve_move(open.id, &path, to, growth, author.user)?;
                self.move_to(open.id, &resolved, DIRECTORY_MODE, author);
            }
            None => self.check_quotas(open.id, growth, None, &open.path)?,
        }
        if let Some(last) = last {
            self.commit_block(last);
        }
        self.close(open.id, author);
        Ok(self.file_status(open.id, rename.map_or(path, |to| to.path)))
    }

    pub(super) fn close(&mut self, file: InodeId, author: Author) {
        self.metadata.lease_holders.remove(&file);
        self.inode_mut(file).modified = author.at.into();
    }

    /// The replication and block size of a file, for its writer only.
    pub(crate) fn layout(&self, open: &OpenFile) -> Result<(u16, u64)> {
        self.leased_file(open).map(|file| (file.replication, file.block_size()))
    }

    /// The block under construction, for its writer only.
    pub(crate) fn being_written(&self, open: &OpenFile, id: BlockId) -> Result<FileBlock> {
        self.leased_file(open)?;
        let last = self.block_being_written(open).filter(|last| last.block.id == id);
        last.ok_or_else(|| invalid(&open.path, format!("block {id} is not being written")))
    }

    /// The file whose last block, still under construction, is `block`.
    pub(crate) fn file_writing(&self, block: BlockId, writer: ClientName, user: &User) -> Result<OpenFile> {
        let open = self.metadata.open_blocks.get(&block).filter(|open| self.is_in_tree(open.file));
        let reason = format!("block {block} is no longer being written: its file was closed or deleted");
        let id = open.ok_or(Error::InvalidArgument { reason })?.file;
        // The path only names the file in errors.
        Ok(OpenFile { path: self.path_for(id, &DfsPath::root(), user).unwrap_or_else(|_| DfsPath::root()), id, writer })
    }

    /// The block under construction, if the writer still holds its file and that has one.
    pub(crate) fn block_being_written(&self, open: &OpenFile) -> Option<FileBlock> {
        self.leased_file(open).ok()?;
        self.blocks_of(open.id).last().filter(|last| last.pipeline.is_some())
    }

    pub(super) fn open_block_mut(&mut self, id: BlockId) -> &mut OpenBlock {
        self.metadata.open_blocks.get_mut(&id).expect("the block was found to be under construction")
    }

    fn leased_file(&self, open: &OpenFile) -> Result<&File> {
        if !self.is_in_tree(open.id) {
            return Err(Error::NotFound { path: open.path.clone() });
        }
        if self.writer_of(open.id) != Some(&open.writer) {
            return Err(Error::NotTheWriter { path: open.path.clone() });
        }
        Ok(self.file(open.id))
    }

    /// Validates the last block that the writer claims, and returns the file's growth. A writer that has appended
    /// nothing yet may omit a committed last block.
    fn check_last(&self, open: &OpenFile, claimed: Option<Block>) -> Result<ContentSummary> {
        let block_size = self.leased_file(open)?.block_size();
        match (self.open_block(open.id), claimed) {
            (Some(stored), Some(claimed))
                if (stored.id, stored.stamp) == (claimed.id, claimed.stamp)
                    && (stored.length..=block_size).contains(&claimed.length) =>
            {
                Ok(self.growth_to(claimed))
            }
            (None, _) if claimed.is_none() || claimed == self.last_block(open.id) => Ok(ContentSummary::default()),
            _ => Err(invalid(&open.path, "the writer's last block is not the file's")),
        }
    }
}
