//! Writes one block. Each packet is kept until every node has acknowledged it, so that it can be resent after a
//! pipeline recovery.

use std::collections::VecDeque;

use bytes::Bytes;
use dfs_hadoop_wire::transfer::PacketHead;
use dfs_hadoop_wire::transfer::messages::{OperationHeader, Stage, WriteBlock};
use dfs_types::blocks::{Block, CHUNK_BYTES, LocatedBlock};
use dfs_types::{DataNodeId, Result};

use super::lease::Lease;
use super::pipeline::{MAX_PACKETS_IN_FLIGHT, Packet, Pipeline, PipelineError};
use super::recovery::PipelineRecovery;

#[derive(Debug)]
pub(super) struct BlockWriter {
    recovery: PipelineRecovery,
    pipeline: Pipeline,
    unacknowledged: VecDeque<Packet>,
    /// The block's length, including unacknowledged bytes.
    length: u64,
    next_seqno: i64,
}

impl BlockWriter {
    pub(super) async fn create(lease: &Lease, located: LocatedBlock) -> Result<Self, PipelineError> {
        let mut header = OperationHeader::new(&located, &lease.file.writer.0);
        header.base.block.length = Some(lease.block_size);
        let request = WriteBlock { header, stage: Stage::Create.into(), ..WriteBlock::default() };
        let pipeline = Pipeline::open(&lease.client, &located.locations, request).await?;
        Ok(Self::new(PipelineRecovery::new(lease, located), pipeline))
    }

    /// Reopens a partial last block for an append.
    pub(super) async fn reopen(lease: &Lease, located: LocatedBlock) -> Result<Self> {
        let length = located.block.length;
        let mut recovery = PipelineRecovery::new(lease, located);
        let pipeline = recovery.recover_pipeline(length).await?;
        Ok(Self::new(recovery, pipeline))
    }

    fn new(recovery: PipelineRecovery, pipeline: Pipeline) -> Self {
        Self { length: recovery.block().length, recovery, pipeline, unacknowledged: VecDeque::new(), next_seqno: 0 }
    }

    pub(super) fn length(&self) -> u64 {
        self.length
    }

    /// Sends one packet. If it starts inside a chunk, it must end with that chunk at the latest.
    pub(super) async fn write(&mut self, data: Bytes) -> Result<()> {
        let within_chunk = (self.length % CHUNK_BYTES as u64) as usize;
        debug_assert!(
            within_chunk == 0 || within_chunk + data.len() <= CHUNK_BYTES,
            "an unaligned packet crosses a chunk"
        );
        self.send(PacketHead::data(self.next_seqno, self.length, data.len()), data).await
    }

    /// Waits until every node has all that was written.
    pub(super) async fn flush(&mut self) -> Result<()> {
        self.await_acks(0).await
    }

    /// Waits until every node has synced all that was written.
    pub(super) async fn sync(&mut self) -> Result<Block> {
        self.send(PacketHead { sync: true, ..PacketHead::data(self.next_seqno, self.length, 0) }, Bytes::new()).await?;
        self.flush().await.map(|()| self.recovery.block())
    }

    /// Ends the block, and waits until every node has synced it. Also returns the nodes that failed.
    pub(super) async fn finish(mut self) -> Result<(Block, Vec<DataNodeId>)> {
        self.send(PacketHead::end(self.next_seqno, self.length), Bytes::new()).await?;
        self.flush().await?;
        if let Some(connection) = self.pipeline.into_connection().await {
            self.recovery.keep_idle(connection);
        }
        Ok((self.recovery.block(), self.recovery.into_failed_nodes()))
    }

    async fn send(&mut self, head: PacketHead, data: Bytes) -> Result<()> {
        self.await_acks(MAX_PACKETS_IN_FLIGHT - 1).await?;
        self.next_seqno += 1;
        self.length += data.len() as u64;
        self.unacknowledged.push_back((head, data.clone()));
        self.pipeline.send((head, data)).await;
        Ok(())
    }

    async fn await_acks(&mut self, max_outstanding: usize) -> Result<()> {
        while self.unacknowledged.len() > max_outstanding {
            match self.pipeline.next_ack().await {
                Ok(()) => {
                    let acknowledged = self.unacknowledged.pop_front().map_or(0, |(head, _)| head.data_len);
                    self.recovery.advance(acknowledged);
                }
                Err(error) => self.recover(error).await?,
            }
        }
        Ok(())
    }

    async fn recover(&mut self, error: PipelineError) -> Result<()> {
        self.recovery.remove_failed_node(error)?;
        self.pipeline = self.recovery.recover_pipeline(self.length).await?;
        for packet in &self.unacknowledged {
            self.pipeline.send(packet.clone()).await;
        }
        Ok(())
    }
}
