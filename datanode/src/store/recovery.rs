//! One replica's part in a block recovery: it is halted and measured, then sealed at the length that all agree on.

use std::io::{self, ErrorKind};

use dfs_protocol::GenStamp;
use dfs_protocol::blocks::Block;
use dfs_protocol::calls::datanode::ReplicaState;
use dfs_protocol::transfer::replicas::ReplicaLength;

use super::index::Entry;
use super::pending_reports::ReportSeq;
use super::{ReplicaLock, Store};

impl Store {
    /// How far the replica of `block` has got, given that the block's length is known to be synced.
    pub(crate) fn replica_length(&self, block: Block) -> io::Result<Option<ReplicaLength>> {
        self.locked_replica_length(&self.lock_replica(block.id), block)
    }

    /// Stops the replica's writer, shuts out whoever has a stamp older than `recovery`, and measures it.
    pub(crate) fn init_recovery(&self, block: Block, recovery: GenStamp) -> io::Result<Option<ReplicaLength>> {
        let lock = self.lock_replica(block.id);
        {
            let mut index = self.index.lock();
            if let Some(entry) = index.get(block.id) {
                index.check_stamp(block.id, recovery)?;
                let epoch = index.next_epoch();
                index.put(block.id, Entry { epoch, ..entry })?;
            }
            // Also without a replica, since a writer's request to start one may be on its way.
            index.begin_recovery(block.id, recovery)?;
        }
        self.locked_replica_length(&lock, block)
    }

    /// Cuts a halted replica to the length of `block`, and finalizes it at the stamp, which is the recovery's.
    pub(crate) fn finalize_recovery(&self, block: Block, despite_damage: bool) -> io::Result<ReportSeq> {
        let lock = self.lock_replica(block.id);
        let recovery_stamp = self.index.lock().recovery_stamp(block.id);
        let Some(mut entry) = lock.entry().filter(|_| recovery_stamp == Some(block.stamp)) else {
            return Err(io::Error::new(ErrorKind::InvalidInput, "its replica is not halted for this recovery"));
        };
        let files = lock.open(entry)?;
        if (entry.state, entry.length) != (ReplicaState::Finalized, block.length) {
            // A finalized replica is taken at its word after a crash, so it must not be one while it is cut.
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
            // Only the last node of a pipeline verifies packets, so what it has not acknowledged may be damaged.
            ReplicaState::BeingWritten => (valid(visible)?.max(visible), visible),
            ReplicaState::AwaitingRecovery => valid(block.length).map(|length| (length, length))?,
        };
        Ok(Some(ReplicaLength { state: entry.state, length, visible }))
    }
}
