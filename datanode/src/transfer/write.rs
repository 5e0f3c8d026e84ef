//! The block receiver: forwards each packet downstream, stores it, and queues it for the thread that sends
//! [`acks`](super::acks).

use std::io::{self, ErrorKind, Write};
use std::panic::resume_unwind;
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use dfs_hadoop_wire::transfer::messages::{Ack, Checksum, Status};
use dfs_hadoop_wire::transfer::{PacketHead, delimited};
use tokio::sync::SemaphorePermit;

use super::acks::{PacketOutcome, PacketResponder};
use super::link::Link;
use super::packets::{PacketReceiver, Segment};
use super::{KeepAlive, SocketReader, TransferError, error};
use crate::Node;
use crate::store::{CHUNK, ReplicaWriter};

/// More than any client keeps in flight.
const MAX_UNACKED_PACKETS: usize = 128;

/// A pipeline that is set up from this node to its end.
pub(super) struct Pipeline<'a> {
    pub(super) node: &'a Node,
    pub(super) replica: ReplicaWriter<'a>,
    pub(super) downstream: Option<Link>,
    pub(super) checksum: Checksum,
    /// How long the last ack waits for the replica to be reported.
    pub(super) report_timeout: Duration,
    pub(super) _permit: SemaphorePermit<'a>,
}

impl Pipeline<'_> {
    /// Receives the block. Both connections are reusable only if the whole block was acknowledged.
    pub(super) fn run(self, incoming: &mut SocketReader) -> io::Result<KeepAlive> {
        let mut upstream = *incoming.get_ref();
        upstream.write_all(&delimited(&error::success()))?;
        let Self { node, replica, downstream, checksum, report_timeout, _permit } = self;
        let responder = PacketResponder::new(upstream, downstream.as_ref(), replica.ack_recorder());
        let mut receiver = BlockReceiver { node, replica, downstream: downstream.as_ref(), report_timeout };
        let packets = PacketReceiver::new(&node.traffic, incoming, checksum);
        let Some((last, responder)) = receiver.receive_all(packets, responder)? else {
            return Ok(KeepAlive::Close(Vec::new()));
        };
        // Finalize only after the last node has verified all data, since a finalized replica is never truncated.
        let outcome = receiver.finalize(last.end_offset());
        if !responder.finish((last.seqno, outcome)) {
            return Ok(KeepAlive::Close(Vec::new()));
        }
        if let Some(link) = downstream {
            link.keep_idle(node);
        }
        Ok(KeepAlive::NextRequest)
    }
}

/// A packet's sequence number and outcome.
type PendingAck = (i64, PacketOutcome);

enum Step {
    PendingAck(PendingAck),
    Last(PacketHead),
}

struct BlockReceiver<'a> {
    node: &'a Node,
    replica: ReplicaWriter<'a>,
    downstream: Option<&'a Link>,
    report_timeout: Duration,
}

impl BlockReceiver<'_> {
    /// Returns the last packet, not yet acked, or `None` if a packet failed or acks can no longer be sent.
    fn receive_all<'a>(
        &mut self,
        mut packets: PacketReceiver,
        mut responder: PacketResponder<'a>,
    ) -> io::Result<Option<(PacketHead, PacketResponder<'a>)>> {
        let mut step = self.receive_next(&mut packets);
        // Ack the first packet inline, so that a one-packet block needs no responder thread.
        if let Step::PendingAck(ack) = step {
            let Some(healthy) = responder.respond(ack) else { return Ok(None) };
            responder = healthy;
            step = self.receive_next(&mut packets);
        }
        if let Step::Last(head) = step {
            return Ok(Some((head, responder)));
        }
        thread::scope(|scope| {
            let (outcomes, unacked) = mpsc::sync_channel(MAX_UNACKED_PACKETS);
            let respond = move || unacked.into_iter().try_fold(responder, PacketResponder::respond);
            let responding = thread::Builder::new().name("acks".to_owned()).spawn_scoped(scope, respond)?;
            let last = self.receive_rest(step, packets, outcomes);
            let responder = responding.join().unwrap_or_else(|cause| resume_unwind(cause));
            Ok(last.zip(responder))
        })
    }

    fn receive_rest(
        &mut self,
        mut step: Step,
        mut packets: PacketReceiver,
        outcomes: SyncSender<PendingAck>,
    ) -> Option<PacketHead> {
        loop {
            match step {
                Step::Last(head) => return Some(head),
                Step::PendingAck(stored @ (_, PacketOutcome::Stored { .. })) => outcomes.send(stored).ok()?,
                Step::PendingAck(failure) => {
                    outcomes.send(failure).ok();
                    return None;
                }
            }
            step = self.receive_next(&mut packets);
        }
    }

    fn receive_next(&mut self, packets: &mut PacketReceiver) -> Step {
        let head = match packets.next_head() {
            Ok(head) => head,
            Err(error) => return Step::PendingAck((Ack::NO_PACKET, error.into())),
        };
        match self.receive_packet(head, packets) {
            Err(outcome) => Step::PendingAck((head.seqno, outcome)),
            Ok(()) if head.last => Step::Last(head),
            Ok(()) => Step::PendingAck((head.seqno, PacketOutcome::Stored { end: head.end_offset() })),
        }
    }

    fn receive_packet(&mut self, head: PacketHead, packets: &mut PacketReceiver) -> Result<(), PacketOutcome> {
        packets.read_body(head, |segment| self.receive_segment(&segment, head.last))?;
        if head.sync && !head.last {
            self.replica.sync()?;
        }
        Ok(())
    }

    fn receive_segment(&mut self, segment: &Segment, last: bool) -> Result<(), PacketOutcome> {
        if let Some(link) = self.downstream {
            link.send(segment.preamble, segment.data).map_err(|error| match error.kind() {
                ErrorKind::WouldBlock => PacketOutcome::Failed(link.peer_error(error)),
                _ => PacketOutcome::DownstreamClosed(link.peer_error(error)),
            })?;
        }
        // Normally only the last node verifies. Verify here too if the checksum will cover bytes that are stored
        // already, or on the last packet, where the last node's result would come too late.
        let fresh_chunks = segment.offset.is_multiple_of(CHUNK) && self.replica.length().is_multiple_of(CHUNK);
        if self.downstream.is_none() || !fresh_chunks || last {
            segment.verify().map_err(PacketOutcome::Failed)?;
        }
        Ok(self.replica.write(segment.offset, segment.data, segment.sums)?)
    }

    fn finalize(self, end: u64) -> PacketOutcome {
        if end != self.replica.length() {
            let reason = format!("the last packet ends at byte {end}, but the replica at {}", self.replica.length());
            return PacketOutcome::Failed(TransferError::new(Status::ErrorInvalid, reason));
        }
        match self.replica.finalize() {
            Ok(seq) => {
                self.node.store.pending_reports().wait_for_report(seq, self.report_timeout);
                PacketOutcome::Stored { end }
            }
            Err(error) => error.into(),
        }
    }
}
