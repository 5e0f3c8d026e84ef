//! Allocates a new block, excluding the DataNodes that failed recently.

use std::time::{Duration, Instant};

use dfs_types::blocks::Block;
use dfs_types::calls::namespace::{AbandonBlock, AddBlock};
use dfs_types::{DataNodeId, Error, Result};

use super::block::BlockWriter;
use super::lease::Lease;

/// How many pipelines to try for one block. Each failure rules out one node.
const MAX_ATTEMPTS: usize = 10;
/// By then, the NameNode knows if a node is dead or full.
const EXCLUDE_DURATION: Duration = Duration::from_secs(60);

/// The nodes that failed this file's earlier blocks, and when.
#[derive(Debug, Default)]
pub(super) struct ExcludedNodes(Vec<(DataNodeId, Instant)>);

impl ExcludedNodes {
    pub(super) fn add(&mut self, nodes: impl IntoIterator<Item = DataNodeId>) {
        self.0.extend(nodes.into_iter().map(|node| (node, Instant::now())));
    }

    /// Adds a block and sets up its pipeline. On failure, abandons the block and retries without the failed node.
    pub(super) async fn start_block(&mut self, lease: &Lease, previous: Option<Block>) -> Result<BlockWriter> {
        self.0.retain(|(_, since)| since.elapsed() < EXCLUDE_DURATION);
        let Lease { client, file, .. } = lease;
        let mut from_earlier_blocks = self.0.len();
        let mut failures = Vec::new();
        while failures.len() < MAX_ATTEMPTS {
            let exclude = self.0.iter().map(|(node, _)| *node).collect();
            let add_block = AddBlock { file: file.clone(), previous, exclude, near: client.near };
            let located = match client.call(&add_block).await {
                // No other node is left, and those excluded for earlier blocks may have recovered.
                Err(Error::NoDataNodes { .. }) if from_earlier_blocks > 0 => {
                    self.0.drain(..std::mem::take(&mut from_earlier_blocks));
                    continue;
                }
                // The nodes' own errors are more useful than "no DataNode is left".
                Err(Error::NoDataNodes { .. }) if !failures.is_empty() => break,
                answer => answer?,
            };
            let block = located.block;
            let error = match BlockWriter::create(lease, located).await {
                Ok(writer) => return Ok(writer),
                Err(error) => error,
            };
            tracing::debug!(block = %block.id, reason = error.reason, "cannot set up a pipeline");
            client.call(&AbandonBlock { file: file.clone(), block }).await?;
            if !error.token_refused || !failures.is_empty() {
                self.add(error.node);
            }
            failures.push(error.reason);
        }
        Err(Error::NoDataNodes { path: file.path.clone(), reason: failures.join("; ") })
    }
}
