//! Tells a reader where a block lies.

use std::collections::BTreeMap;
use std::time::Instant;

use dfs_protocol::BlockId;
use dfs_protocol::blocks::LocatedBlock;
use dfs_protocol::security::BlockToken;

use super::registry::NodeIndex;
use super::{BlockManager, Origin};
use crate::namespace::FileBlock;

impl BlockManager {
    /// Adds a block's live replicas, the best to read first, or its pipeline if it is being written.
    pub(crate) fn locate(&self, at: FileBlock, pool: String, origin: Origin, now: Instant) -> LocatedBlock {
        let (indexes, corrupt) = match at.pipeline {
            Some(pipeline) => (pipeline.into_iter().filter_map(|id| self.nodes.index_of(id)).collect(), false),
            None => {
                let (mut indexes, corrupt) = self.readable(at.block.id);
                self.sort_for_reader(&mut indexes, at.block.id, origin, now);
                (indexes, corrupt)
            }
        };
        let locations = indexes.into_iter().map(|index: NodeIndex| self.nodes[index].info.clone()).collect();
        LocatedBlock { pool, block: at.block, offset: at.offset, locations, corrupt, token: BlockToken::default() }
    }

    /// The good replicas, or failing those the bad ones, and which it is.
    fn readable(&self, block: BlockId) -> (Vec<NodeIndex>, bool) {
        let stays =
            |&index: &NodeIndex| self.nodes[index].is_live() && !self.nodes[index].invalidations.is_in_flight(block);
        let good: Vec<NodeIndex> = self.holders.of(block).filter(stays).collect();
        if !good.is_empty() {
            return (good, false);
        }
        let bad = self.unmatched.get(&block).into_iter().flat_map(BTreeMap::keys);
        let bad: Vec<NodeIndex> = bad.copied().filter(stays).collect();
        let corrupt = !bad.is_empty();
        (bad, corrupt)
    }

    fn sort_for_reader(&self, indexes: &mut [NodeIndex], block: BlockId, origin: Origin, now: Instant) {
        // Among equals the order turns from block to block, which spreads a file's reads.
        indexes.sort_by_key(|&index| self.nodes[index].info.id);
        indexes.rotate_left(block.0.checked_rem(indexes.len() as u64).unwrap_or(0) as usize);
        let rack = origin.near.and_then(|id| self.nodes.index_of(id)).map(|index| &self.nodes[index].info.rack);
        indexes.sort_by_key(|&index| {
            let node = &self.nodes[index];
            let distance =
                (Some(node.info.id) != origin.near, !node.is_on_host(origin.ip), Some(&node.info.rack) != rack);
            (self.nodes.is_stale(index, now), !node.is_in_service(), distance)
        });
    }
}
