//! The files and directories of a simulated disk, each with its present contents and those at its last sync.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Weak;

use crate::parent_of;

pub(super) type NodeId = usize;
pub(super) type Entries = BTreeMap<OsString, NodeId>;
const ROOT: NodeId = 0;
/// The unit of atomic writes.
const SECTOR_BYTES: usize = 512;

#[derive(Debug)]
pub(super) struct State {
    pub(super) nodes: Vec<Node>,
    pub(super) capacity: u64,
    pub(super) boot: u64,
    /// How many more changes succeed before the power fails.
    pub(super) changes_left: Option<u64>,
}

#[derive(Debug)]
pub(super) struct Node {
    current: Contents,
    synced: Contents,
    pub(super) lock: Weak<()>,
}

#[derive(Debug, Clone)]
pub(super) enum Contents {
    File(Vec<u8>),
    Directory(Entries),
}

pub(super) fn name_of(path: &Path) -> io::Result<OsString> {
    Ok(path.file_name().ok_or(ErrorKind::InvalidInput)?.to_owned())
}

impl State {
    pub(super) fn add(&mut self, empty: Contents) -> NodeId {
        self.nodes.push(Node { current: empty.clone(), synced: empty, lock: Weak::new() });
        self.nodes.len() - 1
    }

    pub(super) fn find(&mut self, path: &Path) -> io::Result<NodeId> {
        let mut names = path.strip_prefix("/").map_err(|_| ErrorKind::InvalidInput)?.iter();
        names.try_fold(ROOT, |dir, name| Ok(*self.entries(dir)?.get(name).ok_or(ErrorKind::NotFound)?))
    }

    pub(super) fn find_file(&mut self, path: &Path) -> io::Result<NodeId> {
        let node = self.find(path)?;
        self.bytes(node).map(|_| node)
    }

    pub(super) fn entries(&mut self, node: NodeId) -> io::Result<&mut Entries> {
        match &mut self.nodes[node].current {
            Contents::Directory(entries) => Ok(entries),
            Contents::File(_) => Err(ErrorKind::NotADirectory.into()),
        }
    }

    pub(super) fn parent_entries(&mut self, path: &Path) -> io::Result<&mut Entries> {
        let parent = self.find(parent_of(path))?;
        self.entries(parent)
    }

    pub(super) fn bytes(&mut self, node: NodeId) -> io::Result<&mut Vec<u8>> {
        match &mut self.nodes[node].current {
            Contents::File(bytes) => Ok(bytes),
            Contents::Directory(_) => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub(super) fn link(&mut self, path: &Path, empty: Contents) -> io::Result<NodeId> {
        let node = self.add(empty);
        self.parent_entries(path)?.insert(name_of(path)?, node);
        Ok(node)
    }

    pub(super) fn sync(&mut self, node: NodeId) {
        self.nodes[node].synced = self.nodes[node].current.clone();
    }

    fn used(&self, node: NodeId) -> u64 {
        match &self.nodes[node].current {
            Contents::File(bytes) => bytes.len() as u64,
            Contents::Directory(entries) => entries.values().map(|&child| self.used(child)).sum(),
        }
    }

    pub(super) fn available(&self) -> u64 {
        self.capacity.saturating_sub(self.used(ROOT))
    }

    pub(super) fn resize(&mut self, node: NodeId, length: u64) -> io::Result<()> {
        let available = self.available();
        let bytes = self.bytes(node)?;
        if length.saturating_sub(bytes.len() as u64) > available {
            return Err(ErrorKind::StorageFull.into());
        }
        bytes.resize(length as usize, 0);
        Ok(())
    }
}

impl Node {
    /// Keeps those of the unsynced changes for which `survives` says so: each sector, the length, a directory's entries.
    pub(super) fn lose_power(&mut self, survives: &mut impl FnMut() -> bool) {
        match (&mut self.synced, &self.current) {
            (Contents::File(synced), Contents::File(current)) => {
                if synced.len() != current.len() && survives() {
                    synced.resize(current.len(), 0);
                }
                for (old, new) in synced.chunks_mut(SECTOR_BYTES).zip(current.chunks(SECTOR_BYTES)) {
                    let shared = old.len().min(new.len());
                    if old != new && survives() {
                        old[..shared].copy_from_slice(&new[..shared]);
                    }
                }
            }
            (synced, current) if survives() => *synced = current.clone(),
            _ => {}
        }
        self.current = self.synced.clone();
    }
}
