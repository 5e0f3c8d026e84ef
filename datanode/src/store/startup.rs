//! Opening the data directories, and finding what the last run left in them. A directory that cannot be used is left
//! out, as long as another can.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use dfs_disk::Disk;
use dfs_protocol::BlockId;
use dfs_protocol::calls::datanode::ReplicaState;
use parking_lot::{Condvar, Mutex};

use super::changes::Changes;
use super::identity::Identity;
use super::index::{Entry, Index, Serial, VolumeId};
use super::layout::{self, BLOCKS_DIR};
use super::volume::Volume;
use super::{Allowance, Store};
use crate::Error;

const MAX_DIRECTORIES: usize = 1024;

impl Store {
    /// Claims the directories, formats those that are new, and finds every replica.
    pub(crate) fn open(disks: &[(Arc<dyn Disk>, PathBuf)], allowance: Allowance) -> Result<Self, Error> {
        if !(1..=MAX_DIRECTORIES).contains(&disks.len()) {
            return Err(Error::DirectoryCount { most: MAX_DIRECTORIES });
        }
        let claimed = survivors(disks, |(disk, dir)| {
            let volume = Volume::claim(disk.clone(), dir)?;
            Ok((Identity::load(&volume)?, volume))
        })?;
        let identity = Identity::shared_by(&claimed)?;
        let scanned = survivors(claimed, |(stored, volume)| {
            if stored.as_ref() != Some(&identity) {
                identity.save(&volume)?;
            }
            Ok((scan(&volume)?, volume))
        })?;
        let (found, volumes): (Vec<_>, Vec<_>) = scanned.into_iter().unzip();
        let store = Self {
            node: identity.node,
            membership: identity.membership.map_or_else(OnceLock::new, OnceLock::from),
            index: Mutex::new(Index::new(volumes.len())),
            volumes,
            disks: disks.len(),
            allowance,
            next_volume: AtomicUsize::new(0),
            released: Condvar::new(),
            changes: Changes::default(),
        };
        for (volume, replicas) in (0..).map(VolumeId).zip(found) {
            for (block, entry) in replicas {
                if let Err(error) = store.adopt(block, Entry { volume, ..entry }) {
                    tracing::warn!(%block, %error, "cannot remove a replica that has been replaced");
                }
            }
        }
        Ok(store)
    }

    /// A block is found twice after a crash in the middle of a replacement, or when a failed disk is back.
    fn adopt(&self, block: BlockId, entry: Entry) -> io::Result<()> {
        let Some(rival) = self.index.lock().get(block) else { return self.hold(block).take_over(entry).map(drop) };
        // Length before state, because some clients append without a new stamp.
        let rank = |entry: &Entry| (entry.stamp, entry.length, entry.state == ReplicaState::Finalized);
        let (kept, lesser) = if rank(&entry) > rank(&rival) { (entry, rival) } else { (rival, entry) };
        self.hold(block).take_over(kept)?;
        let volume = self.volume(lesser.volume);
        if kept.volume == lesser.volume { volume.remove_checksums(block, lesser) } else { volume.remove(block, lesser) }
    }
}

/// Takes a step for each directory, and goes on with those whose disks allow it.
fn survivors<T, U>(all: impl IntoIterator<Item = T>, step: impl Fn(T) -> Result<U, Error>) -> Result<Vec<U>, Error> {
    let mut sound = Vec::new();
    let mut faults = Vec::new();
    for outcome in all.into_iter().map(step) {
        match outcome {
            Ok(value) => sound.push(value),
            Err(fault) if fault.is_disk_fault() => faults.push(fault),
            Err(refusal) => return Err(refusal),
        }
    }
    let fatal = if sound.is_empty() { faults.pop() } else { None };
    faults.iter().for_each(|error| tracing::error!(%error, "leaving out a disk that cannot be used"));
    fatal.map_or(Ok(sound), Err)
}

/// The replicas on a volume, which are yet to be told its number.
fn scan(volume: &Volume) -> Result<Vec<(BlockId, Entry)>, Error> {
    let disk = &volume.disk;
    let root = volume.dir.join(BLOCKS_DIR);
    let shelves = disk.ensure_dir(&root).and_then(|()| disk.list(&root)).map_err(Error::at(&root))?;
    let mut replicas = Vec::new();
    for shelf in shelves.iter().filter(|entry| entry.is_dir).map(|entry| root.join(&entry.name)) {
        // A process that was killed may have finalized a replica without syncing its name.
        let files = disk.sync_dir(&shelf).and_then(|()| disk.list(&shelf)).map_err(Error::at(&shelf))?;
        for name in files.iter().filter_map(|file| file.name.to_str()) {
            match examine(volume, name) {
                Ok(Finding::Replica(block, entry)) => replicas.push((block, entry)),
                Ok(Finding::Debris) => disk.remove(&shelf.join(name)).map_err(Error::at(&shelf))?,
                Ok(Finding::Other) => {}
                Err(error) => tracing::error!(name, %error, "passing over a replica that cannot be read"),
            }
        }
    }
    Ok(replicas)
}

enum Finding {
    Replica(BlockId, Entry),
    /// Left by a crash in the middle of a copy, a creation or a deletion.
    Debris,
    Other,
}

fn examine(volume: &Volume, name: &str) -> io::Result<Finding> {
    let Some((block, stamp, state)) = layout::parse_meta_name(name) else {
        return Ok(if layout::is_copy_name(name) { Finding::Debris } else { Finding::Other });
    };
    let entry = Entry { stamp, length: 0, state, volume: VolumeId(0), serial: Serial::default() };
    let length = match state {
        ReplicaState::Finalized => volume.disk.open(&volume.data(block)).and_then(|data| data.length()),
        _ => volume.open(block, entry).and_then(|files| files.raw_length()),
    };
    match length {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Finding::Debris),
        length => Ok(Finding::Replica(block, Entry { length: length?, ..entry })),
    }
}
