//! One data directory, and the names of the replicas in it.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use dfs_disk::{DirLock, Disk};
use dfs_protocol::calls::datanode::ReplicaState;
use dfs_protocol::{BlockId, GenStamp};
use parking_lot::Mutex;

use super::files::ReplicaFiles;
use super::index::{Entry, Serial};
use super::layout::{self, BLOCKS_DIR, META_HEADER, SHELVES, copy_names, data_name, meta_name};
use super::shared_sync::SharedSync;
use crate::Error;

#[derive(Debug)]
pub(super) struct Volume {
    pub(super) disk: Arc<dyn Disk>,
    pub(super) dir: PathBuf,
    /// Something has failed here since the disk was last probed.
    pub(super) troubled: AtomicBool,
    /// The subdirectories whose own names are known to be synced.
    durable_shelves: Mutex<HashSet<PathBuf>>,
    /// One for each subdirectory.
    shelf_syncs: Vec<SharedSync>,
    _lock: DirLock,
}

impl Volume {
    pub(super) fn claim(disk: Arc<dyn Disk>, dir: &Path) -> Result<Self, Error> {
        let lock = disk.ensure_dir(dir).and_then(|()| disk.lock(dir)).map_err(Error::at(dir))?;
        let troubled = AtomicBool::new(false);
        let durable_shelves = Mutex::default();
        let shelf_syncs = (0..SHELVES).map(|_| SharedSync::default()).collect();
        Ok(Self { disk, dir: dir.to_owned(), troubled, durable_shelves, shelf_syncs, _lock: lock })
    }

    pub(super) fn create(&self, block: BlockId, stamp: GenStamp) -> io::Result<ReplicaFiles> {
        self.create_files(block, [data_name(block), meta_name(block, stamp, ReplicaState::BeingWritten)])
    }

    pub(super) fn create_copy(&self, block: BlockId, serial: Serial) -> io::Result<ReplicaFiles> {
        self.create_files(block, copy_names(serial.0))
    }

    fn create_files(&self, block: BlockId, names: [String; 2]) -> io::Result<ReplicaFiles> {
        let shelf = self.shelf(block);
        if !self.durable_shelves.lock().contains(&shelf) {
            // Never the directories above: a data directory that has gone must not come back empty.
            unless(ErrorKind::AlreadyExists, self.disk.make_dir(&shelf))?;
            self.disk.sync_dir(&self.dir.join(BLOCKS_DIR))?;
            self.durable_shelves.lock().insert(shelf.clone());
        }
        let create = || {
            let meta = self.disk.create(&shelf.join(&names[1]))?;
            meta.write_all_at(&META_HEADER, 0)?;
            Ok(ReplicaFiles { meta, data: self.disk.create(&shelf.join(&names[0]))? })
        };
        create().or_else(|error| {
            self.durable_shelves.lock().remove(&shelf);
            self.remove_files(block, &names).and(Err(error))
        })
    }

    pub(super) fn open(&self, block: BlockId, entry: Entry) -> io::Result<ReplicaFiles> {
        Ok(ReplicaFiles { data: self.disk.open(&self.data(block))?, meta: self.disk.open(&self.meta(block, entry))? })
    }

    pub(super) fn lacks_data(&self, block: BlockId) -> bool {
        self.disk.open(&self.data(block)).is_err_and(|error| error.kind() == ErrorKind::NotFound)
    }

    pub(super) fn relabel(&self, block: BlockId, old: Entry, new: Entry) -> io::Result<()> {
        self.disk.rename(&self.meta(block, old), &self.meta(block, new))
    }

    /// Gives a synced copy the names of a replica, durably, in place of any `old` one on this volume.
    ///
    /// A crash half-way leaves the new data under the old checksums, which is no worse a replica than the old was.
    pub(super) fn install_copy(&self, block: BlockId, new: Entry, old: Option<Entry>) -> io::Result<()> {
        let [data, sums] = copy_names(new.serial.0).map(|name| self.shelf(block).join(name));
        self.disk.rename(&data, &self.data(block))?;
        if old.is_some() {
            self.sync_names(block)?;
        }
        self.disk.rename(&sums, &self.meta(block, new))?;
        self.sync_names(block)?;
        match old.map(|old| self.meta(block, old)) {
            Some(superseded) if superseded != self.meta(block, new) => {
                unless(ErrorKind::NotFound, self.disk.remove(&superseded))
            }
            _ => Ok(()),
        }
    }

    /// Makes the names of a replica's files durable.
    pub(super) fn sync_names(&self, block: BlockId) -> io::Result<()> {
        self.shelf_syncs[layout::shelf_number(block)].run(|| self.disk.sync_dir(&self.shelf(block)))
    }

    pub(super) fn remove(&self, block: BlockId, entry: Entry) -> io::Result<()> {
        self.remove_files(block, &[data_name(block), meta_name(block, entry.stamp, entry.state)])
    }

    pub(super) fn remove_checksums(&self, block: BlockId, entry: Entry) -> io::Result<()> {
        self.remove_files(block, &[meta_name(block, entry.stamp, entry.state)])
    }

    pub(super) fn remove_copy(&self, block: BlockId, serial: Serial) -> io::Result<()> {
        self.remove_files(block, &copy_names(serial.0))
    }

    fn remove_files(&self, block: BlockId, names: &[String]) -> io::Result<()> {
        names.iter().try_for_each(|name| unless(ErrorKind::NotFound, self.disk.remove(&self.shelf(block).join(name))))
    }

    pub(super) fn data(&self, block: BlockId) -> PathBuf {
        self.shelf(block).join(data_name(block))
    }

    pub(super) fn meta(&self, block: BlockId, entry: Entry) -> PathBuf {
        self.shelf(block).join(meta_name(block, entry.stamp, entry.state))
    }

    fn shelf(&self, block: BlockId) -> PathBuf {
        self.dir.join(BLOCKS_DIR).join(layout::shelf(block))
    }
}

/// Takes one kind of failure for success: the one that says that the work is done already.
fn unless(harmless: ErrorKind, outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == harmless { Ok(()) } else { Err(error) })
}
