//! Carrying a block past the failure of a DataNode: drop the node, copy the block to a spare one if there is any, and
//! set the pipeline up again under a new stamp, which leaves the dropped replica stale.

use dfs_protocol::blocks::{Block, DataNodeInfo, LocatedBlock};
use dfs_protocol::calls::writing::{AddDataNode, NewStamp, UpdatePipeline};
use dfs_protocol::security::BlockToken;
use dfs_protocol::transfer::Request;
use dfs_protocol::transfer::messages::{OperationHeader, Stage, TransferBlock, WriteBlock};
use dfs_protocol::{DataNodeId, Error, Result};

use super::lease::Lease;
use super::pipeline::{Fault, Pipeline, ask};
use crate::datanodes::{Connection, time_to_read};

/// How many failures in a row, with no packet stored in between, end a write.
const MAX_FAULTS: usize = 10;

/// The nodes that a block is being written to, and how far all of them have got.
#[derive(Debug)]
pub(super) struct Route {
    lease: Lease,
    /// At the stamp that the NameNode knows, and the length that is acknowledged.
    located: LocatedBlock,
    /// Since a packet was last acknowledged.
    faults: Vec<Fault>,
    dropouts: Vec<DataNodeId>,
}

impl Route {
    pub(super) fn new(lease: &Lease, located: LocatedBlock) -> Self {
        Self { lease: lease.clone(), located, faults: Vec::new(), dropouts: Vec::new() }
    }

    pub(super) fn block(&self) -> Block {
        self.located.block
    }

    /// Notes that every node has stored one more packet.
    pub(super) fn advance(&mut self, bytes: usize) {
        self.located.block.length += bytes as u64;
        self.faults.clear();
    }

    /// Keeps a connection to the first node for a later block.
    pub(super) fn keep_idle(&self, connection: Connection) {
        self.lease.client.datanodes().keep_idle(self.located.locations[0].id, connection);
    }

    pub(super) fn into_dropouts(self) -> Vec<DataNodeId> {
        self.dropouts
    }

    /// Fails if the write cannot go on without the node at fault.
    pub(super) fn take_out(&mut self, fault: Fault) -> Result<()> {
        tracing::debug!(block = %self.block().id, reason = fault.reason, "a pipeline failed");
        // The last node gets a second chance: it may only have hung up on a writer that was paused.
        let second_chance = self.located.locations.len() == 1 || fault.token_refused;
        if !second_chance || self.faults.iter().any(|earlier| earlier.node == fault.node) {
            self.located.locations.retain(|node| Some(node.id) != fault.node);
            self.dropouts.extend(fault.node.filter(|node| !self.dropouts.contains(node)));
        }
        self.faults.push(fault);
        if !self.located.locations.is_empty() && self.faults.len() < MAX_FAULTS {
            return Ok(());
        }
        self.faults.dedup_by_key(|fault| fault.node);
        let reason = self.faults.iter().map(|fault| fault.reason.as_str()).collect::<Vec<_>>().join("; ");
        Err(Error::BlockUnwritable { path: self.lease.file.path.clone(), block: self.block().id, reason })
    }

    /// A pipeline that is ready for the first packet that was not acknowledged, of those up to byte `sent`.
    pub(super) async fn rebuild(&mut self, sent: u64) -> Result<Pipeline> {
        loop {
            self.recruit().await?;
            let Lease { client, file, .. } = &self.lease;
            let old = self.block();
            let LocatedBlock { block: Block { stamp, .. }, token, .. } =
                client.call(&NewStamp { file: file.clone(), block: old }).await?;
            // This stage takes up a replica whether or not it is finalized, so it serves appends and last packets too.
            let request = WriteBlock {
                header: self.header(&token),
                stage: Stage::StreamingRecovery.into(),
                min_bytes_received: old.length,
                max_bytes_received: sent,
                latest_stamp: stamp.0,
                ..WriteBlock::default()
            };
            match Pipeline::open(client, &self.located.locations, request).await {
                Ok(pipeline) => {
                    let new = Block { stamp, ..old };
                    client.call(&UpdatePipeline { file: file.clone(), old, new, nodes: self.members() }).await?;
                    self.located.block = new;
                    return Ok(pipeline);
                }
                Err(fault) => self.take_out(fault)?,
            }
        }
    }

    /// Brings the pipeline back to strength as far as it can. The NameNode makes up the rest once the block is done.
    async fn recruit(&mut self) -> Result<()> {
        // Half of the allowance is left for the nodes that hold the block.
        while (1..self.lease.replication).contains(&self.located.locations.len()) && self.faults.len() < MAX_FAULTS / 2
        {
            let survivors = self.members();
            let exclude = self.faults.iter().filter_map(|fault| fault.node).collect();
            let call = AddDataNode { file: self.lease.file.clone(), block: self.block(), survivors, exclude };
            let LocatedBlock { locations: offered, token, .. } = self.lease.client.call(&call).await?;
            let Some(spare) = offered.into_iter().find(|node| !call.survivors.contains(&node.id)) else { break };
            match self.copy_to(&spare, &token).await {
                Ok(()) => self.located.locations.push(spare),
                Err(fault) if fault.node == Some(spare.id) => self.faults.push(fault),
                // Setting up the pipeline will show whether the source can go on.
                Err(_) => break,
            }
        }
        Ok(())
    }

    async fn copy_to(&self, spare: &DataNodeInfo, token: &BlockToken) -> Result<(), Fault> {
        let patience = self.lease.client.patience;
        let nodes = [self.located.locations[0].clone(), spare.clone()];
        let request = TransferBlock {
            header: self.header(token),
            targets: vec![spare.into()],
            patience_millis: patience.to_wire(),
        };
        let limit = patience.for_chain(nodes.len()) + time_to_read(self.block());
        let copied = ask(&self.lease.client, &nodes, &Request::Transfer(request), limit).await;
        copied
            .map(drop)
            .inspect_err(|fault| tracing::debug!(reason = fault.reason, "cannot copy a block to a spare node"))
    }

    /// The token that came with the block may have expired long ago, so each step brings its own.
    fn header(&self, token: &BlockToken) -> OperationHeader {
        OperationHeader::for_block(&self.located.pool, self.block(), token, &self.lease.file.writer.0)
    }

    fn members(&self) -> Vec<DataNodeId> {
        self.located.locations.iter().map(|node| node.id).collect()
    }
}
