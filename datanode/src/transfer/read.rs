//! `READ_BLOCK`: sends a range of a replica with its stored checksums, which the reader verifies. A local reader may
//! ask for the replica's paths instead, for a short-circuit read.

use std::io::{self, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::Duration;

use dfs_hadoop_wire::transfer::messages::{Checksum, ReadBlock, ReadChecksumInfo, ReadStatus, Response};
use dfs_hadoop_wire::transfer::{PacketHead, delimited, read_message};

use super::socket::TLS_BUFFER_BYTES;
use super::{SocketReader, TransferError, requested_block};
use crate::Node;
use crate::store::{CHUNK, ReplicaReader};

/// Small enough to stay in the reader's cache while it is verified and used.
const PACKET_BYTES: usize = 256 << 10;
/// How long to wait for bytes that a replica is yet to receive, as in Hadoop.
const LENGTH_WAIT_TIMEOUT: Duration = Duration::from_secs(3);

/// A range that the replica holds, widened to whole chunks.
pub(super) struct ReplicaRange {
    replica: ReplicaReader,
    range: Range<u64>,
    with_checksums: bool,
    short_circuit: bool,
}

pub(super) fn prepare(node: &Node, request: &ReadBlock) -> Result<ReplicaRange, TransferError> {
    let block = requested_block(node, &request.header.base)?;
    let (start, end) = (request.offset, request.offset.saturating_add(request.length));
    node.store.wait_for_length(block.id, end, LENGTH_WAIT_TIMEOUT);
    let replica = node.store.read(block.id, block.stamp, start)?;
    replica.check_min_length(end)?;
    let range = start - start % CHUNK..end.next_multiple_of(CHUNK).min(replica.length());
    Ok(ReplicaRange {
        replica,
        range,
        with_checksums: request.send_checksums(),
        short_circuit: request.short_circuit(),
    })
}

impl ReplicaRange {
    /// Succeeds if the reader received everything and sent its status. A reader may disconnect instead, as on a seek.
    pub(super) fn send(self, node: &Node, incoming: &mut SocketReader) -> io::Result<()> {
        let mut socket = *incoming.get_ref();
        let checksum = if self.with_checksums { Checksum::CRC32C } else { Checksum::NONE };
        let read = Some(ReadChecksumInfo { checksum, offset: self.range.start });
        let wants_files = self.short_circuit && is_local(&socket.tcp)?;
        let short_circuit_files = if wants_files { node.store.short_circuit_files(&self.replica) } else { None };
        let is_short_circuit = short_circuit_files.is_some();
        let stamp = Some(self.replica.block().stamp.0);
        let mut preamble = delimited(&Response { read, short_circuit_files, stamp, ..Response::default() });
        // With TLS the data is copied through a buffer, so use small packets to limit each read's memory.
        let mut seqno = 0;
        let packet_bytes = socket.unencrypted().map_or(TLS_BUFFER_BYTES, |_| PACKET_BYTES);
        for offset in self.range.clone().step_by(packet_bytes) {
            let length = (self.range.end - offset).min(packet_bytes as u64) as usize;
            self.append_preamble(PacketHead::data(seqno, offset, length), &mut preamble)?;
            // Checking after the checksums are read is enough, since other data would not match them.
            node.store.check_not_truncated(&self.replica)?;
            if let Some(tcp) = socket.unencrypted() {
                socket.write_all(&preamble)?;
                self.replica.send_data(tcp, offset, length)?;
            } else {
                self.replica.append_data(offset, length, &mut preamble)?;
                socket.write_all(&preamble)?;
            }
            // Counted before the closing packet, so a reader that has finished finds its bytes in the count.
            node.traffic.served.fetch_add(length as u64, Ordering::Relaxed);
            preamble.clear();
            seqno += 1;
        }
        PacketHead::end(seqno, self.range.end).encode(&mut preamble);
        socket.write_all(&preamble)?;
        if is_short_circuit {
            self.count_short_circuit_reads(node, incoming)
        } else {
            read_message::<ReadStatus>(incoming).map(drop)
        }
    }

    fn count_short_circuit_reads(&self, node: &Node, incoming: &mut SocketReader) -> io::Result<()> {
        incoming.get_ref().tcp.set_read_timeout(Some(node.traffic.timeouts.write))?;
        while let Some(bytes) = read_message::<ReadStatus>(incoming)?.short_circuit_bytes {
            node.traffic.served.fetch_add(bytes.min(self.replica.length()), Ordering::Relaxed);
        }
        Ok(())
    }

    fn append_preamble(&self, head: PacketHead, out: &mut Vec<u8>) -> io::Result<()> {
        if !self.with_checksums {
            PacketHead { checksums_len: 0, ..head }.encode(out);
            return Ok(());
        }
        head.encode(out);
        self.replica.append_checksums(head.offset, head.data_len, out)
    }
}

fn is_local(peer: &TcpStream) -> io::Result<bool> {
    let theirs = peer.peer_addr()?.ip();
    Ok(theirs.to_canonical().is_loopback() || theirs == peer.local_addr()?.ip())
}
