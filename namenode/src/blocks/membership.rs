//! DataNodes joining, falling silent and changing duty. Each such change starts a sweep.

use std::time::Instant;

use dfs_protocol::blocks::DataNodeInfo;
use dfs_protocol::calls::datanode::Session;
use dfs_protocol::cluster::{Duty, Usage};
use dfs_protocol::{DataNodeId, Result};

use super::BlockManager;
use super::registry::{Node, NodeIndex, Status};
use crate::namespace::Namespace;

impl BlockManager {
    /// Starts a node's session, and ends any earlier one.
    pub(crate) fn register(
        &mut self,
        info: DataNodeInfo,
        usage: Usage,
        namespace: &Namespace,
        now: Instant,
    ) -> Result<Session> {
        // Whoever had this port before is gone, for instance because its disk was replaced.
        let makes_way =
            |old: &Node| old.info.id == info.id || (old.info.data_port == info.data_port && old.info.host == info.host);
        let gone = self.nodes.iter().filter(|(_, old)| !old.is_dead() && makes_way(old)).map(|(index, _)| index);
        for index in gone.collect::<Vec<_>>() {
            self.end_session(index, Status::Dead);
        }
        let duty = self.duty_in_force(info.id, namespace);
        let node = Node::new(info, usage, duty, self.random.u64(..), now);
        let index = self.nodes.insert(node, self.scan.finished())?;
        Ok(self.nodes[index].session())
    }

    pub(super) fn watch_nodes(&mut self, namespace: &Namespace, clock: u64, now: Instant) {
        let (before, _) = std::mem::replace(&mut self.nodes.watched, (now, clock));
        let was_paused = now > before + 2 * self.nodes.heartbeat_interval();
        for index in self.nodes.iter().map(|(index, _)| index).collect::<Vec<_>>() {
            // A NameNode that was not listening cannot blame the nodes for its silence.
            if was_paused {
                self.nodes[index].last_contact = now.min(self.nodes[index].last_contact + (now - before));
            }
            self.update_duty(index, namespace);
            self.check_silence(index, before, now);
        }
        self.nodes.recount();
    }

    fn check_silence(&mut self, index: NodeIndex, last_check: Instant, now: Instant) {
        let node = &self.nodes[index];
        if node.is_dead() || !self.nodes.is_stale(index, now) {
            return;
        }
        let (id, host) = (node.info.id, &node.info.host);
        if now < node.last_contact + self.nodes.dead_after {
            // The copies that it was to send must not wait for its death.
            if !self.nodes.is_stale(index, last_check) && self.low_redundancy.next_for(index, None).is_some() {
                self.scan.request();
            }
        } else if !matches!(node.duty, Duty::Maintenance { .. }) {
            tracing::warn!(node = %id, host, "a DataNode is dead; its replicas will be made again");
            self.end_session(index, Status::Dead);
        } else if node.is_live() {
            tracing::info!(node = %id, host, "a DataNode is down for maintenance");
            self.end_session(index, Status::InMaintenance);
        }
    }

    pub(super) fn update_duty(&mut self, index: NodeIndex, namespace: &Namespace) {
        let duty = self.duty_in_force(self.nodes[index].info.id, namespace);
        if duty != self.nodes[index].duty {
            self.nodes[index].duty = duty;
            self.request_scan(index);
        }
    }

    fn duty_in_force(&self, node: DataNodeId, namespace: &Namespace) -> Duty {
        let (_, clock) = self.nodes.watched;
        match namespace.duty(node) {
            Duty::Maintenance { until } if until <= clock => Duty::InService,
            duty => duty,
        }
    }

    /// The node must register again to come back, and its full report then shows what became of its orders.
    fn end_session(&mut self, index: NodeIndex, status: Status) {
        self.nodes[index].status = status;
        for block in std::mem::take(&mut self.nodes[index].invalidations).in_doubt() {
            self.holders.retain(block, |holder| holder != index);
        }
        self.unmatched.retain(|_, replicas| {
            replicas.remove(&index);
            !replicas.is_empty()
        });
        self.copies.cancel(index);
        self.request_scan(index);
    }

    /// Follows a change of a node's status or duty.
    pub(super) fn request_scan(&mut self, index: NodeIndex) {
        self.nodes[index].covering_scan = self.scan.request();
    }
}
