//! Receives packets in bounded segments, so that memory use does not depend on the size that a peer sends.

use std::io::{self, Read};
use std::sync::atomic::Ordering;

use dfs_hadoop_wire::transfer::messages::{Checksum, Status};
use dfs_hadoop_wire::transfer::{PacketHead, checksums};

use super::{SocketReader, Traffic, TransferError};

const SEGMENT_BYTES: usize = 256 << 10;

pub(super) struct PacketReceiver<'a, 'b> {
    traffic: &'a Traffic,
    incoming: &'a mut SocketReader<'b>,
    checksum: Checksum,
    /// The current segment's checksums, if the writer sends none.
    computed: Vec<u8>,
    /// The current packet's head and checksums.
    preamble: Vec<u8>,
    buffer: Vec<u8>,
}

pub(super) struct Segment<'a> {
    /// The bytes before `data` on the wire: the head and all checksums for a packet's first segment, else empty.
    pub(super) preamble: &'a [u8],
    pub(super) offset: u64,
    pub(super) data: &'a [u8],
    pub(super) sums: &'a [u8],
}

impl<'a, 'b> PacketReceiver<'a, 'b> {
    pub(super) fn new(traffic: &'a Traffic, incoming: &'a mut SocketReader<'b>, checksum: Checksum) -> Self {
        Self { traffic, incoming, checksum, computed: Vec::new(), preamble: Vec::new(), buffer: Vec::new() }
    }

    pub(super) fn next_head(&mut self) -> io::Result<PacketHead> {
        PacketHead::read_with(self.checksum, self.incoming)
    }

    /// Reads the rest of the packet, and calls `each` for every segment. An empty packet is one empty segment.
    pub(super) fn read_body<E: From<io::Error>>(
        &mut self,
        head: PacketHead,
        mut each: impl FnMut(Segment) -> Result<(), E>,
    ) -> Result<(), E> {
        self.preamble.clear();
        head.encode(&mut self.preamble);
        let sums_start = self.preamble.len();
        self.preamble.resize(sums_start + head.checksums_len, 0);
        self.incoming.read_exact(&mut self.preamble[sums_start..])?;
        self.buffer.resize(self.buffer.len().max(head.data_len.min(SEGMENT_BYTES)), 0);
        for start in (0..head.data_len.max(1)).step_by(SEGMENT_BYTES) {
            let data = &mut self.buffer[..SEGMENT_BYTES.min(head.data_len - start)];
            self.incoming.read_exact(data)?;
            self.traffic.received.fetch_add(data.len() as u64, Ordering::Relaxed);
            let preamble = if start == 0 { &self.preamble[..] } else { &[] };
            let sums = if self.checksum == Checksum::NONE {
                self.computed.clear();
                checksums::append(data, &mut self.computed);
                &self.computed
            } else {
                &self.preamble[sums_start + checksums::len_for(start)..][..checksums::len_for(data.len())]
            };
            each(Segment { preamble, offset: head.offset + start as u64, data, sums })?;
        }
        Ok(())
    }
}

impl Segment<'_> {
    pub(super) fn verify(&self) -> Result<(), TransferError> {
        if checksums::valid_len(self.data, self.sums) == self.data.len() {
            return Ok(());
        }
        Err(TransferError::new(
            Status::ErrorChecksum,
            format!("the data at byte {} was damaged on its way", self.offset),
        ))
    }
}
