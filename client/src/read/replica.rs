//! Streams one range of one replica from a DataNode, packet by packet.
//!
//! An error in the replica, rather than in the connection, has the kind [`io::ErrorKind::InvalidData`].

use std::io;
use std::ops::Range;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use dfs_hadoop_wire::transfer::messages::{Checksum, ReadBlock, ReadChecksumInfo, ReadStatus, Status};
use dfs_hadoop_wire::transfer::{PacketHead, Request, checksums, delimited, malformed};
use dfs_types::DataNodeId;
use dfs_types::blocks::{CHUNK_BYTES, DataNodeInfo};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::BlockSource;
use crate::datanodes::{Connection, DataNodes, with_timeout};

#[derive(Debug, thiserror::Error)]
#[error("the replica fails its checksum at byte {offset}")]
pub(super) struct ChecksumError {
    offset: u64,
}

#[derive(Debug)]
pub(super) struct ReplicaStream {
    node: DataNodeId,
    connection: Connection,
    timeout: Duration,
    /// The block offsets that have not been returned yet.
    wanted: Range<u64>,
    block_length: u64,
    corrupt: bool,
}

impl ReplicaStream {
    pub(super) async fn open(
        source: &mut BlockSource<'_>,
        node: &DataNodeInfo,
        wanted: Range<u64>,
        timeout: Duration,
    ) -> io::Result<Self> {
        let offset = wanted.start;
        let length = wanted.end - wanted.start;
        let block_length = source.located.block.length;
        let request = |header| Request::Read(ReadBlock { header, offset, length, ..ReadBlock::default() });
        let (connection, response) = source.send(node, timeout, request).await?;
        if response.read != Some(ReadChecksumInfo { checksum: Checksum::CRC32C, offset: chunk_start(wanted.start) }) {
            return Err(malformed("it offered another range, or another kind of checksum"));
        }
        Ok(Self { node: node.id, connection, timeout, wanted, block_length, corrupt: false })
    }

    pub(super) fn node(&self) -> DataNodeId {
        self.node
    }

    /// The next verified bytes, which may extend to the end of the last wanted chunk. A packet is truncated at its
    /// first corrupt chunk. All data that arrives, good or bad, is added to `received`.
    pub(super) async fn next(&mut self, received: &mut u64) -> io::Result<Bytes> {
        let (head, mut data) = with_timeout(self.timeout, read_packet(&mut self.connection)).await?;
        *received += head.data_len as u64;
        if head.offset != chunk_start(self.wanted.start) {
            return Err(malformed(format!("it sent byte {} in place of {}", head.offset, self.wanted.start)));
        }
        let sums = data.split_to(head.checksums_len);
        let valid = checksums::valid_len(&data, &sums);
        self.corrupt = valid < data.len();
        let (start, end) = (self.wanted.start, self.block_length.min(head.offset + valid as u64));
        if end <= start {
            return Err(match self.corrupt {
                true => io::Error::new(io::ErrorKind::InvalidData, ChecksumError { offset: head.offset }),
                false => malformed(format!("the replica ends early at byte {}", head.offset)),
            });
        }
        self.wanted.start = end;
        Ok(data.slice((start - head.offset) as usize..(end - head.offset) as usize))
    }

    /// Verifies the whole range, and discards the data.
    pub(super) async fn verify(mut self, datanodes: &DataNodes) -> io::Result<()> {
        while !self.wanted.is_empty() {
            self.next(&mut 0).await?;
            if self.corrupt {
                return Err(io::Error::new(io::ErrorKind::InvalidData, ChecksumError { offset: self.wanted.start }));
            }
        }
        self.release_if_finished(datanodes).await;
        Ok(())
    }

    /// Returns the stream if more remains to be read. A finished stream returns its connection to the idle pool.
    pub(super) async fn release_if_finished(mut self, datanodes: &DataNodes) -> Option<Self> {
        if self.corrupt {
            return None;
        }
        if !self.wanted.is_empty() {
            return Some(self);
        }
        match with_timeout(self.timeout, finish_read(&mut self.connection)).await {
            Ok(()) => datanodes.keep_idle(self.node, self.connection),
            Err(error) => tracing::debug!(node = %self.node, %error, "cannot keep a connection"),
        }
        None
    }
}

pub(super) fn chunk_start(offset: u64) -> u64 {
    offset - offset % CHUNK_BYTES as u64
}

/// A packet's head, and its checksums and data in one buffer.
async fn read_packet(connection: &mut Connection) -> io::Result<(PacketHead, Bytes)> {
    let head = PacketHead::read_async(connection).await?;
    let length = head.checksums_len + head.data_len;
    let mut body = Vec::with_capacity(length).limit(length);
    while body.has_remaining_mut() {
        if connection.read_buf(&mut body).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok((head, body.into_inner().into()))
}

pub(super) async fn read_last_packet(connection: &mut Connection) -> io::Result<()> {
    let head = PacketHead::read_async(connection).await?;
    if !head.last || head.data_len > 0 {
        return Err(malformed("it sent more than was asked for"));
    }
    Ok(())
}

pub(super) async fn finish_read(connection: &mut Connection) -> io::Result<()> {
    read_last_packet(connection).await?;
    send_read_status(connection, None).await
}

/// Tells the DataNode that the checksums matched, and how many bytes were read by short circuit, if any.
pub(super) async fn send_read_status(connection: &mut Connection, short_circuit_bytes: Option<u64>) -> io::Result<()> {
    connection.write_all(&delimited(&ReadStatus { status: Status::ChecksumOk.into(), short_circuit_bytes })).await?;
    connection.flush().await
}
