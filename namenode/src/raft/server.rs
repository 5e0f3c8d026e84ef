//! Serves the Raft RPCs of the other members.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use dfs_net::http::CallRoutes;
use dfs_types::{Error, Result};
use openraft::Raft;
use openraft::raft::{AppendEntriesRequest, AppendError, TransferLeaderRequest, VoteRequest};
use openraft::type_config::alias::{SnapshotMetaOf, SnapshotOf};
use parking_lot::RwLock;
use tokio::sync::Mutex;

use super::convert::raft_entry;
use super::messages::{
    Accepted, AppendEntries, AppendReply, AppendReplyKind, CheckpointChunk, Encoded, InstallCheckpoint,
    MAX_MESSAGE_BYTES, Request, RequestVote, TransferLeader, VoteReply,
};
use super::state_machine::StateMachine;
use super::vote_guard::{VoteGuard, last_entry};
use super::{Journal, Types, blocking, fatal, internal, not_leader_or_fatal};
use crate::storage::records::Empty;
use crate::storage::records::raft::Vote;
use crate::storage::{CheckpointFile, DataDir};

struct RaftServer {
    raft: Raft<Types, StateMachine>,
    dir: Arc<DataDir>,
    last_leader_contact: Arc<RwLock<Option<Instant>>>,
    vote_guard: VoteGuard,
    /// The id and file of the checkpoint transfer in progress. A new transfer replaces it.
    incoming: Mutex<Option<(u64, CheckpointFile)>>,
}

type Shared = Arc<RaftServer>;

impl Journal {
    pub(crate) fn routes(&self) -> Router {
        Router::new()
            .call(async |server: Shared, _, request| server.append(server.check_recipient(request)?).await.map(Encoded))
            .call(async |server: Shared, _, request| server.vote(server.check_recipient(request)?).await.map(Encoded))
            .call(async |server: Shared, _, request: Request<Empty>| {
                server.check_recipient(request)?;
                Ok(Encoded(Accepted { last: last_entry(&server.raft).map(Into::into) }))
            })
            .call(async |server: Shared, _, request| server.take_leadership(server.check_recipient(request)?).await)
            .call(async |server: Shared, _, request| server.write_chunk(server.check_recipient(request)?).await)
            .call(async |server: Shared, _, request| {
                server.install(server.check_recipient(request)?).await.map(Encoded)
            })
            .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
            .with_state(Arc::new(RaftServer {
                raft: self.raft.clone(),
                dir: self.dir.clone(),
                last_leader_contact: self.last_leader_contact.clone(),
                vote_guard: self.vote_guard.clone(),
                incoming: Mutex::default(),
            }))
    }
}

impl RaftServer {
    fn check_recipient<T>(&self, Request { to, body: Encoded(body) }: Request<T>) -> Result<T> {
        match *self.raft.node_id() {
            own if own == to => Ok(body),
            own => Err(Error::Forbidden { reason: format!("this is the NameNode {own}, not {to}") }),
        }
    }

    async fn append(&self, AppendEntries { vote, previous, entries, committed }: AppendEntries) -> Result<AppendReply> {
        *self.last_leader_contact.write() = Some(Instant::now());
        let request = AppendEntriesRequest {
            vote: vote.into(),
            prev_log_id: previous.map(Into::into),
            entries: entries.into_iter().map(raft_entry).collect::<Result<_, _>>().map_err(internal)?,
            leader_commit: committed.map(Into::into),
        };
        let kind = match self.raft.append_entries(request).await.map_err(not_leader_or_fatal)? {
            Ok(last) => AppendReplyKind::Accepted(Accepted { last: last.map(Into::into) }),
            Err(AppendError::Conflict { log_id, .. }) => AppendReplyKind::Conflict(log_id.into()),
            Err(AppendError::HigherVote(vote)) => AppendReplyKind::HigherVote(vote.into()),
        };
        Ok(AppendReply { kind: Some(kind) })
    }

    async fn vote(&self, RequestVote { vote, last, transfer_from, is_pre_vote }: RequestVote) -> Result<VoteReply> {
        let request = VoteRequest {
            vote: vote.into(),
            last_log_id: last.map(Into::into),
            leadership_transfer_from: transfer_from.map(Into::into),
        };
        self.vote_guard.check(request.last_log_id)?;
        let reply = if is_pre_vote { self.raft.pre_vote(request).await } else { self.raft.vote(request).await };
        let reply = reply.map_err(not_leader_or_fatal)?;
        Ok(VoteReply { vote: reply.vote.into(), granted: reply.vote_granted, last: reply.last_log_id.map(Into::into) })
    }

    async fn take_leadership(&self, TransferLeader { from, to, last }: TransferLeader) -> Result<()> {
        let request = TransferLeaderRequest::new(from.into(), to, last.map(Into::into));
        let accepted = self.raft.handle_transfer_leader(request).await.map_err(fatal)?;
        accepted.map_err(|cause| Error::TryAgain { reason: cause.to_string() })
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

    async fn install(&self, InstallCheckpoint { transfer, vote, position }: InstallCheckpoint) -> Result<Vote> {
        let meta = SnapshotMetaOf::<Types>::try_from(position).map_err(internal)?;
        let (_, file) =
            self.incoming.lock().await.take_if(|(current, _)| *current == transfer).ok_or_else(superseded)?;
        // An unreadable checkpoint is fatal to Raft, so check it first.
        let snapshot = blocking(move || file.check().map(|()| file)).await.map_err(internal)?;
        tracing::info!(index = meta.last_log_id.map(|last| last.index), "installing the leader's checkpoint");
        let installed = self.raft.install_full_snapshot(vote.into(), SnapshotOf::<Types, _> { meta, snapshot }).await;
        Ok(installed.map_err(fatal)?.vote.into())
    }
}

fn superseded() -> Error {
    Error::TryAgain { reason: "this snapshot is no longer the one that is being received".to_owned() }
}
