//! What the operator is told about nodes and blocks.

use std::time::Instant;

use dfs_protocol::DataNodeId;
use dfs_protocol::blocks::DataNodeInfo;
use dfs_protocol::cluster::{BlockHealth, DataNodeReport, Duty};

use super::registry::{Node, NodeIndex};
use super::{BlockManager, CHECK_BATCH};
use crate::namespace::Namespace;

impl BlockManager {
    pub(crate) fn health(&self) -> BlockHealth {
        BlockHealth {
            copies_under_way: self.copies.len(),
            replicas_to_delete: self.nodes.live().map(|(_, node)| node.invalidations.len()).sum(),
            surveying: self.scan.is_due() || self.nodes.any_is_joining(),
            ..self.low_redundancy.health()
        }
    }

    pub(crate) fn info(&self, node: DataNodeId) -> Option<&DataNodeInfo> {
        self.nodes.index_of(node).map(|index| &self.nodes[index].info)
    }

    pub(crate) fn knows(&self, node: DataNodeId) -> bool {
        self.info(node).is_some()
    }

    pub(crate) fn datanodes(&self, namespace: &Namespace, now: Instant) -> Vec<DataNodeReport> {
        let report = |(index, node): (NodeIndex, &Node)| DataNodeReport {
            info: node.info.clone(),
            live: node.is_live(),
            stale: node.is_live() && self.nodes.is_stale(index, now),
            duty: node.duty,
            blocks_to_hand_over: self.blocks_to_hand_over(index, namespace),
            unplaceable_blocks: self.low_redundancy.dependents(index).unplaceable,
            usage: node.usage,
        };
        self.nodes.iter().map(report).collect()
    }

    /// The operator switches a node off at zero, so whatever is in doubt counts.
    fn blocks_to_hand_over(&self, index: NodeIndex, namespace: &Namespace) -> u64 {
        let node = &self.nodes[index];
        if node.duty == Duty::InService || node.is_dead() {
            return 0;
        }
        if (node.is_live() && !node.has_reported()) || self.scan.is_due() {
            return node.usage.replicas.max(1);
        }
        let is_in_service =
            |&id: &DataNodeId| self.nodes.index_of(id).is_some_and(|other| self.nodes[other].is_in_service());
        let needs_node = |pipeline: &[DataNodeId]| {
            pipeline.contains(&node.info.id) && (node.duty == Duty::Decommission || !pipeline.iter().any(is_in_service))
        };
        let being_written = namespace.pipelines().filter(|(_, pipeline)| needs_node(pipeline)).count() as u64;
        let holds = |&block| self.holders.of(block).any(|holder| holder == index);
        let unreviewed = || self.dirty.len() > CHECK_BATCH || self.dirty.iter().any(holds);
        match self.low_redundancy.dependents(index).all + being_written {
            0 => unreviewed().into(),
            blocks => blocks,
        }
    }
}
