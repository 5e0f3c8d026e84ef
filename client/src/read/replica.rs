//! One range of one replica, arriving packet by packet.
//!
//! A fault of the replica, rather than of the connection, has the kind [`io::ErrorKind::InvalidData`].

use std::io;
use std::ops::Range;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use dfs_protocol::DataNodeId;
use dfs_protocol::blocks::{CHUNK_BYTES, DataNodeInfo};
use dfs_protocol::transfer::messages::{Checksum, ReadBlock, ReadStart, ReadStatus, Status};
use dfs_protocol::transfer::{PacketHead, Request, checksums, delimited, malformed};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Source;
use crate::datanodes::{Connection, DataNodes, within};

#[derive(Debug, thiserror::Error)]
#[error("the replica fails its checksum at byte {offset}")]
pub(super) struct Damage {
    offset: u64,
}

#[derive(Debug)]
pub(super) struct ReplicaStream {
    node: DataNodeId,
    connection: Connection,
    patience: Duration,
    /// What is still to be handed out, as offsets in the block.
    wanted: Range<u64>,
    block_length: u64,
    damaged: bool,
}

impl ReplicaStream {
    pub(super) async fn open(
        source: &mut Source<'_>,
        node: &DataNodeInfo,
        wanted: Range<u64>,
        patience: Duration,
    ) -> io::Result<Self> {
        let offset = wanted.start;
        let length = wanted.end - wanted.start;
        let block_length = source.located.block.length;
        let request = |header| Request::Read(ReadBlock { header, offset, length, ..ReadBlock::default() });
        let (connection, response) = source.ask(node, patience, request).await?;
        if response.read != Some(ReadStart { checksum: Checksum::CRC32C, offset: chunk_start(wanted.start) }) {
            return Err(malformed("it offered another range, or another kind of checksum"));
        }
        Ok(Self { node: node.id, connection, patience, wanted, block_length, damaged: false })
    }

    pub(super) fn node(&self) -> DataNodeId {
        self.node
    }

    /// The next verified bytes, which may run on to the end of the last chunk that is wanted. A packet is cut short
    /// before its first bad chunk. All the data that arrives, good or bad, is added to `received`.
    pub(super) async fn next(&mut self, received: &mut u64) -> io::Result<Bytes> {
        let (head, mut data) = within(self.patience, read_packet(&mut self.connection)).await?;
        *received += head.data_len as u64;
        if head.offset != chunk_start(self.wanted.start) {
            return Err(malformed(format!("it sent byte {} in place of {}", head.offset, self.wanted.start)));
        }
        let sums = data.split_to(head.checksums_len);
        let intact = checksums::intact_len(&data, &sums);
        self.damaged = intact < data.len();
        let (start, end) = (self.wanted.start, self.block_length.min(head.offset + intact as u64));
        if end <= start {
            return Err(match self.damaged {
                true => io::Error::new(io::ErrorKind::InvalidData, Damage { offset: head.offset }),
                false => malformed(format!("the replica ends early at byte {}", head.offset)),
            });
        }
        self.wanted.start = end;
        Ok(data.slice((start - head.offset) as usize..(end - head.offset) as usize))
    }

    /// Reads to the end, and keeps nothing.
    pub(super) async fn verify(mut self, datanodes: &DataNodes) -> io::Result<()> {
        while !self.wanted.is_empty() {
            self.next(&mut 0).await?;
            if self.damaged {
                return Err(io::Error::new(io::ErrorKind::InvalidData, Damage { offset: self.wanted.start }));
            }
        }
        self.unless_spent(datanodes).await;
        Ok(())
    }

    /// Gives the stream back if it has more to give. One that is finished leaves its connection for the next read.
    pub(super) async fn unless_spent(mut self, datanodes: &DataNodes) -> Option<Self> {
        if self.damaged {
            return None;
        }
        if !self.wanted.is_empty() {
            return Some(self);
        }
        match within(self.patience, sign_off(&mut self.connection)).await {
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

pub(super) async fn read_end(connection: &mut Connection) -> io::Result<()> {
    let head = PacketHead::read_async(connection).await?;
    if !head.last || head.data_len > 0 {
        return Err(malformed("it sent more than was asked for"));
    }
    Ok(())
}

pub(super) async fn sign_off(connection: &mut Connection) -> io::Result<()> {
    read_end(connection).await?;
    confirm(connection, None).await
}

/// Tells the DataNode that the checksums were right, and of any bytes that were read from its files.
pub(super) async fn confirm(connection: &mut Connection, read_directly: Option<u64>) -> io::Result<()> {
    connection.write_all(&delimited(&ReadStatus { status: Status::ChecksumOk.into(), read_directly })).await?;
    connection.flush().await
}
