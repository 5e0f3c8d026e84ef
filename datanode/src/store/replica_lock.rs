//! The lock on one replica's files, and the operations that require it.

use std::io::{self, ErrorKind};

use dfs_types::calls::datanode::ReplicaState;
use dfs_types::{BlockId, GenStamp};

use super::Store;
use super::files::{ReplicaFiles, corruption};
use super::index::Entry;

/// Held only across disk I/O, never while waiting for a peer.
#[derive(Debug)]
pub(super) struct ReplicaLock<'a> {
    store: &'a Store,
    block: BlockId,
}

impl Store {
    pub(super) fn lock_replica(&self, block: BlockId) -> ReplicaLock<'_> {
        self.unlocked.wait_while(&mut self.index.lock(), |index| !index.locked.insert(block));
        ReplicaLock { store: self, block }
    }
}

impl Drop for ReplicaLock<'_> {
    fn drop(&mut self) {
        let was_locked = self.store.index.lock().locked.remove(&self.block);
        debug_assert!(was_locked, "block {} was unlocked twice", self.block);
        self.store.unlocked.notify_all();
    }
}

impl ReplicaLock<'_> {
    pub(super) fn entry(&self) -> Option<Entry> {
        self.store.index.lock().get(self.block)
    }

    /// The replica's entry. Fails if there is none, or its stamp is older than `stamp`.
    pub(super) fn entry_at_least(&self, stamp: GenStamp) -> io::Result<Entry> {
        let reason = match self.entry() {
            Some(entry) if entry.stamp >= stamp => return Ok(entry),
            Some(entry) => format!("its replica is stale, with stamp {} in place of {stamp}", entry.stamp),
            None => "it has no replica".to_owned(),
        };
        Err(io::Error::new(ErrorKind::NotFound, reason))
    }

    /// Records the entry under a new epoch, with all its bytes acknowledged. Any writer of the old epoch fails from now
    /// on.
    pub(super) fn put_new_epoch(&self, entry: Entry) -> io::Result<Entry> {
        let mut index = self.store.index.lock();
        let entry = Entry { epoch: index.next_epoch(), ..entry };
        index.put(self.block, entry)?;
        if entry.state == ReplicaState::BeingWritten {
            index.set_acknowledged(self.block, entry.length);
        }
        Ok(entry)
    }

    /// Changes the replica's stamp and state in one durable step.
    pub(super) fn rename_meta(&self, old: Entry, stamp: GenStamp, state: ReplicaState) -> io::Result<Entry> {
        let volume = self.store.volume(old.volume);
        let new = Entry { stamp, state, ..old };
        self.track_errors(old, volume.rename_meta(self.block, old, new))?;
        if let Err(error) = self.track_errors(old, volume.sync_dir(self.block)) {
            // The rename may not be durable, so the replica must not count as finalized.
            let unsynced = Entry { state: ReplicaState::AwaitingRecovery, ..new };
            volume.rename_meta(self.block, new, unsynced)?;
            self.put_new_epoch(unsynced)?;
            return Err(error);
        }
        self.put_new_epoch(new)
    }

    /// Opens the replica's files. Missing or truncated files are reported to the NameNode.
    pub(super) fn open(&self, entry: Entry) -> io::Result<ReplicaFiles> {
        let volume = self.store.volume(entry.volume);
        let files = match volume.open(self.block, entry) {
            Err(error) if error.kind() == ErrorKind::NotFound && volume.data_is_missing(self.block) => {
                tracing::error!(block = %self.block, dir = %volume.dir.display(), "a replica has vanished");
                self.remove(entry)?;
                return Err(io::Error::new(ErrorKind::NotFound, "its replica has vanished"));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(corruption("the replica's checksums have vanished"))
            }
            Ok(files) if entry.state != ReplicaState::AwaitingRecovery => {
                files.check_lengths_and_header(entry.length).map(|()| files)
            }
            opened => opened,
        };
        self.track_errors(entry, files)
    }

    /// Nothing is synced: a replica that reappears after a power cut is reported and invalidated again.
    pub(super) fn remove(&self, entry: Entry) -> io::Result<()> {
        self.track_errors(entry, self.store.volume(entry.volume).remove(self.block, entry))?;
        self.store.index.lock().remove(self.block);
        self.store.pending_reports.add(self.block);
        Ok(())
    }

    /// Returns `outcome`. On an error, first marks the replica as corrupt or schedules a probe of its disk.
    pub(super) fn track_errors<T>(&self, entry: Entry, outcome: io::Result<T>) -> io::Result<T> {
        outcome.inspect_err(|error| match error.kind() {
            ErrorKind::InvalidData => self.store.mark_corrupt(self.block, entry, error),
            _ => self.store.volume(entry.volume).record_error(error),
        })
    }
}
