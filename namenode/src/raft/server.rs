//! Serves the Raft RPCs of the other members.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use dfs_net::http::CallRoutes;
use dfs_types::{Error, Result};
use openraft::Raft;
use openraft::raft::SnapshotResponse;
use openraft::type_config::alias::SnapshotOf;
use parking_lot::RwLock;
use tokio::sync::Mutex;

use super::messages::{CheckpointChunk, InstallCheckpoint, MAX_MESSAGE_BYTES, Message, PreVote};
use super::state_machine::StateMachine;
use super::{Journal, Types, blocking, fatal, internal, refused};
use crate::storage::{CheckpointFile, DataDir};

struct RaftServer {
    raft: Raft<Types, StateMachine>,
    dir: Arc<DataDir>,
    last_leader_contact: Arc<RwLock<Option<Instant>>>,
    /// The id and file of the checkpoint transfer in progress. A new transfer replaces it.
    incoming: Mutex<Option<(u64, CheckpointFile)>>,
}

type Shared = Arc<RaftServer>;

impl Journal {
    pub(crate) fn routes(&self) -> Router {
        Router::new()
            .call(async |server: Shared, _, message| {
                let request = server.check_recipient(message)?;
                *server.last_leader_contact.write() = Some(Instant::now());
                server.raft.append_entries(request).await.map_err(refused)
            })
            .call(async |server: Shared, _, message| {
                server.raft.vote(server.check_recipient(message)?).await.map_err(refused)
            })
            .call(async |server: Shared, _, message: Message<PreVote>| {
                server.raft.pre_vote(server.check_recipient(message)?.0).await.map_err(refused)
            })
            .call(async |server: Shared, _, message| {
                server.raft.handle_transfer_leader(server.check_recipient(message)?).await.map_err(fatal)
            })
            .call(async |server: Shared, _, message| server.write_chunk(server.check_recipient(message)?).await)
            .call(async |server: Shared, _, message| server.install(server.check_recipient(message)?).await)
            .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
            .with_state(Arc::new(RaftServer {
                raft: self.raft.clone(),
                dir: self.dir.clone(),
                last_leader_contact: self.last_leader_contact.clone(),
                incoming: Mutex::default(),
            }))
    }
}

impl RaftServer {
    fn check_recipient<T>(&self, Message { to, body }: Message<T>) -> Result<T> {
        match *self.raft.node_id() {
            own if own == to => Ok(body),
            own => Err(Error::Forbidden { reason: format!("this is the NameNode {own}, not {to}") }),
        }
    }

    async fn write_chunk(&self, CheckpointChunk { transfer, offset, bytes }: CheckpointChunk) -> Result<()> {
        let mut incoming = self.incoming.lock().await;
        let file = match &*incoming {
            Some((current, file)) if *current == transfer => file.clone(),
            _ if offset == 0 => {
                let dir = self.dir.clone();
                let file = blocking(move || dir.receive_checkpoint()).await.map_err(internal)?;
                *incoming = Some((transfer, file.clone()));
                file
            }
            _ => return Err(superseded()),
        };
        let stored = blocking(move || file.write_chunk(offset, &bytes)).await;
        // Drop the partial file on failure: it may be what fills the disk.
        stored.inspect_err(|_| *incoming = None).map_err(internal)
    }

    async fn install(&self, call: InstallCheckpoint) -> Result<SnapshotResponse<Types>> {
        let InstallCheckpoint { transfer, vote, meta } = call;
        let (_, file) =
            self.incoming.lock().await.take_if(|(current, _)| *current == transfer).ok_or_else(superseded)?;
        // An unreadable checkpoint is fatal to Raft, so check it first.
        let snapshot = blocking(move || file.check().map(|()| file)).await.map_err(internal)?;
        tracing::info!(index = meta.last_log_id.map(|last| last.index), "installing the leader's checkpoint");
        self.raft.install_full_snapshot(vote, SnapshotOf::<Types, _> { meta, snapshot }).await.map_err(fatal)
    }
}

fn superseded() -> Error {
    Error::TryAgain { reason: "this snapshot is no longer the one that is being received".to_owned() }
}
