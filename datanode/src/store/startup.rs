//! Opens the data directories and loads their replicas. An unusable directory is skipped, as long as another is usable.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use dfs_disk::Disk;
use dfs_types::BlockId;
use dfs_types::calls::datanode::ReplicaState;
use parking_lot::{Condvar, Mutex};

use super::index::{Entry, Index, ReplicaEpoch, VolumeId};
use super::layout::{self, BLOCKS_DIR};
use super::pending_reports::PendingReports;
use super::storage_info::StorageInfo;
use super::volume::Volume;
use super::{SpaceLimits, Store};
use crate::Error;

const MAX_DIRECTORIES: usize = 1024;

impl Store {
    /// Locks the directories, formats those that are new, and loads every replica.
    pub(crate) fn open(disks: &[(Arc<dyn Disk>, PathBuf)], limits: SpaceLimits) -> Result<Self, Error> {
        if !(1..=MAX_DIRECTORIES).contains(&disks.len()) {
            return Err(Error::DirectoryCount { most: MAX_DIRECTORIES });
        }
        let locked = skip_failed_disks(disks, |(disk, dir)| {
            let volume = Volume::lock_dir(disk.clone(), dir)?;
            Ok((StorageInfo::load(&volume)?, volume))
        })?;
        let storage_info = StorageInfo::shared_by(&locked)?;
        let scanned = skip_failed_disks(locked, |(stored, volume)| {
            if stored.as_ref() != Some(&storage_info) {
                storage_info.save(&volume)?;
            }
            Ok((scan(&volume)?, volume))
        })?;
        let (found, volumes): (Vec<_>, Vec<_>) = scanned.into_iter().unzip();
        let store = Self {
            node: storage_info.node,
            membership: storage_info.membership.map_or_else(OnceLock::new, OnceLock::from),
            index: Mutex::new(Index::new(volumes.len())),
            volumes,
            disks: disks.len(),
            limits,
            next_volume: AtomicUsize::new(0),
            truncations: Default::default(),
            unlocked: Condvar::new(),
            pending_reports: PendingReports::default(),
        };
        for (volume, replicas) in (0..).map(VolumeId).zip(found) {
            for (block, entry) in replicas {
                if let Err(error) = store.load_replica(block, Entry { volume, ..entry }) {
                    tracing::warn!(%block, %error, "cannot remove a replica that has been replaced");
                }
            }
        }
        Ok(store)
    }

    /// Adds a replica to the index, keeping the better of two for one block. Duplicates come from a crash during a
    /// replacement, or from a failed disk that is back.
    fn load_replica(&self, block: BlockId, entry: Entry) -> io::Result<()> {
        let Some(existing) = self.index.lock().get(block) else {
            return self.lock_replica(block).put_new_epoch(entry).map(drop);
        };
        // Length before state, because some clients append without a new stamp.
        let rank = |entry: &Entry| (entry.stamp, entry.length, entry.state == ReplicaState::Finalized);
        let (kept, obsolete) = if rank(&entry) > rank(&existing) { (entry, existing) } else { (existing, entry) };
        self.lock_replica(block).put_new_epoch(kept)?;
        let volume = self.volume(obsolete.volume);
        if kept.volume == obsolete.volume {
            volume.remove_checksums(block, obsolete)
        } else {
            volume.remove(block, obsolete)
        }
    }
}

/// Runs `step` for each directory, and drops those with a disk failure. Fails if none is left.
fn skip_failed_disks<T, U>(
    all: impl IntoIterator<Item = T>,
    step: impl Fn(T) -> Result<U, Error>,
) -> Result<Vec<U>, Error> {
    let mut healthy = Vec::new();
    let mut faults = Vec::new();
    for outcome in all.into_iter().map(step) {
        match outcome {
            Ok(value) => healthy.push(value),
            Err(fault) if fault.is_disk_fault() => faults.push(fault),
            Err(error) => return Err(error),
        }
    }
    let fatal = if healthy.is_empty() { faults.pop() } else { None };
    faults.iter().for_each(|error| tracing::error!(%error, "leaving out a disk that cannot be used"));
    fatal.map_or(Ok(healthy), Err)
}

/// Lists the replicas on a volume. The caller fills in each entry's `volume`.
fn scan(volume: &Volume) -> Result<Vec<(BlockId, Entry)>, Error> {
    let disk = &volume.disk;
    let root = volume.dir.join(BLOCKS_DIR);
    let subdirs = disk.ensure_dir(&root).and_then(|()| disk.list(&root)).map_err(Error::at(&root))?;
    let mut replicas = Vec::new();
    for subdir in subdirs.iter().filter(|entry| entry.is_dir).map(|entry| root.join(&entry.name)) {
        // A process that was killed may have finalized a replica without syncing its name.
        let files = disk.sync_dir(&subdir).and_then(|()| disk.list(&subdir)).map_err(Error::at(&subdir))?;
        for name in files.iter().filter_map(|file| file.name.to_str()) {
            match classify(volume, name) {
                Ok(ScannedFile::Replica(block, entry)) => replicas.push((block, entry)),
                Ok(ScannedFile::Leftover) => disk.remove(&subdir.join(name)).map_err(Error::at(&subdir))?,
                Ok(ScannedFile::Other) => {}
                Err(error) => tracing::error!(name, %error, "skipping a replica that cannot be read"),
            }
        }
    }
    Ok(replicas)
}

enum ScannedFile {
    Replica(BlockId, Entry),
    /// Left by a crash in the middle of a copy, a creation or a deletion.
    Leftover,
    Other,
}

fn classify(volume: &Volume, name: &str) -> io::Result<ScannedFile> {
    let Some((block, stamp, state)) = layout::parse_meta_name(name) else {
        return Ok(if layout::is_copy_name(name) { ScannedFile::Leftover } else { ScannedFile::Other });
    };
    let entry = Entry { stamp, length: 0, state, volume: VolumeId(0), epoch: ReplicaEpoch::default() };
    let length = match state {
        ReplicaState::Finalized => volume.disk.open(&volume.data(block)).and_then(|data| data.length()),
        _ => volume.open(block, entry).and_then(|files| files.raw_length()),
    };
    match length {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(ScannedFile::Leftover),
        length => Ok(ScannedFile::Replica(block, Entry { length: length?, ..entry })),
    }
}
