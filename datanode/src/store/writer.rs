//! A replica that is being written: a new one, or one that is taken up again for an append or a mended pipeline.

use std::io::{self, ErrorKind};
use std::ops::RangeInclusive;

use dfs_protocol::blocks::Block;
use dfs_protocol::calls::datanode::ReplicaState;
use dfs_protocol::{BlockId, GenStamp};

use super::appender::Appender;
use super::changes::Ticket;
use super::index::{Entry, Serial};
use super::{Held, Store};

/// The one writer of a replica, until another takes over. If it is dropped, the replica stays as far as it got.
#[derive(Debug)]
pub(crate) struct ReplicaWriter<'a> {
    store: &'a Store,
    block: BlockId,
    entry: Entry,
    appender: Appender,
    names_synced: bool,
}

/// Records how much of a replica the whole pipeline has stored.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Acknowledger<'a> {
    store: &'a Store,
    block: BlockId,
    serial: Serial,
}

/// What a writer expects of a replica that it takes up again.
#[derive(Debug, Clone)]
pub(crate) struct Resumption {
    /// From the stamp that the NameNode knows, to the one that the replica is to take.
    pub(crate) stamps: RangeInclusive<GenStamp>,
    /// From what the writer has had acknowledged, to what it has sent.
    pub(crate) lengths: RangeInclusive<u64>,
    pub(crate) must_be_finalized: bool,
}

impl Store {
    /// Starts an empty replica that is expected to grow to `expected_length`.
    pub(crate) fn create(
        &self,
        block: BlockId,
        stamp: GenStamp,
        expected_length: u64,
    ) -> io::Result<ReplicaWriter<'_>> {
        let held = self.hold(block);
        if held.entry().is_some() {
            return Err(io::Error::new(ErrorKind::AlreadyExists, format!("it holds block {block} already")));
        }
        self.index.lock().admit(block, stamp)?;
        let (volume, files) = self.on_some_volume(expected_length, |volume| volume.create(block, stamp))?;
        let entry = Entry { stamp, length: 0, state: ReplicaState::BeingWritten, volume, serial: Serial::default() };
        let appender = Appender::new(files, 0)?;
        Ok(ReplicaWriter { store: self, block, entry: held.take_over(entry)?, appender, names_synced: false })
    }

    /// Stops any writer of a replica, cuts it back to what is acknowledged, and syncs it under a new stamp.
    pub(crate) fn resume(&self, block: BlockId, resumption: &Resumption) -> io::Result<ReplicaWriter<'_>> {
        let held = self.hold(block);
        let stamp = *resumption.stamps.end();
        let found = held.entry_since(*resumption.stamps.start())?;
        self.index.lock().admit(block, stamp)?;
        let length = self.index.lock().visible(block, found);
        resumption.check(found, length)?;
        let files = held.open(found)?;
        if found.state == ReplicaState::Finalized {
            // If it is damaged it stays finalized, so that its file can be closed again even if it is the only one.
            held.watch(found, files.checksum_if_cut(length))?;
        }
        // From here until the files are in order, the replica is as a crash would leave it.
        let unsettled = held.relabel(found, stamp, ReplicaState::AwaitingRecovery)?;
        let appender = held.watch(unsettled, files.cut(length).and_then(|()| Appender::new(files, length)))?;
        let entry = held.take_over(Entry { length, state: ReplicaState::BeingWritten, ..unsettled })?;
        Ok(ReplicaWriter { store: self, block, entry, appender, names_synced: true })
    }

    /// Makes a replica survive a power cut as far as the length of `block`, while its writer goes on.
    pub(crate) fn sync(&self, block: Block) -> io::Result<()> {
        let held = self.hold(block.id);
        let entry = held.entry_since(block.stamp)?;
        if entry.state == ReplicaState::AwaitingRecovery || entry.length < block.length {
            let reason = format!("its replica cannot vouch for {} bytes", block.length);
            return Err(io::Error::new(ErrorKind::InvalidInput, reason));
        }
        if entry.state == ReplicaState::BeingWritten {
            let files = held.open(entry)?;
            held.watch(entry, files.data.sync().and_then(|()| files.meta.sync()))?;
            held.watch(entry, self.volume(entry.volume).sync_names(block.id))?;
            self.index.lock().synced.insert(block.id);
        }
        Ok(())
    }
}

impl Resumption {
    fn check(&self, found: Entry, acknowledged: u64) -> io::Result<()> {
        let (least, most) = (self.lengths.start(), self.lengths.end());
        let reason = match found.state {
            ReplicaState::AwaitingRecovery => "its replica was cut short by a restart or a disk error".to_owned(),
            ReplicaState::BeingWritten if self.must_be_finalized => "its replica is being written".to_owned(),
            _ if acknowledged < *least => format!("its replica has {acknowledged} bytes, fewer than {least}"),
            _ if found.length > *most => format!("its replica has {} bytes, more than {most}", found.length),
            _ => return Ok(()),
        };
        Err(io::Error::new(ErrorKind::InvalidInput, reason))
    }
}

impl<'a> ReplicaWriter<'a> {
    pub(crate) fn length(&self) -> u64 {
        self.entry.length
    }

    pub(crate) fn acknowledger(&self) -> Acknowledger<'a> {
        Acknowledger { store: self.store, block: self.block, serial: self.entry.serial }
    }

    /// As [`Appender::write`].
    pub(crate) fn write(&mut self, offset: u64, data: &[u8], sums: &[u8]) -> io::Result<()> {
        let held = self.hold()?;
        self.store.check_room(self.entry.volume, (data.len() + sums.len()) as u64)?;
        if self.store.index.lock().synced.remove(&self.block) {
            self.appender.note_sync();
        }
        let written = self.appender.write(offset, data, sums);
        self.unless_broken(&held, written)?;
        self.entry.length = self.appender.length();
        self.store.index.lock().put(self.block, self.entry)
    }

    /// Makes all that is written so far survive a power cut.
    pub(crate) fn sync(&mut self) -> io::Result<()> {
        let held = self.hold()?;
        let mut synced = self.appender.sync();
        if !self.names_synced {
            synced = synced.and_then(|()| self.store.volume(self.entry.volume).sync_names(self.block));
        }
        self.names_synced = synced.is_ok();
        self.unless_broken(&held, synced)
    }

    /// Closes the replica, durably. The ticket tells when the NameNode has heard of it.
    pub(crate) fn finalize(mut self) -> io::Result<Ticket> {
        let held = self.hold()?;
        let synced = self.appender.sync();
        self.unless_broken(&held, synced)?;
        held.relabel(self.entry, self.entry.stamp, ReplicaState::Finalized)?;
        Ok(self.store.changes.note(self.block))
    }

    /// Deletes a new replica whose pipeline never started.
    pub(crate) fn discard(self) -> io::Result<()> {
        self.hold()?.remove(self.entry)
    }

    fn hold(&self) -> io::Result<Held<'a>> {
        let held = self.store.hold(self.block);
        if !self.store.index.lock().is_current(self.block, self.entry.serial) {
            return Err(io::Error::new(ErrorKind::NotFound, "the replica was taken from this writer, or deleted"));
        }
        Ok(held)
    }

    /// After a failed write or sync, nobody knows what the files hold, so the replica joins no pipeline again.
    fn unless_broken(&self, held: &Held, outcome: io::Result<()>) -> io::Result<()> {
        if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::InvalidInput) {
            held.take_over(Entry { state: ReplicaState::AwaitingRecovery, ..self.entry })?;
            self.store.changes.note(self.block);
        }
        held.watch(self.entry, outcome)
    }
}

impl Drop for ReplicaWriter<'_> {
    fn drop(&mut self) {
        if self.store.index.lock().is_current(self.block, self.entry.serial) {
            self.store.changes.note(self.block);
        }
    }
}

impl Acknowledger<'_> {
    /// Comes before the ack is sent, so a writer never knows of more than any node of its pipeline does.
    pub(crate) fn acknowledge(self, length: u64) {
        let mut index = self.store.index.lock();
        if let Some(entry) = index.get(self.block).filter(|entry| entry.serial == self.serial) {
            let length = length.max(index.visible(self.block, entry));
            index.set_acknowledged(self.block, length);
        }
    }
}
