//! The namespace as a sequence of small records, which is what a checkpoint stores.
//!
//! Records are in memory order, so loading compares no names and sorts nothing.

use dfs_types::InodeId;
use serde::{Deserialize, Serialize};

use super::block_table::StoredBlock;
use super::inode::{Body, Inode};
use super::xattrs::Xattrs;
use super::{ManualSafeMode, Metadata, Namespace, ROOT};

/// The least that a counter advances on restore, in case the clock is wrong.
const MIN_JUMP: u64 = 1 << 36;

/// The encoding is positional: add variants at the end, and never change one.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum CheckpointRecord {
    Metadata(Box<Metadata>),
    Inode(u64, Inode),
    /// The next run of a directory's entries.
    Children(u64, Vec<InodeId>),
    Block(u64, StoredBlock),
    Xattrs(u64, Xattrs),
}

impl Namespace {
    pub(crate) fn checkpoint_records(&self) -> impl Iterator<Item = CheckpointRecord> {
        let inodes = self.inodes.iter().flat_map(|(id, inode)| {
            let runs = inode.children().into_iter().flat_map(|children| children.runs());
            [CheckpointRecord::Inode(id, inode.clone())]
                .into_iter()
                .chain(runs.map(move |run| CheckpointRecord::Children(id, run.to_vec())))
        });
        let blocks = self.blocks.iter().map(|(id, block)| CheckpointRecord::Block(id, *block));
        let xattrs = self.xattrs.iter().map(|(id, xattrs)| CheckpointRecord::Xattrs(id, xattrs.clone()));
        [CheckpointRecord::Metadata(Box::new(self.metadata.clone()))]
            .into_iter()
            .chain(inodes)
            .chain(blocks)
            .chain(xattrs)
    }

    /// Adds the next of [`Namespace::checkpoint_records`] to a namespace that began empty.
    pub(crate) fn load_record(&mut self, record: CheckpointRecord) -> Result<(), &'static str> {
        match record {
            CheckpointRecord::Metadata(metadata) => self.metadata = *metadata,
            CheckpointRecord::Inode(id, inode) => self.inodes.insert(id, inode),
            CheckpointRecord::Children(id, run) => match self.inodes.get_mut(id).map(|inode| &mut inode.body) {
                Some(Body::Directory(directory)) if !run.is_empty() => directory.children.push_run(run),
                _ => return Err("it lists entries for something that is not a directory"),
            },
            CheckpointRecord::Block(id, block) => self.blocks.insert(id, block),
            CheckpointRecord::Xattrs(id, xattrs) => self.xattrs.insert(id, xattrs),
        }
        Ok(())
    }

    /// Checks, after the last record, that the metadata was loaded and that no inode is missing from the tree.
    pub(crate) fn check_complete(&self) -> Result<(), &'static str> {
        let whole = match self.inodes.get(ROOT.0) {
            Some(_) => self.cluster().is_some() && self.content_summary(ROOT).names() <= self.inodes.len(),
            None => self.cluster().is_none(),
        };
        if whole { Ok(()) } else { Err("a part of it is missing") }
    }

    /// Prepares a namespace from a backup, at `now` in milliseconds. Its counters jump past every id allocated since
    /// the backup, provided that the cluster used under a million ids a second.
    pub(crate) fn prepare_restored(&mut self, now: u64) {
        let jump = |counter: &mut u64| *counter = (now * 1000).max(*counter + MIN_JUMP);
        let metadata = &mut self.metadata;
        jump(&mut metadata.next_inode.0);
        jump(&mut metadata.next_block.0);
        jump(&mut metadata.next_stamp.0);
        jump(&mut metadata.scheduler_epoch.0);
        metadata.manual_safe_mode = Some(ManualSafeMode::Restored);
        metadata.scheduler = None;
    }
}
