//! Sending Raft's messages to the other members.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dfs_net::Backoff;
use dfs_net::http::Http;
use dfs_net::security::Security;
use dfs_net::silence::timeout;
use dfs_types::calls::Call;
use dfs_types::calls::members::{Introduce, Introduction};
use dfs_types::{Error, Result};
use futures::future::select_ok;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, SnapshotResponse, TransferLeaderRequest, TransferLeaderResponse,
    VoteRequest, VoteResponse,
};
use openraft::type_config::alias::{LogIdOf, SnapshotOf, VoteOf};
use openraft::{BasicNode, RaftNetworkFactory, RaftNetworkV2};
use parking_lot::Mutex;
use prost::Message;
use url::Url;

use super::messages::{
    AppendEntries, AppendReplyKind, BATCH_BYTES, CheckpointChunk, Encoded, InstallCheckpoint, Request, RequestVote,
    TransferLeader,
};
use super::{Types, blocking, internal};
use crate::storage::CheckpointFile;
use crate::storage::records::{Empty, known};

/// Long enough for a slow disk to sync, and short enough to drop a connection that a partition left hanging.
const RPC_TIMEOUT: Duration = Duration::from_secs(5);
/// A large message that has timed out gets twice as long the next time, until it may crawl along at this rate.
const MIN_BYTES_PER_SECOND: usize = 4 << 10;
/// How often one chunk of a checkpoint is sent before the transfer begins again.
const CHUNK_ATTEMPTS: u32 = 8;
/// Raft sends a member no heartbeat while one is in flight, so a hung one must end before that member calls an election.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(super) struct Network {
    http: Http,
    /// The name under which this member calls.
    user: String,
    /// Where each NameNode last introduced itself. If most have moved, the addresses in the log lead to no majority.
    discovered_urls: Arc<Mutex<BTreeMap<u64, Url>>>,
    last_answers: Arc<Mutex<BTreeMap<u64, Instant>>>,
}

impl Network {
    pub(super) fn new(id: u64, security: &Security) -> Result<Self> {
        let user = format!("namenode-{id}");
        Ok(Self { http: Http::new(security)?, user, discovered_urls: Arc::default(), last_answers: Arc::default() })
    }

    pub(super) fn has_answered(&self, member: u64, within: Duration) -> bool {
        self.last_answers.lock().get(&member).is_some_and(|at| at.elapsed() < within)
    }

    pub(super) async fn introduce(&self, url: &Url) -> Result<Introduction> {
        let introduction =
            with_timeout(RPC_TIMEOUT, self.http.call(url, &self.http.caller(&self.user), &Introduce {})).await?;
        let mut discovered_urls = self.discovered_urls.lock();
        discovered_urls.retain(|_, known| known != url);
        discovered_urls.insert(introduction.id.0, url.clone());
        Ok(introduction)
    }

    pub(super) fn discovered_url(&self, id: u64) -> Option<Url> {
        self.discovered_urls.lock().get(&id).cloned()
    }
}

async fn with_timeout<T>(limit: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
    let timed_out = |_| Error::Unreachable { address: "a NameNode".to_owned(), reason: "no answer came".to_owned() };
    timeout(limit, call).await.map_err(timed_out)?
}

impl RaftNetworkFactory<Types> for Network {
    type Network = PeerClient;

    async fn new_client(&mut self, to: u64, node: &BasicNode) -> PeerClient {
        PeerClient { network: self.clone(), to, recorded: node.addr.parse().ok(), bulk_timeout: RPC_TIMEOUT }
    }
}

/// Sends RPCs to one member.
pub(super) struct PeerClient {
    network: Network,
    to: u64,
    recorded: Option<Url>,
    /// For messages with entries or a chunk of a checkpoint, which a slow link may need longer for.
    bulk_timeout: Duration,
}

impl PeerClient {
    /// Where two addresses are known it tries both, since any message may be delivered twice.
    async fn send<T>(&self, body: T) -> Result<<Request<T> as Call>::Reply>
    where
        Request<T>: Call,
    {
        let Network { http, user, .. } = &self.network;
        let mut urls: Vec<Url> =
            self.network.discovered_url(self.to).into_iter().chain(self.recorded.clone()).collect();
        urls.dedup();
        if urls.is_empty() {
            return Err(internal(format_args!("no address is known for the NameNode {}", self.to)));
        }
        let caller = http.caller(user);
        let message = Request { to: self.to, body: Encoded(body) };
        let (reply, _) = select_ok(urls.iter().map(|url| Box::pin(http.call(url, &caller, &message)))).await?;
        self.network.last_answers.lock().insert(self.to, Instant::now());
        Ok(reply)
    }

    async fn send_bulk<T>(&mut self, body: T, bytes: usize) -> Result<<Request<T> as Call>::Reply>
    where
        Request<T>: Call,
    {
        let limit = self.bulk_timeout.min(RPC_TIMEOUT + Duration::from_secs((bytes / MIN_BYTES_PER_SECOND) as u64));
        let began = Instant::now();
        let reply = with_timeout(limit, self.send(body)).await;
        if began.elapsed() >= limit {
            self.bulk_timeout = self.bulk_timeout.max(2 * limit);
        }
        reply
    }

    async fn send_entries(&mut self, request: AppendEntriesRequest<Types>) -> Result<AppendResult<Types>> {
        let request = AppendEntries {
            vote: request.vote.into(),
            previous: request.prev_log_id.map(Into::into),
            entries: request.entries.iter().map(Into::into).collect(),
            committed: request.leader_commit.map(Into::into),
        };
        let bytes = request.encoded_len();
        let Encoded(reply) = match request.entries.is_empty() {
            true => with_timeout(HEARTBEAT_TIMEOUT, self.send(request)).await?,
            false => self.send_bulk(request, bytes).await?,
        };
        Ok(match known(reply.kind).map_err(internal)? {
            AppendReplyKind::Accepted(accepted) => Ok(accepted.last.map(Into::into)),
            AppendReplyKind::Conflict(id) => Err(AppendError::Conflict { log_id: id.into(), hint: None }),
            AppendReplyKind::HigherVote(vote) => Err(AppendError::HigherVote(vote.into())),
        })
    }

    pub(super) async fn last_entry(&self) -> Result<Option<LogIdOf<Types>>> {
        let Encoded(reply) = with_timeout(HEARTBEAT_TIMEOUT, self.send(Empty {})).await?;
        Ok(reply.last.map(Into::into))
    }

    async fn request_vote(&self, request: VoteRequest<Types>, is_pre_vote: bool) -> Result<VoteResponse<Types>> {
        let request = RequestVote {
            vote: request.vote.into(),
            last: request.last_log_id.map(Into::into),
            transfer_from: request.leadership_transfer_from.map(Into::into),
            is_pre_vote,
        };
        let Encoded(reply) = with_timeout(RPC_TIMEOUT, self.send(request)).await?;
        Ok(VoteResponse {
            vote: reply.vote.into(),
            vote_granted: reply.granted,
            last_log_id: reply.last.map(Into::into),
        })
    }

    async fn send_checkpoint(
        &mut self,
        vote: VoteOf<Types>,
        snapshot: SnapshotOf<Types, CheckpointFile>,
    ) -> Result<SnapshotResponse<Types>> {
        let transfer = fastrand::u64(..);
        let mut offset = 0;
        loop {
            let file = snapshot.snapshot.clone();
            let bytes = blocking(move || file.read_chunk(offset, BATCH_BYTES)).await.map_err(internal)?;
            if bytes.is_empty() {
                let install = InstallCheckpoint { transfer, vote: vote.into(), position: (&snapshot.meta).into() };
                return self.send(install).await.map(|Encoded(vote)| SnapshotResponse::new(vote.into()));
            }
            let length = bytes.len() as u64;
            self.send_chunk(CheckpointChunk { transfer, offset, bytes: bytes.into() }).await?;
            offset += length;
        }
    }

    /// One broken connection must not discard the chunks that have arrived.
    async fn send_chunk(&mut self, chunk: CheckpointChunk) -> Result<()> {
        let mut backoff = Backoff::PEER;
        for _ in 1..CHUNK_ATTEMPTS {
            match self.send_bulk(chunk.clone(), chunk.bytes.len()).await {
                Err(Error::Unreachable { .. }) => backoff.wait().await,
                sent => return sent,
            }
        }
        self.send_bulk(chunk.clone(), chunk.bytes.len()).await
    }
}

/// Reports every failure as `Unreachable`, so that Raft backs off and retries.
fn failed<E: From<Unreachable<Types>>>(error: Error) -> E {
    Unreachable::new(&io::Error::other(error)).into()
}

impl RaftNetworkV2<Types> for PeerClient {
    type SnapshotData = CheckpointFile;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        self.send_entries(request).await.map_err(failed)
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.request_vote(request, false).await.map_err(failed)
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.request_vote(request, true).await.map_err(failed)
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let request = TransferLeader {
            from: (*request.from_leader()).into(),
            to: *request.to_node_id(),
            last: request.last_log_id().map(|&last| last.into()),
        };
        with_timeout(RPC_TIMEOUT, self.send(request)).await.map(Ok).map_err(failed)
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        snapshot: SnapshotOf<Types, CheckpointFile>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            sent = self.send_checkpoint(vote, snapshot) => sent.map_err(failed),
            closed = cancel => Err(closed.into()),
        }
    }
}
