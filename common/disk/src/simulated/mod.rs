//! A disk in memory that has a capacity, and forgets at a power cut whatever was never synced.
//!
//! Paths are absolute, and only `/` exists at first.

mod nodes;

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};

use self::nodes::{Contents, Entries, NodeId, State, name_of};
use crate::{DirEntry, DirLock, Disk, DiskFile, Space, in_use};

/// Clones are the same disk.
#[derive(Debug, Clone)]
pub struct SimulatedDisk {
    state: Arc<Mutex<State>>,
    boot: u64,
}

impl SimulatedDisk {
    pub fn new(capacity: u64) -> Self {
        let mut state = State { nodes: Vec::new(), capacity, boot: 0, changes_left: None };
        state.add(Contents::Directory(Entries::new()));
        Self { state: Arc::new(Mutex::new(state)), boot: 0 }
    }

    pub fn set_capacity(&self, capacity: u64) {
        self.state.lock().capacity = capacity;
    }

    /// Lets `changes` more writes, syncs, renames and the like succeed, and fails all that follow.
    pub fn fail_after(&self, changes: u64) {
        self.state.lock().changes_left = Some(changes);
    }

    /// Forgets whatever was never synced, and returns the disk as it is found at the next boot.
    /// This handle, its clones and its open files fail from now on, so a leftover thread can do no harm.
    #[must_use]
    pub fn power_cut(&self) -> Self {
        self.ragged_power_cut(|| false)
    }

    /// A power cut that keeps each unsynced sector, length and directory for which `survives` returns true.
    #[must_use]
    pub fn ragged_power_cut(&self, mut survives: impl FnMut() -> bool) -> Self {
        let next = self.kill_process();
        self.state.lock().nodes.iter_mut().for_each(|node| node.lose_power(&mut survives));
        next
    }

    /// Simulates a process crash: this handle fails as after a power cut, but unsynced changes stay, still unsynced.
    #[must_use]
    pub fn kill_process(&self) -> Self {
        let mut state = self.state.lock();
        state.nodes.iter_mut().for_each(|node| node.lock = Weak::new());
        state.changes_left = None;
        state.boot += 1;
        Self { state: self.state.clone(), boot: state.boot }
    }

    fn lock_for_read(&self) -> io::Result<MutexGuard<'_, State>> {
        let state = self.state.lock();
        if state.boot == self.boot { Ok(state) } else { Err(no_power()) }
    }

    fn lock_for_write(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.lock_for_read()?;
        if let Some(changes) = &mut state.changes_left {
            *changes = changes.checked_sub(1).ok_or_else(no_power)?;
        }
        Ok(state)
    }
}

fn no_power() -> io::Error {
    io::Error::other("the disk has lost power")
}

impl Disk for SimulatedDisk {
    fn create(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>> {
        let mut state = self.lock_for_write()?;
        let node = state.find(path).or_else(|_| state.link(path, Contents::File(Vec::new())))?;
        state.resize(node, 0)?;
        Ok(Arc::new(SimulatedFile { disk: self.clone(), node }))
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>> {
        Ok(Arc::new(SimulatedFile { disk: self.clone(), node: self.lock_for_read()?.find_file(path)? }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.lock_for_write()?;
        let node = state.find_file(from)?;
        state.parent_entries(to)?.insert(name_of(to)?, node);
        if from != to {
            state.parent_entries(from)?.remove(&name_of(from)?);
        }
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.lock_for_write()?;
        state.find_file(path)?;
        state.parent_entries(path)?.remove(&name_of(path)?);
        Ok(())
    }

    fn make_dir(&self, path: &Path) -> io::Result<()> {
        let mut state = self.lock_for_write()?;
        if state.find(path).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        state.link(path, Contents::Directory(Entries::new())).map(drop)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        let mut state = self.lock_for_write()?;
        let dir = state.find(path)?;
        if !state.entries(dir)?.is_empty() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        state.parent_entries(path)?.remove(&name_of(path)?);
        Ok(())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        let mut state = self.lock_for_read()?;
        let dir = state.find(dir)?;
        let entries = state.entries(dir)?.clone();
        Ok(entries.into_iter().map(|(name, node)| DirEntry { name, is_dir: state.entries(node).is_ok() }).collect())
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let mut state = self.lock_for_write()?;
        let dir = state.find(dir)?;
        state.sync(dir);
        Ok(())
    }

    fn space(&self, _dir: &Path) -> io::Result<Space> {
        let state = self.lock_for_read()?;
        Ok(Space { capacity: state.capacity, available: state.available() })
    }

    fn lock(&self, dir: &Path) -> io::Result<DirLock> {
        let mut state = self.lock_for_read()?;
        let dir = state.find(dir)?;
        if state.nodes[dir].lock.strong_count() > 0 {
            return Err(in_use());
        }
        let guard = Arc::new(());
        state.nodes[dir].lock = Arc::downgrade(&guard);
        Ok(DirLock { _guard: Box::new(guard) })
    }
}

#[derive(Debug)]
struct SimulatedFile {
    disk: SimulatedDisk,
    node: NodeId,
}

impl DiskFile for SimulatedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut state = self.disk.lock_for_read()?;
        io::Read::read(&mut state.bytes(self.node)?.get(offset as usize..).unwrap_or_default(), buffer)
    }

    /// Like a real disk that fills up, it writes the part that fits.
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut state = self.disk.lock_for_write()?;
        let length = state.bytes(self.node)?.len() as u64;
        let end = (offset + bytes.len() as u64).min(length.saturating_add(state.available())).max(offset);
        state.resize(self.node, end.max(length))?;
        let fits = &bytes[..(end - offset) as usize];
        state.bytes(self.node)?[offset as usize..end as usize].copy_from_slice(fits);
        if fits.len() == bytes.len() { Ok(()) } else { Err(ErrorKind::StorageFull.into()) }
    }

    fn length(&self) -> io::Result<u64> {
        Ok(self.disk.lock_for_read()?.bytes(self.node)?.len() as u64)
    }

    fn set_length(&self, length: u64) -> io::Result<()> {
        self.disk.lock_for_write()?.resize(self.node, length)
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.lock_for_write()?.sync(self.node);
        Ok(())
    }

    fn start_writeback(&self, _offset: u64, _length: u64) -> io::Result<()> {
        self.disk.lock_for_read().map(drop)
    }
}
