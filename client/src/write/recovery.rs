//! Pipeline recovery: remove the failed DataNode, copy the block to a replacement if there is one, and set the pipeline
//! up again under a new generation stamp, which makes the failed node's replica stale.

use dfs_hadoop_wire::transfer::Request;
use dfs_hadoop_wire::transfer::messages::{OperationHeader, Stage, TransferBlock, WriteBlock};
use dfs_types::blocks::{Block, DataNodeInfo, LocatedBlock};
use dfs_types::calls::writing::{AddDataNode, NewStamp, UpdatePipeline};
use dfs_types::security::BlockToken;
use dfs_types::{DataNodeId, Error, Result};

use super::lease::Lease;
use super::pipeline::{Pipeline, PipelineError, send_request};
use crate::datanodes::{Connection, time_to_read};

/// How many failures in a row, with no packet stored in between, end a write.
const MAX_FAILURES: usize = 10;

/// The state that outlives each pipeline of a block: its nodes, acknowledged length and failures.
#[derive(Debug)]
pub(super) struct PipelineRecovery {
    lease: Lease,
    /// At the stamp that the NameNode knows, and the length that is acknowledged.
    located: LocatedBlock,
    /// The failures since a packet was last acknowledged.
    errors: Vec<PipelineError>,
    failed_nodes: Vec<DataNodeId>,
}

impl PipelineRecovery {
    pub(super) fn new(lease: &Lease, located: LocatedBlock) -> Self {
        Self { lease: lease.clone(), located, errors: Vec::new(), failed_nodes: Vec::new() }
    }

    pub(super) fn block(&self) -> Block {
        self.located.block
    }

    /// Notes that every node has stored one more packet.
    pub(super) fn advance(&mut self, bytes: usize) {
        self.located.block.length += bytes as u64;
        self.errors.clear();
    }

    /// Keeps a connection to the first node for a later block.
    pub(super) fn keep_idle(&self, connection: Connection) {
        self.lease.client.datanodes().keep_idle(self.located.locations[0].id, connection);
    }

    pub(super) fn into_failed_nodes(self) -> Vec<DataNodeId> {
        self.failed_nodes
    }

    /// Fails if the write cannot go on without the node at fault.
    pub(super) fn remove_failed_node(&mut self, error: PipelineError) -> Result<()> {
        tracing::debug!(block = %self.block().id, reason = error.reason, "a pipeline failed");
        // A sole remaining node gets a second chance: it may only have disconnected a writer that was paused.
        let second_chance = self.located.locations.len() == 1 || error.token_refused;
        if !second_chance || self.errors.iter().any(|earlier| earlier.node == error.node) {
            self.located.locations.retain(|node| Some(node.id) != error.node);
            self.failed_nodes.extend(error.node.filter(|node| !self.failed_nodes.contains(node)));
        }
        self.errors.push(error);
        if !self.located.locations.is_empty() && self.errors.len() < MAX_FAILURES {
            return Ok(());
        }
        self.errors.dedup_by_key(|error| error.node);
        let reason = self.errors.iter().map(|error| error.reason.as_str()).collect::<Vec<_>>().join("; ");
        Err(Error::BlockUnwritable { path: self.lease.file.path.clone(), block: self.block().id, reason })
    }

    /// Sets up a pipeline that is ready for the first unacknowledged packet. `sent` is the length sent so far.
    pub(super) async fn recover_pipeline(&mut self, sent: u64) -> Result<Pipeline> {
        loop {
            self.add_replacement_nodes().await?;
            let Lease { client, file, .. } = &self.lease;
            let old = self.block();
            let LocatedBlock { block: Block { stamp, .. }, token, .. } =
                client.call(&NewStamp { file: file.clone(), block: old }).await?;
            // This stage reopens a replica whether or not it is finalized, so it also serves appends and last packets.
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
                    client.call(&UpdatePipeline { file: file.clone(), old, new, nodes: self.node_ids() }).await?;
                    self.located.block = new;
                    return Ok(pipeline);
                }
                Err(error) => self.remove_failed_node(error)?,
            }
        }
    }

    /// Adds nodes up to the replication factor, if it can. The NameNode replicates the rest once the block is complete.
    async fn add_replacement_nodes(&mut self) -> Result<()> {
        // Leave half of `MAX_FAILURES` for the nodes that already hold the block.
        while (1..self.lease.replication).contains(&self.located.locations.len())
            && self.errors.len() < MAX_FAILURES / 2
        {
            let survivors = self.node_ids();
            let exclude = self.errors.iter().filter_map(|error| error.node).collect();
            let call = AddDataNode { file: self.lease.file.clone(), block: self.block(), survivors, exclude };
            let LocatedBlock { locations: offered, token, .. } = self.lease.client.call(&call).await?;
            let Some(replacement) = offered.into_iter().find(|node| !call.survivors.contains(&node.id)) else { break };
            match self.copy_to(&replacement, &token).await {
                Ok(()) => self.located.locations.push(replacement),
                Err(error) if error.node == Some(replacement.id) => self.errors.push(error),
                // Setting up the pipeline will show whether the source can go on.
                Err(_) => break,
            }
        }
        Ok(())
    }

    async fn copy_to(&self, replacement: &DataNodeInfo, token: &BlockToken) -> Result<(), PipelineError> {
        let timeouts = self.lease.client.timeouts;
        let nodes = [self.located.locations[0].clone(), replacement.clone()];
        let request = TransferBlock {
            header: self.header(token),
            targets: vec![replacement.into()],
            timeout_millis: timeouts.to_wire(),
        };
        let limit = timeouts.for_pipeline(nodes.len()) + time_to_read(self.block());
        let copied = send_request(&self.lease.client, &nodes, &Request::Transfer(request), limit).await;
        copied
            .map(drop)
            .inspect_err(|error| tracing::debug!(reason = error.reason, "cannot copy a block to a spare node"))
    }

    /// The token that came with the block may have expired long ago, so each step brings its own.
    fn header(&self, token: &BlockToken) -> OperationHeader {
        OperationHeader::for_block(&self.located.pool, self.block(), token, &self.lease.file.writer.0)
    }

    fn node_ids(&self) -> Vec<DataNodeId> {
        self.located.locations.iter().map(|node| node.id).collect()
    }
}
