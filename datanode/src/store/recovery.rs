//! One replica's part in block recovery: stop its writer and report its length, then finalize it at the agreed length.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering;

use dfs_types::GenStamp;
use dfs_types::blocks::Block;
use dfs_types::calls::datanode::ReplicaState;
use dfs_types::calls::replicas::ReplicaLength;

use super::index::Entry;
use super::pending_reports::ReportSeq;
use super::{ReplicaLock, Store};

impl Store {
    /// The replica's length. The first `block.length` bytes are known to be synced, and are not verified again.
    pub(crate) fn replica_length(&self, block: Block) -> io::Result<Option<ReplicaLength>> {
        self.locked_replica_length(&self.lock_replica(block.id), block)
    }

    /// Stops the replica's writer, fences stamps older than `recovery`, and returns the replica's length.
    pub(crate) fn init_recovery(&self, block: Block, recovery: GenStamp) -> io::Result<Option<ReplicaLength>> {
        let lock = self.lock_replica(block.id);
        {
            let mut index = self.index.lock();
            if let Some(entry) = index.get(block.id) {
                index.check_stamp(block.id, recovery)?;
                let epoch = index.next_epoch();
                index.put(block.id, Entry { epoch, ..entry })?;
            }
            // Fence even without a replica, since a writer's request to create one may be in flight.
            index.begin_recovery(block.id, recovery)?;
        }
        self.locked_replica_length(&lock, block)
    }

    /// Truncates a replica under recovery to `block.length`, and finalizes it at `block.stamp`, the recovery's stamp.
    pub(crate) fn finalize_recovery(&self, block: Block, despite_damage: bool) -> io::Result<ReportSeq> {
        let lock = self.lock_replica(block.id);
        let recovery_stamp = self.index.lock().recovery_stamp(block.id);
        let Some(mut entry) = lock.entry().filter(|_| recovery_stamp == Some(block.stamp)) else {
            return Err(io::Error::new(ErrorKind::InvalidInput, "its replica has not been prepared for this recovery"));
        };
        let files = lock.open(entry)?;
        if block.length < entry.length {
            self.truncations.fetch_add(1, Ordering::SeqCst);
        }
        if (entry.state, entry.length) != (ReplicaState::Finalized, block.length) {
            // Startup trusts a finalized replica, so it must not be marked finalized while it is truncated.
            entry = lock.rename_meta(entry, entry.stamp, ReplicaState::AwaitingRecovery)?;
            match lock.track_errors(entry, files.truncate(block.length)) {
                Err(error) if despite_damage && error.kind() == ErrorKind::InvalidData => {
                    lock.track_errors(
                        entry,
                        files.check_lengths_and_header(block.length).and_then(|()| files.set_lengths(block.length)),
                    )?;
                }
                outcome => outcome?,
            }
        }
        lock.rename_meta(Entry { length: block.length, ..entry }, block.stamp, ReplicaState::Finalized)?;
        Ok(self.pending_reports.add(block.id))
    }

    fn locked_replica_length(&self, lock: &ReplicaLock, block: Block) -> io::Result<Option<ReplicaLength>> {
        let Ok(entry) = lock.entry_at_least(block.stamp) else { return Ok(None) };
        let files = lock.open(entry)?;
        let visible = self.index.lock().visible(block.id, entry);
        let valid = |trusted| lock.track_errors(entry, files.valid_length(trusted));
        let (length, visible) = match entry.state {
            ReplicaState::Finalized => (entry.length, visible),
            // Only the last node of a pipeline verifies packets, so unacknowledged bytes may be corrupt.
            ReplicaState::BeingWritten => (valid(visible)?.max(visible), visible),
            ReplicaState::AwaitingRecovery => valid(block.length).map(|length| (length, length))?,
        };
        Ok(Some(ReplicaLength { state: entry.state, length, visible }))
    }
}
