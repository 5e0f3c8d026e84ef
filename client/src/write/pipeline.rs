//! One connection to a block's DataNodes, until the block ends or a node fails. A sender and an ack listener run side
//! by side, joined by a bounded channel of the packets that are in flight.

use std::io;
use std::time::Duration;

use bytes::{Buf, Bytes};
use dfs_hadoop_wire::transfer::messages::{Ack, Checksum, Target, WriteBlock};
use dfs_hadoop_wire::transfer::{PacketHead, Request, checksums, malformed, read_message_async};
use dfs_types::DataNodeId;
use dfs_types::blocks::DataNodeInfo;
use futures::{FutureExt, future};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::Client;
use crate::datanodes::{Connection, describe_failure, with_timeout};

/// The limit on unacknowledged packets. They are kept for resending, so this bounds a writer's memory.
pub(super) const MAX_PACKETS_IN_FLIGHT: usize = 6;
/// Half the time after which a DataNode gives up on a silent writer.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(30);

pub(super) type Packet = (PacketHead, Bytes);

/// Why a pipeline failed, and at which node if that is known.
#[derive(Debug)]
pub(super) struct PipelineError {
    pub(super) node: Option<DataNodeId>,
    pub(super) reason: String,
    /// The node refused the block token. Unless it refuses a new one too, it is not to blame.
    pub(super) token_refused: bool,
}

impl PipelineError {
    fn at(node: &DataNodeInfo, error: &io::Error) -> Self {
        Self { node: Some(node.id), reason: describe_failure(node, error), token_refused: false }
    }

    fn local(reason: &str) -> Self {
        Self { node: None, reason: reason.to_owned(), token_refused: false }
    }
}

#[derive(Debug)]
pub(super) struct Pipeline {
    queue: mpsc::Sender<Packet>,
    acks: mpsc::Receiver<()>,
    /// One task, in a set so that dropping the pipeline stops it.
    task: JoinSet<Result<Connection, PipelineError>>,
}

impl Pipeline {
    /// `request` gives the block and the stage. The targets, checksum and timeout are filled in here.
    pub(super) async fn open(
        client: &Client,
        nodes: &[DataNodeInfo],
        request: WriteBlock,
    ) -> Result<Self, PipelineError> {
        let request = Request::Write(WriteBlock {
            targets: nodes.iter().skip(1).map(Target::from).collect(),
            pipeline_size: nodes.len() as u32,
            checksum: Checksum::CRC32C,
            timeout_millis: client.timeouts.to_wire(),
            ..request
        });
        let limit = client.timeouts.for_pipeline(nodes.len());
        let connection = send_request(client, nodes, &request, limit).await?;
        let (queue, queued) = mpsc::channel(MAX_PACKETS_IN_FLIGHT);
        let (acked, acks) = mpsc::channel(MAX_PACKETS_IN_FLIGHT);
        let mut task = JoinSet::new();
        task.spawn(stream(connection, queued, AckListener { nodes: nodes.to_vec(), limit, acked }));
        Ok(Self { queue, acks, task })
    }

    /// Never waits while the caller stays within [`MAX_PACKETS_IN_FLIGHT`]. Failures surface in
    /// [`next_ack`](Self::next_ack).
    pub(super) async fn send(&self, packet: Packet) {
        if self.queue.send(packet).await.is_err() {
            tracing::trace!("the pipeline has failed already");
        }
    }

    /// Waits until every node has stored one more packet.
    pub(super) async fn next_ack(&mut self) -> Result<(), PipelineError> {
        if self.acks.recv().await.is_some() {
            return Ok(());
        }
        match self.task.join_next().await {
            Some(Ok(Err(error))) => Err(error),
            _ => Err(PipelineError::local("the sender was stopped")),
        }
    }

    /// Once the last packet is acknowledged, the connection can carry another request.
    pub(super) async fn into_connection(mut self) -> Option<Connection> {
        self.task.join_next().await?.ok()?.ok()
    }
}

/// Sends a request for the whole pipeline to the first of `nodes`, and waits for a success response.
pub(super) async fn send_request(
    client: &Client,
    nodes: &[DataNodeInfo],
    request: &Request,
    limit: Duration,
) -> Result<Connection, PipelineError> {
    let (first, rest) = nodes.split_first().ok_or_else(|| PipelineError::local("the NameNode named no DataNode"))?;
    match with_timeout(limit, client.datanodes().send(first, request)).await {
        Ok((connection, response)) if response.is_success() => Ok(connection),
        Ok((_, response)) => {
            let bad_node = rest.iter().find(|node| Target::from(*node).link() == response.first_bad_link());
            let error = PipelineError::at(bad_node.unwrap_or(first), &io::Error::other(response.message()));
            Err(PipelineError { token_refused: response.is_token_error(), ..error })
        }
        Err(error) => Err(PipelineError::at(first, &error)),
    }
}

async fn stream(
    mut connection: Connection,
    queued: mpsc::Receiver<Packet>,
    listener: AckListener,
) -> Result<Connection, PipelineError> {
    let (incoming, outgoing) = tokio::io::split(&mut connection);
    let (sent, in_flight) = mpsc::channel(MAX_PACKETS_IN_FLIGHT);
    // Ignore the sender's error: a broken pipe does not say which node failed, and the ack listener will.
    let sending = send_packets(outgoing, queued, sent).then(|_| future::pending());
    let outcome = tokio::select! {
        outcome = listener.run(incoming, in_flight) => outcome,
        never = sending => never,
    };
    outcome.map(|()| connection)
}

async fn send_packets(
    mut socket: impl AsyncWrite + Unpin,
    mut queued: mpsc::Receiver<Packet>,
    sent: mpsc::Sender<PacketHead>,
) -> io::Result<()> {
    let heartbeat = Some((PacketHead::HEARTBEAT, Bytes::new()));
    let mut preamble = Vec::new();
    while let Some((head, data)) = timeout(HEARTBEAT_INTERVAL, queued.recv()).await.unwrap_or(heartbeat.clone()) {
        preamble.clear();
        head.encode(&mut preamble);
        checksums::append(&data, &mut preamble);
        // Notify the listener before writing, so that its timeout also covers a write that blocks.
        sent.send(head).await.map_err(io::Error::other)?;
        socket.write_all_buf(&mut Buf::chain(&preamble[..], data)).await?;
        socket.flush().await?;
        // A heartbeat after the last packet would be parsed as the next request.
        if head.last {
            break;
        }
    }
    Ok(())
}

struct AckListener {
    nodes: Vec<DataNodeInfo>,
    /// How long one ack may take.
    limit: Duration,
    acked: mpsc::Sender<()>,
}

impl AckListener {
    /// Succeeds once every node has acknowledged the last packet, or the writer has been dropped.
    async fn run(
        self,
        mut socket: impl AsyncRead + Unpin,
        mut in_flight: mpsc::Receiver<PacketHead>,
    ) -> Result<(), PipelineError> {
        while let Some(head) = in_flight.recv().await {
            let ack = with_timeout(self.limit, read_message_async(&mut socket)).await;
            self.check(head, ack)?;
            if head == PacketHead::HEARTBEAT {
                continue;
            }
            let writer_is_gone = self.acked.send(()).await.is_err();
            if writer_is_gone || head.last {
                return Ok(());
            }
        }
        Err(PipelineError::at(&self.nodes[0], &io::ErrorKind::UnexpectedEof.into()))
    }

    fn check(&self, head: PacketHead, ack: io::Result<Ack>) -> Result<(), PipelineError> {
        let first = &self.nodes[0];
        let ack = ack.map_err(|error| PipelineError::at(first, &error))?;
        if let Some(position) = ack.first_failure() {
            return Err(PipelineError::at(self.nodes.get(position).unwrap_or(first), &io::Error::other(ack.message())));
        }
        if ack.seqno != head.seqno || ack.replies.len() != self.nodes.len() {
            return Err(PipelineError::at(first, &malformed(format!("{ack:?} does not answer packet {}", head.seqno))));
        }
        Ok(())
    }
}
