//! One data directory, and the operations on its replicas' files.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use dfs_disk::{DirLock, Disk};
use dfs_types::calls::datanode::ReplicaState;
use dfs_types::{BlockId, GenStamp};
use parking_lot::Mutex;

use super::files::ReplicaFiles;
use super::index::{Entry, ReplicaEpoch};
use super::layout::{self, BLOCKS_DIR, META_HEADER, SUBDIRS, copy_names, data_name, meta_name};
use super::shared_sync::SharedSync;
use crate::Error;

#[derive(Debug)]
pub(super) struct Volume {
    pub(super) disk: Arc<dyn Disk>,
    pub(super) dir: PathBuf,
    /// Set if an I/O error has occurred since the disk was last probed.
    pub(super) needs_probe: AtomicBool,
    /// The subdirectories whose entries in `blocks` are known to be durable.
    synced_subdirs: Mutex<HashSet<PathBuf>>,
    /// One for each subdirectory.
    subdir_syncs: Vec<SharedSync>,
    _lock: DirLock,
}

impl Volume {
    pub(super) fn lock_dir(disk: Arc<dyn Disk>, dir: &Path) -> Result<Self, Error> {
        let lock = disk.ensure_dir(dir).and_then(|()| disk.lock(dir)).map_err(Error::at(dir))?;
        let needs_probe = AtomicBool::new(false);
        let synced_subdirs = Mutex::default();
        let subdir_syncs = (0..SUBDIRS).map(|_| SharedSync::default()).collect();
        Ok(Self { disk, dir: dir.to_owned(), needs_probe, synced_subdirs, subdir_syncs, _lock: lock })
    }

    pub(super) fn create(&self, block: BlockId, stamp: GenStamp) -> io::Result<ReplicaFiles> {
        self.create_files(block, [data_name(block), meta_name(block, stamp, ReplicaState::BeingWritten)])
    }

    pub(super) fn create_copy(&self, block: BlockId, epoch: ReplicaEpoch) -> io::Result<ReplicaFiles> {
        self.create_files(block, copy_names(epoch.0))
    }

    fn create_files(&self, block: BlockId, names: [String; 2]) -> io::Result<ReplicaFiles> {
        let subdir = self.subdir(block);
        if !self.synced_subdirs.lock().contains(&subdir) {
            // Never create the parents: a data directory that has vanished must not come back empty.
            ignore_error(ErrorKind::AlreadyExists, self.disk.make_dir(&subdir))?;
            self.disk.sync_dir(&self.dir.join(BLOCKS_DIR))?;
            self.synced_subdirs.lock().insert(subdir.clone());
        }
        let create = || {
            let meta = self.disk.create(&subdir.join(&names[1]))?;
            meta.write_all_at(&META_HEADER, 0)?;
            Ok(ReplicaFiles { meta, data: self.disk.create(&subdir.join(&names[0]))? })
        };
        create().or_else(|error| {
            self.synced_subdirs.lock().remove(&subdir);
            self.remove_files(block, &names).and(Err(error))
        })
    }

    pub(super) fn open(&self, block: BlockId, entry: Entry) -> io::Result<ReplicaFiles> {
        Ok(ReplicaFiles { data: self.disk.open(&self.data(block))?, meta: self.disk.open(&self.meta(block, entry))? })
    }

    pub(super) fn data_is_missing(&self, block: BlockId) -> bool {
        self.disk.open(&self.data(block)).is_err_and(|error| error.kind() == ErrorKind::NotFound)
    }

    pub(super) fn rename_meta(&self, block: BlockId, old: Entry, new: Entry) -> io::Result<()> {
        self.disk.rename(&self.meta(block, old), &self.meta(block, new))
    }

    /// Durably renames a synced copy into place, replacing any `old` replica on this volume.
    ///
    /// A crash half-way leaves the new data under the old checksums, which is no worse a replica than the old was.
    pub(super) fn install_copy(&self, block: BlockId, new: Entry, old: Option<Entry>) -> io::Result<()> {
        let [data, sums] = copy_names(new.epoch.0).map(|name| self.subdir(block).join(name));
        self.disk.rename(&data, &self.data(block))?;
        if old.is_some() {
            self.sync_dir(block)?;
        }
        self.disk.rename(&sums, &self.meta(block, new))?;
        self.sync_dir(block)?;
        match old.map(|old| self.meta(block, old)) {
            Some(superseded) if superseded != self.meta(block, new) => {
                ignore_error(ErrorKind::NotFound, self.disk.remove(&superseded))
            }
            _ => Ok(()),
        }
    }

    /// Makes the names of a replica's files durable.
    pub(super) fn sync_dir(&self, block: BlockId) -> io::Result<()> {
        self.subdir_syncs[layout::subdir_index(block)].run(|| self.disk.sync_dir(&self.subdir(block)))
    }

    pub(super) fn remove(&self, block: BlockId, entry: Entry) -> io::Result<()> {
        self.remove_files(block, &[data_name(block), meta_name(block, entry.stamp, entry.state)])
    }

    pub(super) fn remove_checksums(&self, block: BlockId, entry: Entry) -> io::Result<()> {
        self.remove_files(block, &[meta_name(block, entry.stamp, entry.state)])
    }

    pub(super) fn remove_copy(&self, block: BlockId, epoch: ReplicaEpoch) -> io::Result<()> {
        self.remove_files(block, &copy_names(epoch.0))
    }

    fn remove_files(&self, block: BlockId, names: &[String]) -> io::Result<()> {
        names
            .iter()
            .try_for_each(|name| ignore_error(ErrorKind::NotFound, self.disk.remove(&self.subdir(block).join(name))))
    }

    pub(super) fn data(&self, block: BlockId) -> PathBuf {
        self.subdir(block).join(data_name(block))
    }

    pub(super) fn meta(&self, block: BlockId, entry: Entry) -> PathBuf {
        self.subdir(block).join(meta_name(block, entry.stamp, entry.state))
    }

    fn subdir(&self, block: BlockId) -> PathBuf {
        self.dir.join(BLOCKS_DIR).join(layout::subdir(block))
    }
}

/// Treats errors of `kind` as success, because they mean that the work is already done.
fn ignore_error(kind: ErrorKind, outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == kind { Ok(()) } else { Err(error) })
}
