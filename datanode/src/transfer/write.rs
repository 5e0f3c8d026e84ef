//! This node's part in a pipeline. It forwards each packet, stores it, and hands it to the thread that sends
//! [`acks`](super::acks).

use std::io::{self, ErrorKind, Write};
use std::panic::resume_unwind;
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use dfs_protocol::transfer::messages::{Ack, Status};
use dfs_protocol::transfer::{PacketHead, delimited};
use tokio::sync::SemaphorePermit;

use super::acks::{Outcome, Responder};
use super::link::Link;
use super::packets::{Packets, Piece};
use super::{Incoming, Refusal, Sequel, refusal};
use crate::Node;
use crate::store::{CHUNK, ReplicaWriter};

/// More than any client keeps in flight.
const UNACKED_PACKETS: usize = 128;

/// A pipeline that is set up from this node to its end.
pub(super) struct Pipeline<'a> {
    pub(super) node: &'a Node,
    pub(super) replica: ReplicaWriter<'a>,
    pub(super) downstream: Option<Link>,
    /// How long the last ack waits for the NameNode to hear of the replica.
    pub(super) report_patience: Duration,
    pub(super) _permit: SemaphorePermit<'a>,
}

impl Pipeline<'_> {
    /// Only a block that was acknowledged whole leaves both connections fit for another.
    pub(super) fn run(self, incoming: &mut Incoming) -> io::Result<Sequel> {
        let mut upstream = *incoming.get_ref();
        upstream.write_all(&delimited(&refusal::success()))?;
        let Self { node, replica, downstream, report_patience, _permit } = self;
        let responder = Responder::new(upstream, downstream.as_ref(), replica.acknowledger());
        let mut receiver = Receiver { node, replica, downstream: downstream.as_ref(), report_patience };
        let packets = Packets::new(&node.traffic, incoming);
        let Some((last, responder)) = receiver.take_all(packets, responder)? else {
            return Ok(Sequel::End(Vec::new()));
        };
        // Only once the last node has verified all the data, since a finalized replica is never cut back.

        let outcome = receiver.finalize(last.end_offset());
        if !responder.finish((last.seqno, outcome)) {
            return Ok(Sequel::End(Vec::new()));
        }
        if let Some(link) = downstream {
            link.keep(node);
        }
        Ok(Sequel::NextRequest)
    }
}

/// A packet's number, and what became of it.
type Answer = (i64, Outcome);

enum Step {
    Answer(Answer),
    Last(PacketHead),
}

struct Receiver<'a> {
    node: &'a Node,
    replica: ReplicaWriter<'a>,
    downstream: Option<&'a Link>,
    report_patience: Duration,
}

impl Receiver<'_> {
    /// Gives the last packet, which is yet to be answered, unless one fails or no more acks can be sent.
    fn take_all<'a>(
        &mut self,
        mut packets: Packets,
        mut responder: Responder<'a>,
    ) -> io::Result<Option<(PacketHead, Responder<'a>)>> {
        let mut step = self.take_next(&mut packets);
        // The first is answered in turn, which spares a small block a second thread.
        if let Step::Answer(answer) = step {
            let Some(unbroken) = responder.answer(answer) else { return Ok(None) };
            responder = unbroken;
            step = self.take_next(&mut packets);
        }
        if let Step::Last(head) = step {
            return Ok(Some((head, responder)));
        }
        thread::scope(|scope| {
            let (outcomes, unacked) = mpsc::sync_channel(UNACKED_PACKETS);
            let respond = move || unacked.into_iter().try_fold(responder, Responder::answer);
            let responding = thread::Builder::new().name("acks".to_owned()).spawn_scoped(scope, respond)?;
            let last = self.take_rest(step, packets, outcomes);
            let responder = responding.join().unwrap_or_else(|cause| resume_unwind(cause));
            Ok(last.zip(responder))
        })
    }

    fn take_rest(&mut self, mut step: Step, mut packets: Packets, outcomes: SyncSender<Answer>) -> Option<PacketHead> {
        loop {
            match step {
                Step::Last(head) => return Some(head),
                Step::Answer(stored @ (_, Outcome::Stored { .. })) => outcomes.send(stored).ok()?,
                Step::Answer(failure) => {
                    outcomes.send(failure).ok();
                    return None;
                }
            }
            step = self.take_next(&mut packets);
        }
    }

    fn take_next(&mut self, packets: &mut Packets) -> Step {
        let head = match packets.next_head() {
            Ok(head) => head,
            Err(error) => return Step::Answer((Ack::NO_PACKET, error.into())),
        };
        match self.take_packet(head, packets) {
            Err(outcome) => Step::Answer((head.seqno, outcome)),
            Ok(()) if head.last => Step::Last(head),
            Ok(()) => Step::Answer((head.seqno, Outcome::Stored { end: head.end_offset() })),
        }
    }

    fn take_packet(&mut self, head: PacketHead, packets: &mut Packets) -> Result<(), Outcome> {
        packets.take(head, |piece| self.take_piece(&piece, head.last))?;
        if head.sync && !head.last {
            self.replica.sync()?;
        }
        Ok(())
    }

    fn take_piece(&mut self, piece: &Piece, last: bool) -> Result<(), Outcome> {
        if let Some(link) = self.downstream {
            link.send(piece.preamble, piece.data).map_err(|error| match error.kind() {
                ErrorKind::WouldBlock => Outcome::Failed(link.blame(error)),
                _ => Outcome::Severed(link.blame(error)),
            })?;
        }
        // The last node verifies for all, except where a checksum is to vouch for bytes that are stored already, or
        // its verdict would come too late.
        let fresh_chunks = piece.offset.is_multiple_of(CHUNK) && self.replica.length().is_multiple_of(CHUNK);
        if self.downstream.is_none() || !fresh_chunks || last {
            piece.verify().map_err(Outcome::Failed)?;
        }
        Ok(self.replica.write(piece.offset, piece.data, piece.sums)?)
    }

    fn finalize(self, end: u64) -> Outcome {
        if end != self.replica.length() {
            let reason = format!("the last packet ends at byte {end}, but the replica at {}", self.replica.length());
            return Outcome::Failed(Refusal::new(Status::ErrorInvalid, reason));
        }
        match self.replica.finalize() {
            Ok(ticket) => {
                self.node.store.changes().wait_for_report(ticket, self.report_patience);
                Outcome::Stored { end }
            }
            Err(error) => error.into(),
        }
    }
}
