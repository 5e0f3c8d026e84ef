//! Acknowledging packets upstream, in order, each once it is stored here and acknowledged downstream.

use std::io::{self, BufReader, Write};
use std::net::Shutdown;

use dfs_protocol::transfer::messages::{Ack, Status};
use dfs_protocol::transfer::{delimited, malformed, read_message};

use super::link::Link;
use super::{Incoming, Refusal, Socket, hang_up};
use crate::store::Acknowledger;

/// What became of a packet on this node.
pub(super) enum Outcome {
    /// With the offset at which its data ends.
    Stored {
        end: u64,
    },
    Failed(Refusal),
    /// The next node hung up. If it first said why, that is the better answer.
    Severed(Refusal),
}

impl From<io::Error> for Outcome {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.into())
    }
}

/// Dropping it before the block is whole hangs up on both neighbours, which also frees the receiver if it is
/// stuck forwarding.
pub(super) struct Responder<'a> {
    upstream: &'a Socket,
    next: Option<(&'a Link, Incoming<'a>)>,
    replica: Acknowledger<'a>,
    is_whole: bool,
}

impl<'a> Responder<'a> {
    pub(super) fn new(upstream: &'a Socket, downstream: Option<&'a Link>, replica: Acknowledger<'a>) -> Self {
        Self { upstream, next: downstream.map(|node| (node, BufReader::new(&node.socket))), replica, is_whole: false }
    }

    /// Comes back unless the pipeline is broken.
    pub(super) fn answer(mut self, (seqno, outcome): (i64, Outcome)) -> Option<Self> {
        let end = if let Outcome::Stored { end } = outcome { end } else { 0 };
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

    /// Answers the last packet, and says whether the pipeline has held.
    pub(super) fn finish(self, last: (i64, Outcome)) -> bool {
        let Some(mut responder) = self.answer(last) else { return false };
        responder.is_whole = true;
        true
    }

    fn ack(&mut self, seqno: i64, outcome: Outcome) -> Ack {
        match (outcome, &mut self.next) {
            (Outcome::Stored { .. }, None) => Ack { seqno, replies: vec![Status::Success.into()], message: None },
            (Outcome::Stored { .. }, Some((node, acks))) => {
                relay(acks, seqno).unwrap_or_else(|error| node.blame(error).into_ack(seqno))
            }
            (Outcome::Severed(refusal), Some((_, acks))) => {
                let explanation = relay(acks, seqno).ok().filter(|ack| ack.first_failure().is_some());
                explanation.unwrap_or_else(|| refusal.into_ack(seqno))
            }
            (Outcome::Failed(refusal) | Outcome::Severed(refusal), _) => refusal.into_ack(seqno),
        }
    }
}

impl Drop for Responder<'_> {
    fn drop(&mut self) {
        if self.is_whole {
            return;
        }
        hang_up(&self.upstream.tcp, Shutdown::Write);
        if let Some((node, _)) = self.next {
            hang_up(&node.socket.tcp, Shutdown::Both);
        }
    }
}

/// The next node's ack of a packet, with this node's success put in front.
fn relay(acks: &mut Incoming, seqno: i64) -> io::Result<Ack> {
    let mut ack: Ack = read_message(acks)?;
    if ack.first_failure().is_none() && (ack.seqno != seqno || ack.replies.is_empty()) {
        return Err(malformed(format!("{ack:?} does not answer packet {seqno}")));
    }
    ack.replies.insert(0, Status::Success.into());
    Ok(ack)
}
