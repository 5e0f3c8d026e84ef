//! The right to work on one block's files, and the steps that every kind of change is made of.

use std::io::{self, ErrorKind};

use dfs_protocol::calls::datanode::ReplicaState;
use dfs_protocol::{BlockId, GenStamp};

use super::Store;
use super::files::{ReplicaFiles, damage};
use super::index::Entry;

/// Held only across disk I/O, never while waiting for a peer.
#[derive(Debug)]
pub(super) struct Held<'a> {
    store: &'a Store,
    block: BlockId,
}

impl Store {
    pub(super) fn hold(&self, block: BlockId) -> Held<'_> {
        self.released.wait_while(&mut self.index.lock(), |index| !index.held.insert(block));
        Held { store: self, block }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.store.index.lock().held.remove(&self.block);
        self.store.released.notify_all();
    }
}

impl Held<'_> {
    pub(super) fn entry(&self) -> Option<Entry> {
        self.store.index.lock().get(self.block)
    }

    /// The replica, unless it is older than `stamp`.
    pub(super) fn entry_since(&self, stamp: GenStamp) -> io::Result<Entry> {
        let reason = match self.entry() {
            Some(entry) if entry.stamp >= stamp => return Ok(entry),
            Some(entry) => format!("its replica is stale, with stamp {} in place of {stamp}", entry.stamp),
            None => "it has no replica".to_owned(),
        };
        Err(io::Error::new(ErrorKind::NotFound, reason))
    }

    /// Records a new version of the replica, all of it acknowledged. Any writer of the old one fails from now on.
    pub(super) fn take_over(&self, entry: Entry) -> io::Result<Entry> {
        let mut index = self.store.index.lock();
        let entry = Entry { serial: index.draw_serial(), ..entry };
        index.put(self.block, entry)?;
        if entry.state == ReplicaState::BeingWritten {
            index.set_acknowledged(self.block, entry.length);
        }
        Ok(entry)
    }

    /// Changes the replica's stamp and state in one durable step.
    pub(super) fn relabel(&self, old: Entry, stamp: GenStamp, state: ReplicaState) -> io::Result<Entry> {
        let volume = self.store.volume(old.volume);
        let new = Entry { stamp, state, ..old };
        self.watch(old, volume.relabel(self.block, old, new))?;
        if let Err(error) = self.watch(old, volume.sync_names(self.block)) {
            // The name has changed, but may not last, so the replica must not count as finalized.
            let doubtful = Entry { state: ReplicaState::AwaitingRecovery, ..new };
            volume.relabel(self.block, new, doubtful)?;
            self.take_over(doubtful)?;
            return Err(error);
        }
        self.take_over(new)
    }

    /// Opens the replica's files. If they have vanished or been cut, the NameNode hears of it.
    pub(super) fn open(&self, entry: Entry) -> io::Result<ReplicaFiles> {
        let volume = self.store.volume(entry.volume);
        let files = match volume.open(self.block, entry) {
            Err(error) if error.kind() == ErrorKind::NotFound && volume.lacks_data(self.block) => {
                tracing::error!(block = %self.block, dir = %volume.dir.display(), "a replica has vanished");
                self.remove(entry)?;
                return Err(io::Error::new(ErrorKind::NotFound, "its replica has vanished"));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Err(damage("the replica's checksums have vanished")),
            Ok(files) if entry.state != ReplicaState::AwaitingRecovery => {
                files.check_shape(entry.length).map(|()| files)
            }
            opened => opened,
        };
        self.watch(entry, files)
    }

    /// Nothing is synced: a replica that comes back after a power cut is reported, and ordered deleted again.
    pub(super) fn remove(&self, entry: Entry) -> io::Result<()> {
        self.watch(entry, self.store.volume(entry.volume).remove(self.block, entry))?;
        self.store.index.lock().remove(self.block);
        self.store.changes.note(self.block);
        Ok(())
    }

    /// Passes on the outcome of work on the replica's files, and notes what a failure says of them or their disk.
    pub(super) fn watch<T>(&self, entry: Entry, outcome: io::Result<T>) -> io::Result<T> {
        outcome.inspect_err(|error| match error.kind() {
            ErrorKind::InvalidData => self.store.condemn(self.block, entry, error),
            _ => self.store.volume(entry.volume).suspect(error),
        })
    }
}
