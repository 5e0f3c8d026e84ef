//! Copies a replica to another DataNode: on the NameNode's command, or for a writer's pipeline recovery.
//!
//! A copy is a `WRITE_BLOCK` in a transfer stage: no acks, and one response after the last packet. Both ends verify
//! every chunk, so corruption never spreads.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering;

use dfs_hadoop_wire::transfer::PacketHead;
use dfs_hadoop_wire::transfer::messages::{
    Checksum, OperationHeader, Stage, Status, Target, TransferBlock, WriteBlock,
};
use dfs_types::blocks::Block;
use dfs_types::calls::datanode::{ReplicaState, ReplicateCommand};
use dfs_types::security::BlockToken;

use super::link::Link;
use super::packets::PacketReceiver;
use super::{SocketReader, TransferError, requested_block, tokens};
use crate::store::{CHUNK, ReplicaReader, ReportSeq, VERIFY_BUFFER_BYTES};
use crate::{Node, USER};

/// Executes the NameNode's replicate command.
pub(crate) fn replicate(node: &Node, ReplicateCommand { block, target }: &ReplicateCommand) -> Result<(), String> {
    let _transfer = node.traffic.begin();
    let replica = node.store.read(block.id, block.stamp, 0).map_err(|error| error.to_string())?;
    if !replica.is_finalized() || replica.block() != *block {
        return Err("its replica has changed since the command was issued".to_owned());
    }
    let pool = node.store.membership().map_or("", |membership| &membership.pool);
    let header = OperationHeader::for_block(pool, *block, &BlockToken::default(), USER);
    send(node, &replica, &target.into(), header, None).map_err(|error| error.message)
}

/// `TRANSFER_BLOCK`.
pub(super) fn copy_for_pipeline_recovery(node: &Node, request: TransferBlock) -> Result<(), TransferError> {
    let block = requested_block(node, &request.header.base)?;
    let _permit = node.traffic.acquire_write_permit()?;
    let replica = node.store.read(block.id, block.stamp, 0)?;
    let send_to = |target| send(node, &replica, target, request.header.clone(), request.timeout_millis);
    request.targets.iter().try_for_each(send_to)
}

fn send(
    node: &Node,
    replica: &ReplicaReader,
    target: &Target,
    mut header: OperationHeader,
    timeout_millis: Option<u32>,
) -> Result<(), TransferError> {
    // A checksum covers a whole chunk, so send all of the last one.
    let end = replica.visible().next_multiple_of(CHUNK).min(replica.length());
    header.base.block.stamp = replica.block().stamp.0;
    header.base.block.length = Some(end);
    header.base.token = Some((&tokens::token_for_copy(node, &header.base.block)).into());
    let stage = if replica.is_finalized() { Stage::TransferFinalized } else { Stage::TransferBeingWritten }.into();
    let request = WriteBlock { header, stage, checksum: Checksum::CRC32C, timeout_millis, ..WriteBlock::default() };
    let link = Link::open(node, target, request)?;
    // A target that closes the connection has usually sent an error first.
    let send_error = |error: io::Error| match error.kind() {
        ErrorKind::WouldBlock => link.peer_error(error),
        _ => link.wait_for_success().err().unwrap_or_else(|| link.peer_error(error)),
    };
    let mut preamble = Vec::new();
    let mut data = Vec::new();
    let mut seqno = 0;
    for offset in (0..end).step_by(VERIFY_BUFFER_BYTES) {
        data.resize((end - offset).min(VERIFY_BUFFER_BYTES as u64) as usize, 0);
        PacketHead::data(seqno, offset, data.len()).encode(&mut preamble);
        node.store.read_verified(replica, offset, &mut data, &mut preamble)?;
        link.send(&preamble, &data).map_err(send_error)?;
        node.traffic.served.fetch_add(data.len() as u64, Ordering::Relaxed);
        preamble.clear();
        seqno += 1;
    }
    PacketHead::end(seqno, end).encode(&mut preamble);
    link.send(&preamble, &[]).map_err(send_error)?;
    link.wait_for_success()
}

/// The other end of [`send`].
pub(super) fn receive(
    node: &Node,
    block: Block,
    state: ReplicaState,
    from: &mut SocketReader,
) -> Result<ReportSeq, TransferError> {
    let mut copy = node.store.begin_copy(block)?;
    let mut packets = PacketReceiver::new(&node.traffic, from, Checksum::CRC32C);
    loop {
        let head = packets.next_head()?;
        if head.end_offset() > block.length {
            return Err(TransferError::new(
                Status::ErrorInvalid,
                format!("the copy runs past its {} bytes", block.length),
            ));
        }
        packets.read_body(head, |segment| {
            segment.verify()?;
            copy.write(segment.offset, segment.data, segment.sums).map_err(TransferError::from)
        })?;
        if head.last {
            return Ok(copy.install(state)?);
        }
    }
}
