//! Writing a replica: a new one, or one reopened for an append or a pipeline recovery.

use std::io::{self, ErrorKind};
use std::ops::RangeInclusive;

use dfs_types::blocks::Block;
use dfs_types::calls::datanode::ReplicaState;
use dfs_types::{BlockId, GenStamp};

use super::appender::Appender;
use super::index::{Entry, ReplicaEpoch};
use super::pending_reports::ReportSeq;
use super::{ReplicaLock, Store};

/// The only writer of a replica, until another takes over. Dropping it leaves the replica at its current length.
#[derive(Debug)]
pub(crate) struct ReplicaWriter<'a> {
    store: &'a Store,
    block: BlockId,
    entry: Entry,
    appender: Appender,
    dir_synced: bool,
}

/// Records how much of a replica the whole pipeline has stored.
#[derive(Debug, Clone, Copy)]
pub(crate) struct AckRecorder<'a> {
    store: &'a Store,
    block: BlockId,
    epoch: ReplicaEpoch,
}

/// The preconditions for reopening a replica.
#[derive(Debug, Clone)]
pub(crate) struct ReopenRequest {
    /// From the stamp that the NameNode knows, to the one that the replica is to take.
    pub(crate) stamps: RangeInclusive<GenStamp>,
    /// From the writer's acknowledged length to the length that it has sent.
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
        let lock = self.lock_replica(block);
        if lock.entry().is_some() {
            return Err(io::Error::new(ErrorKind::AlreadyExists, format!("it holds block {block} already")));
        }
        self.index.lock().check_stamp(block, stamp)?;
        let (volume, files) = self.create_on_next_volume(expected_length, |volume| volume.create(block, stamp))?;
        let entry =
            Entry { stamp, length: 0, state: ReplicaState::BeingWritten, volume, epoch: ReplicaEpoch::default() };
        let appender = Appender::new(files, 0)?;
        Ok(ReplicaWriter { store: self, block, entry: lock.put_new_epoch(entry)?, appender, dir_synced: false })
    }

    /// Stops any writer of a replica, truncates it to the acknowledged length, and syncs it under a new stamp.
    pub(crate) fn reopen(&self, block: BlockId, reopen_request: &ReopenRequest) -> io::Result<ReplicaWriter<'_>> {
        let lock = self.lock_replica(block);
        let stamp = *reopen_request.stamps.end();
        let found = lock.entry_at_least(*reopen_request.stamps.start())?;
        self.index.lock().check_stamp(block, stamp)?;
        let length = self.index.lock().visible(block, found);
        reopen_request.check(found, length)?;
        let files = lock.open(found)?;
        if found.state == ReplicaState::Finalized {
            // Verify first: a corrupt replica stays finalized, so that its file can be closed again even without
            // another.
            lock.track_errors(found, files.checksum_after_truncate(length))?;
        }
        // Mark the replica as awaiting recovery, as after a crash, until its files are consistent again.
        let reopening = lock.rename_meta(found, stamp, ReplicaState::AwaitingRecovery)?;
        let appender =
            lock.track_errors(reopening, files.truncate(length).and_then(|()| Appender::new(files, length)))?;
        let entry = lock.put_new_epoch(Entry { length, state: ReplicaState::BeingWritten, ..reopening })?;
        Ok(ReplicaWriter { store: self, block, entry, appender, dir_synced: true })
    }

    /// Makes a replica durable up to `block.length`, without stopping its writer.
    pub(crate) fn sync(&self, block: Block) -> io::Result<()> {
        let lock = self.lock_replica(block.id);
        let entry = lock.entry_at_least(block.stamp)?;
        if entry.state == ReplicaState::AwaitingRecovery || entry.length < block.length {
            let reason = format!("its replica cannot vouch for {} bytes", block.length);
            return Err(io::Error::new(ErrorKind::InvalidInput, reason));
        }
        if entry.state == ReplicaState::BeingWritten {
            let files = lock.open(entry)?;
            lock.track_errors(entry, files.data.sync().and_then(|()| files.meta.sync()))?;
            lock.track_errors(entry, self.volume(entry.volume).sync_dir(block.id))?;
            self.index.lock().synced_externally.insert(block.id);
        }
        Ok(())
    }
}

impl ReopenRequest {
    fn check(&self, found: Entry, acknowledged: u64) -> io::Result<()> {
        let (min, max) = (self.lengths.start(), self.lengths.end());
        let reason = match found.state {
            ReplicaState::AwaitingRecovery => "its replica was cut short by a restart or a disk error".to_owned(),
            ReplicaState::BeingWritten if self.must_be_finalized => "its replica is being written".to_owned(),
            _ if acknowledged < *min => format!("its replica has {acknowledged} bytes, fewer than {min}"),
            _ if found.length > *max => format!("its replica has {} bytes, more than {max}", found.length),
            _ => return Ok(()),
        };
        Err(io::Error::new(ErrorKind::InvalidInput, reason))
    }
}

impl<'a> ReplicaWriter<'a> {
    pub(crate) fn length(&self) -> u64 {
        self.entry.length
    }

    pub(crate) fn ack_recorder(&self) -> AckRecorder<'a> {
        AckRecorder { store: self.store, block: self.block, epoch: self.entry.epoch }
    }

    /// As [`Appender::write`].
    pub(crate) fn write(&mut self, offset: u64, data: &[u8], sums: &[u8]) -> io::Result<()> {
        let lock = self.lock_replica()?;
        self.store.check_space(self.entry.volume, (data.len() + sums.len()) as u64)?;
        if self.store.index.lock().synced_externally.remove(&self.block) {
            self.appender.mark_synced();
        }
        let written = self.appender.write(offset, data, sums);
        self.fail_replica_on_error(&lock, written)?;
        self.entry.length = self.appender.length();
        self.store.index.lock().put(self.block, self.entry)
    }

    /// Makes all that is written so far survive a power cut.
    pub(crate) fn sync(&mut self) -> io::Result<()> {
        let lock = self.lock_replica()?;
        let mut synced = self.appender.sync();
        if !self.dir_synced {
            synced = synced.and_then(|()| self.store.volume(self.entry.volume).sync_dir(self.block));
        }
        self.dir_synced = synced.is_ok();
        self.fail_replica_on_error(&lock, synced)
    }

    /// Finalizes the replica, durably. Use the result to wait until it has been reported.
    pub(crate) fn finalize(mut self) -> io::Result<ReportSeq> {
        let lock = self.lock_replica()?;
        let synced = self.appender.sync();
        self.fail_replica_on_error(&lock, synced)?;
        lock.rename_meta(self.entry, self.entry.stamp, ReplicaState::Finalized)?;
        Ok(self.store.pending_reports.add(self.block))
    }

    /// Deletes a new replica whose pipeline never started.
    pub(crate) fn discard(self) -> io::Result<()> {
        self.lock_replica()?.remove(self.entry)
    }

    fn lock_replica(&self) -> io::Result<ReplicaLock<'a>> {
        let lock = self.store.lock_replica(self.block);
        if !self.store.index.lock().is_current(self.block, self.entry.epoch) {
            return Err(io::Error::new(ErrorKind::NotFound, "the replica was taken from this writer, or deleted"));
        }
        Ok(lock)
    }

    /// After a failed write or sync the files' contents are unknown, so the replica may not rejoin a pipeline.
    fn fail_replica_on_error(&self, lock: &ReplicaLock, outcome: io::Result<()>) -> io::Result<()> {
        if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::InvalidInput) {
            lock.put_new_epoch(Entry { state: ReplicaState::AwaitingRecovery, ..self.entry })?;
            self.store.pending_reports.add(self.block);
        }
        lock.track_errors(self.entry, outcome)
    }
}

impl Drop for ReplicaWriter<'_> {
    fn drop(&mut self) {
        if self.store.index.lock().is_current(self.block, self.entry.epoch) {
            self.store.pending_reports.add(self.block);
        }
    }
}

impl AckRecorder<'_> {
    /// Call this before sending the ack, so that the writer's acknowledged length never exceeds any node's.
    pub(crate) fn acknowledge(self, length: u64) {
        let mut index = self.store.index.lock();
        if let Some(entry) = index.get(self.block).filter(|entry| entry.epoch == self.epoch) {
            let length = length.max(index.visible(self.block, entry));
            index.set_acknowledged(self.block, length);
        }
    }
}
