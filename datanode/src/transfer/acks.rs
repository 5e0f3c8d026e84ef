//! The packet responder: acks packets upstream in order, each once it is stored here and acked downstream.

use std::io::{self, BufReader, Write};
use std::net::Shutdown;

use dfs_hadoop_wire::transfer::messages::{Ack, Status};
use dfs_hadoop_wire::transfer::{delimited, malformed, read_message};

use super::link::Link;
use super::{Socket, SocketReader, TransferError, shutdown};
use crate::store::AckRecorder;

/// The result of receiving a packet on this node.
pub(super) enum PacketOutcome {
    /// `end` is the block offset at which the packet's data ends.
    Stored {
        end: u64,
    },
    Failed(TransferError),
    /// The downstream node closed the connection. An error ack that it sent first takes precedence.
    DownstreamClosed(TransferError),
}

impl From<io::Error> for PacketOutcome {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.into())
    }
}

/// Dropping it before the block is complete shuts down both connections, which also unblocks a receiver that is stuck
/// forwarding.
pub(super) struct PacketResponder<'a> {
    upstream: &'a Socket,
    next: Option<(&'a Link, SocketReader<'a>)>,
    replica: AckRecorder<'a>,
    is_complete: bool,
}

impl<'a> PacketResponder<'a> {
    pub(super) fn new(upstream: &'a Socket, downstream: Option<&'a Link>, replica: AckRecorder<'a>) -> Self {
        Self {
            upstream,
            next: downstream.map(|node| (node, BufReader::new(&node.socket))),
            replica,
            is_complete: false,
        }
    }

    /// Acks one packet. Returns the responder, or `None` if the pipeline has failed.
    pub(super) fn respond(mut self, (seqno, outcome): (i64, PacketOutcome)) -> Option<Self> {
        let end = if let PacketOutcome::Stored { end } = outcome { end } else { 0 };
        let ack = self.ack(seqno, outcome);
        if ack.first_failure().is_none() {
            self.replica.acknowledge(end);
        }
        if self.upstream.write_all(&delimited(&ack)).is_err() || ack.first_failure().is_some() {
            tracing::warn!(replies = ?ack.replies, reason = ack.message, "a pipeline broke");
            return None;
        }
        Some(self)
    }

    /// Acks the last packet, and returns whether the whole pipeline succeeded.
    pub(super) fn finish(self, last: (i64, PacketOutcome)) -> bool {
        let Some(mut responder) = self.respond(last) else { return false };
        responder.is_complete = true;
        true
    }

    fn ack(&mut self, seqno: i64, outcome: PacketOutcome) -> Ack {
        match (outcome, &mut self.next) {
            (PacketOutcome::Stored { .. }, None) => Ack { seqno, replies: vec![Status::Success.into()], message: None },
            (PacketOutcome::Stored { .. }, Some((node, acks))) => {
                relay(acks, seqno).unwrap_or_else(|error| node.peer_error(error).into_ack(seqno))
            }
            (PacketOutcome::DownstreamClosed(error), Some((_, acks))) => {
                let explanation = relay(acks, seqno).ok().filter(|ack| ack.first_failure().is_some());
                explanation.unwrap_or_else(|| error.into_ack(seqno))
            }
            (PacketOutcome::Failed(error) | PacketOutcome::DownstreamClosed(error), _) => error.into_ack(seqno),
        }
    }
}

impl Drop for PacketResponder<'_> {
    fn drop(&mut self) {
        if self.is_complete {
            return;
        }
        shutdown(&self.upstream.tcp, Shutdown::Write);
        if let Some((node, _)) = self.next {
            shutdown(&node.socket.tcp, Shutdown::Both);
        }
    }
}

/// Reads the downstream ack for a packet, and prepends this node's success.
fn relay(acks: &mut SocketReader, seqno: i64) -> io::Result<Ack> {
    let mut ack: Ack = read_message(acks)?;
    if ack.first_failure().is_none() && (ack.seqno != seqno || ack.replies.is_empty()) {
        return Err(malformed(format!("{ack:?} does not answer packet {seqno}")));
    }
    ack.replies.insert(0, Status::Success.into());
    Ok(ack)
}
