//! One replica's part in a block recovery: it is halted and measured, then sealed at the length that all agree on.

use std::io::{self, ErrorKind};

use dfs_protocol::GenStamp;
use dfs_protocol::blocks::Block;
use dfs_protocol::calls::datanode::ReplicaState;
use dfs_protocol::transfer::replicas::ReplicaLength;

use super::changes::Ticket;
use super::index::Entry;
use super::{Held, Store};

impl Store {
    /// How far the replica of `block` has got, given that the block's length is known to be synced.
    pub(crate) fn measure(&self, block: Block) -> io::Result<Option<ReplicaLength>> {
        self.extent(&self.hold(block.id), block)
    }

    /// Stops the replica's writer, shuts out whoever has a stamp older than `recovery`, and measures it.
    pub(crate) fn halt(&self, block: Block, recovery: GenStamp) -> io::Result<Option<ReplicaLength>> {
        let held = self.hold(block.id);
        {
            let mut index = self.index.lock();
            if let Some(entry) = index.get(block.id) {
                index.admit(block.id, recovery)?;
                let serial = index.draw_serial();
                index.put(block.id, Entry { serial, ..entry })?;
            }
            // Also without a replica, since a writer's request to start one may be on its way.
            index.raise_fence(block.id, recovery)?;
        }
        self.extent(&held, block)
    }

    /// Cuts a halted replica to the length of `block`, and finalizes it at the stamp, which is the recovery's.
    pub(crate) fn seal(&self, block: Block, despite_damage: bool) -> io::Result<Ticket> {
        let held = self.hold(block.id);
        let fence = self.index.lock().fence(block.id);
        let Some(mut entry) = held.entry().filter(|_| fence == Some(block.stamp)) else {
            return Err(io::Error::new(ErrorKind::InvalidInput, "its replica is not halted for this recovery"));
        };
        let files = held.open(entry)?;
        if (entry.state, entry.length) != (ReplicaState::Finalized, block.length) {
            // A finalized replica is taken at its word after a crash, so it must not be one while it is cut.
            entry = held.relabel(entry, entry.stamp, ReplicaState::AwaitingRecovery)?;
            match held.watch(entry, files.cut(block.length)) {
                Err(error) if despite_damage && error.kind() == ErrorKind::InvalidData => {
                    held.watch(entry, files.check_shape(block.length).and_then(|()| files.shorten(block.length)))?;
                }
                outcome => outcome?,
            }
        }
        held.relabel(Entry { length: block.length, ..entry }, block.stamp, ReplicaState::Finalized)?;
        Ok(self.changes.note(block.id))
    }

    fn extent(&self, held: &Held, block: Block) -> io::Result<Option<ReplicaLength>> {
        let Ok(entry) = held.entry_since(block.stamp) else { return Ok(None) };
        let files = held.open(entry)?;
        let visible = self.index.lock().visible(block.id, entry);
        let intact = |trusted| held.watch(entry, files.intact_length(trusted));
        let (length, visible) = match entry.state {
            ReplicaState::Finalized => (entry.length, visible),
            // Only the last node of a pipeline verifies packets, so what it has not acknowledged may be damaged.
            ReplicaState::BeingWritten => (intact(visible)?.max(visible), visible),
            ReplicaState::AwaitingRecovery => intact(block.length).map(|length| (length, length))?,
        };
        Ok(Some(ReplicaLength { state: entry.state, length, visible }))
    }
}
