//! Which DataNodes have a replica of each block. A node is either a holder of a block or has an unmatched replica of
//! it, never both.

mod holders;

use std::collections::{BTreeMap, BTreeSet};

use dfs_types::blocks::Block;
use dfs_types::calls::datanode::{Replica, ReplicaState};
use dfs_types::{BlockId, DataNodeId};

use self::holders::Holders;
use super::ids::NodeIndex;
use super::registry::DataNodeRegistry;
use crate::id_map::IdMap;

#[derive(Debug, Default)]
pub(super) struct BlocksMap {
    holders: Holders,
    /// Replicas that are not good copies of a committed block: under construction, stale or corrupt.
    unmatched: BTreeMap<BlockId, BTreeMap<NodeIndex, Replica>>,
    /// Replicas that failed their checksums. A restart does not repair one, so these outlast a node's session.
    corrupt: BTreeMap<BlockId, BTreeSet<DataNodeId>>,
    /// The blocks that each dead node held. It tells an operator which node to start, and counts toward nothing.
    lost: BTreeMap<DataNodeId, IdMap<()>>,
}

impl BlocksMap {
    /// How many committed blocks have a holder.
    pub(super) fn reported_blocks(&self) -> u64 {
        self.holders.blocks()
    }

    /// The nodes with a good replica of a committed block. A dead node is listed until the block's next check.
    pub(super) fn holders(&self, block: BlockId) -> impl Iterator<Item = NodeIndex> {
        self.holders.of(block)
    }

    /// The nodes that are dead now, and had a good replica when they died.
    pub(super) fn dead_holders(&self, block: BlockId, nodes: &DataNodeRegistry) -> BTreeSet<DataNodeId> {
        let listed = self.holders(block).map(|index| nodes[index].info.id);
        let removed = self.lost.iter().filter(|(_, blocks)| blocks.get(block.0).is_some()).map(|(&node, _)| node);
        listed.chain(removed).filter(|&node| nodes.index_of(node).is_some_and(|index| nodes[index].is_dead())).collect()
    }

    pub(super) fn is_holder(&self, block: BlockId, index: NodeIndex) -> bool {
        self.holders(block).any(|holder| holder == index)
    }

    pub(super) fn unmatched(&self, block: BlockId) -> impl Iterator<Item = (NodeIndex, Replica)> {
        self.unmatched.get(&block).into_iter().flatten().map(|(&index, &replica)| (index, replica))
    }

    pub(super) fn has_unmatched(&self, block: BlockId, index: NodeIndex) -> bool {
        self.unmatched.get(&block).is_some_and(|replicas| replicas.contains_key(&index))
    }

    pub(super) fn is_corrupt(&self, block: BlockId, node: DataNodeId) -> bool {
        self.corrupt.get(&block).is_some_and(|nodes| nodes.contains(&node))
    }

    /// Makes the node a holder if its replica matches the `committed` block and is not corrupt.
    pub(super) fn add_replica(
        &mut self,
        replica: Replica,
        committed: Block,
        index: NodeIndex,
        nodes: &DataNodeRegistry,
    ) {
        // A node that is back says what it has now.
        self.lost.remove(&nodes[index].info.id);
        if replica == finalized(committed) && !self.is_corrupt(committed.id, nodes[index].info.id) {
            self.remove_unmatched(committed.id, index);
            self.holders.add(committed.id, index, nodes);
        } else {
            self.add_unmatched(replica, index);
        }
    }

    pub(super) fn add_unmatched(&mut self, replica: Replica, index: NodeIndex) {
        self.remove_holder(replica.block.id, index);
        self.unmatched.entry(replica.block.id).or_default().insert(index, replica);
    }

    /// Forgets a replica that its node has reported as deleted.
    pub(super) fn remove_replica(&mut self, block: BlockId, index: NodeIndex, nodes: &DataNodeRegistry) {
        self.remove_holder(block, index);
        self.remove_unmatched(block, index);
        self.clear_corrupt(block, nodes[index].info.id);
    }

    pub(super) fn remove_holder(&mut self, block: BlockId, index: NodeIndex) {
        self.holders.retain(block, |holder| holder != index);
    }

    pub(super) fn remove_dead_holders(&mut self, block: BlockId, nodes: &DataNodeRegistry) {
        for holder in self.holders.of(block).filter(|&holder| nodes[holder].is_dead()) {
            let node = nodes[holder].info.id;
            let has_registered_again = nodes.index_of(node) != Some(holder);
            if !has_registered_again {
                self.lost.entry(node).or_default().insert(block.0, ());
            }
        }
        self.holders.retain(block, |holder| !nodes[holder].is_dead());
    }

    pub(super) fn take_holders(&mut self, block: BlockId) -> Vec<NodeIndex> {
        self.lost.retain(|_, blocks| {
            blocks.remove(block.0);
            blocks.len() > 0
        });
        self.holders.take(block)
    }

    pub(super) fn take_unmatched(&mut self, block: BlockId) -> BTreeMap<NodeIndex, Replica> {
        self.unmatched.remove(&block).unwrap_or_default()
    }

    /// Forgets all of a node's unmatched replicas.
    pub(super) fn remove_unmatched_on(&mut self, index: NodeIndex) {
        self.unmatched.retain(|_, replicas| {
            replicas.remove(&index);
            !replicas.is_empty()
        });
    }

    fn remove_unmatched(&mut self, block: BlockId, index: NodeIndex) {
        if let Some(replicas) = self.unmatched.get_mut(&block) {
            replicas.remove(&index);
            if replicas.is_empty() {
                self.unmatched.remove(&block);
            }
        }
    }

    pub(super) fn mark_corrupt(&mut self, block: BlockId, node: DataNodeId) {
        self.corrupt.entry(block).or_default().insert(node);
    }

    pub(super) fn clear_corrupt(&mut self, block: BlockId, node: DataNodeId) {
        if let Some(nodes) = self.corrupt.get_mut(&block) {
            nodes.remove(&node);
            if nodes.is_empty() {
                self.corrupt.remove(&block);
            }
        }
    }

    pub(super) fn clear_all_corrupt(&mut self, block: BlockId) {
        self.corrupt.remove(&block);
    }
}

/// What a node reports for a complete replica of `block`.
pub(super) fn finalized(block: Block) -> Replica {
    Replica { block, state: ReplicaState::Finalized }
}
