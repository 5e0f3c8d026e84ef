//! Copying a replica from one DataNode to another: on the NameNode's order, or for a writer that mends its pipeline.
//!
//! It is a `WRITE_BLOCK` in a transfer stage, which has no acks, and one answer after the last packet. Both ends
//! verify every chunk, so damage never spreads.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering;

use dfs_protocol::blocks::Block;
use dfs_protocol::calls::datanode::ReplicaState;
use dfs_protocol::calls::repair::ReplicateCommand;
use dfs_protocol::security::BlockToken;
use dfs_protocol::transfer::PacketHead;
use dfs_protocol::transfer::messages::{Checksum, OperationHeader, Stage, Status, Target, TransferBlock, WriteBlock};

use super::link::Link;
use super::packets::Packets;
use super::{Incoming, Refusal, named_block, tokens};
use crate::store::{CHUNK, ReplicaReader, STEP_BYTES, Ticket};
use crate::{Node, USER};

/// Carries out the NameNode's order, or says why not.
pub(crate) fn obey(node: &Node, ReplicateCommand { block, target }: &ReplicateCommand) -> Result<(), String> {
    let _transfer = node.traffic.begin();
    let replica = node.store.read(block.id, block.stamp, 0).map_err(|error| error.to_string())?;
    if !replica.is_finalized() || replica.block() != *block {
        return Err("its replica has changed since the order".to_owned());
    }
    let pool = node.store.membership().map_or("", |membership| &membership.pool);
    let header = OperationHeader::for_block(pool, *block, &BlockToken::default(), USER);
    send(node, &replica, &target.into(), header, None).map_err(|refusal| refusal.message)
}

/// `TRANSFER_BLOCK`.
pub(super) fn transfer(node: &Node, request: TransferBlock) -> Result<(), Refusal> {
    let block = named_block(node, &request.header.base)?;
    let _permit = node.traffic.admit_write()?;
    let replica = node.store.read(block.id, block.stamp, 0)?;
    let send_to = |target| send(node, &replica, target, request.header.clone(), request.patience_millis);
    request.targets.iter().try_for_each(send_to)
}

fn send(
    node: &Node,
    replica: &ReplicaReader,
    target: &Target,
    mut header: OperationHeader,
    patience_millis: Option<u32>,
) -> Result<(), Refusal> {
    // A checksum covers the whole of its chunk, so the whole of it must go.
    let end = replica.visible().next_multiple_of(CHUNK).min(replica.length());
    header.base.block.stamp = replica.block().stamp.0;
    header.base.block.length = Some(end);
    header.base.token = Some((&tokens::for_delivery(node, &header.base.block)).into());
    let stage = if replica.is_finalized() { Stage::TransferFinalized } else { Stage::TransferBeingWritten }.into();
    let request = WriteBlock { header, stage, checksum: Checksum::CRC32C, patience_millis, ..WriteBlock::default() };
    let link = Link::open(node, target, request)?;
    // A target that hangs up has usually said why.
    let explained = |error: io::Error| match error.kind() {
        ErrorKind::WouldBlock => link.blame(error),
        _ => link.answer().err().unwrap_or_else(|| link.blame(error)),
    };
    let mut preamble = Vec::new();
    let mut data = Vec::new();
    let mut seqno = 0;
    for offset in (0..end).step_by(STEP_BYTES) {
        data.resize((end - offset).min(STEP_BYTES as u64) as usize, 0);
        PacketHead::data(seqno, offset, data.len()).encode(&mut preamble);
        node.store.read_verified(replica, offset, &mut data, &mut preamble)?;
        link.send(&preamble, &data).map_err(explained)?;
        node.traffic.served.fetch_add(data.len() as u64, Ordering::Relaxed);
        preamble.clear();
        seqno += 1;
    }
    PacketHead::end(seqno, end).encode(&mut preamble);
    link.send(&preamble, &[]).map_err(explained)?;
    link.answer()
}

/// The other end of [`send`].
pub(super) fn receive(node: &Node, block: Block, state: ReplicaState, from: &mut Incoming) -> Result<Ticket, Refusal> {
    let mut copy = node.store.receive(block)?;
    let mut packets = Packets::new(&node.traffic, from);
    loop {
        let head = packets.next_head()?;
        if head.end_offset() > block.length {
            return Err(Refusal::new(Status::ErrorInvalid, format!("the copy runs past its {} bytes", block.length)));
        }
        packets.take(head, |piece| {
            piece.verify()?;
            copy.write(piece.offset, piece.data, piece.sums).map_err(Refusal::from)
        })?;
        if head.last {
            return Ok(copy.install(state)?);
        }
    }
}
