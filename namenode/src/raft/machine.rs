//! Applies committed edits, and takes and installs snapshots.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dfs_protocol::Backoff;
use futures::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder, StoredMembership};
use parking_lot::RwLock;
use tokio::sync::{Mutex, Notify};

use super::{Types, blocking};
use crate::namespace::{Namespace, Outcome};
use crate::state::State;
use crate::storage::{DataDir, SnapshotFile, is_full};

/// Between attempts at a snapshot, each of which fills the disk for a moment.
const FULL_DISK_BACKOFF: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_mins(5));

/// How far into the log a state reaches.
type Position = SnapshotMetaOf<Types>;
type Snapshot = SnapshotOf<Types, SnapshotFile>;

pub(super) struct Machine {
    state: Arc<RwLock<State>>,
    position: Position,
    snapshots: Snapshots,
    /// Rings when edits leave something to reap.
    pub(super) garbage: Arc<Notify>,
}

#[derive(Clone)]
struct Snapshots {
    dir: Arc<DataDir>,
    /// Held while one is written, so that an older snapshot never replaces a newer.
    current: Arc<Mutex<Option<Snapshot>>>,
}

impl Machine {
    /// Puts the snapshot's namespace, if there is one, into `state`. Blocks while it reads.
    pub(super) fn open(dir: Arc<DataDir>, state: Arc<RwLock<State>>) -> io::Result<Self> {
        let current = dir.load_snapshot()?.map(|(snapshot, meta, namespace)| {
            state.write().namespace = namespace;
            Snapshot { meta, snapshot }
        });
        let position = current.as_ref().map(|snapshot| snapshot.meta.clone()).unwrap_or_default();
        let snapshots = Snapshots { dir, current: Arc::new(Mutex::new(current)) };
        Ok(Self { state, position, snapshots, garbage: Arc::default() })
    }

    pub(super) fn applied(&self) -> Option<LogIdOf<Types>> {
        self.position.last_log_id
    }
}

impl Snapshots {
    async fn save(&self, meta: Position, namespace: Namespace) -> io::Result<Snapshot> {
        let mut current = self.current.lock().await;
        if let Some(newer) = current.as_ref().filter(|current| current.meta.last_log_id > meta.last_log_id) {
            return Ok(newer.clone());
        }
        let dir = self.dir.clone();
        let saved = blocking(move || Ok(Snapshot { snapshot: dir.save_snapshot(&meta, &namespace)?, meta })).await?;
        Ok(current.insert(saved).clone())
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = SnapshotFile;
    type SnapshotBuilder = Frozen;

    async fn applied_state(&mut self) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        Ok((self.applied(), self.position.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            self.position.last_log_id = Some(entry.log_id);
            let answer = match entry.payload {
                EntryPayload::Normal(edit) => self.state.write().apply(edit),
                EntryPayload::Blank => Ok(Outcome::Done),
                EntryPayload::Membership(voters) => {
                    self.position.last_membership = StoredMembership::new(Some(entry.log_id), voters);
                    Ok(Outcome::Done)
                }
            };
            if let Some(responder) = responder {
                responder.send(answer);
            }
        }
        if self.state.read().namespace.needs_reaping() {
            self.garbage.notify_one();
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Frozen {
        let namespace = self.state.read().namespace.clone();
        Frozen { position: self.position.clone(), namespace, snapshots: self.snapshots.clone() }
    }

    async fn install_snapshot(&mut self, meta: &Position, snapshot: SnapshotFile) -> io::Result<()> {
        let (_, namespace) = blocking(move || snapshot.read::<Position>()).await?;
        self.snapshots.save(meta.clone(), namespace.clone()).await?;
        self.position = meta.clone();
        let mut state = self.state.write();
        state.namespace = namespace;
        state.blocks.reset(fastrand::u64(..), Instant::now());
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.snapshots.current.lock().await.clone())
    }
}

/// The namespace as it was at one position, which is written out while edits go on.
pub(super) struct Frozen {
    position: Position,
    namespace: Namespace,
    snapshots: Snapshots,
}

impl RaftSnapshotBuilder<Types> for Frozen {
    type SnapshotData = SnapshotFile;

    /// Raft would stop at a failure, so a full disk is waited out. The log keeps every edit meanwhile.
    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let mut backoff = FULL_DISK_BACKOFF;
        loop {
            match self.snapshots.save(self.position.clone(), self.namespace.clone()).await {
                Err(error) if is_full(&error) => tracing::error!(%error, "the snapshot must wait until there is room"),
                saved => return saved,
            }
            backoff.wait().await;
        }
    }
}
