//! The DataNodes that have registered since this NameNode started.
//!
//! Each registration gets a slot of its own. Ending a session therefore disowns all its replicas at a stroke, however
//! many there are, and the next sweep clears them out of the block map.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::num::NonZeroU16;
use std::ops::{Index, IndexMut};
use std::time::{Duration, Instant};

use dfs_protocol::blocks::DataNodeInfo;
use dfs_protocol::calls::datanode::Session;
use dfs_protocol::cluster::{Duty, Usage};
use dfs_protocol::{DataNodeId, Error, RequestId, Result};

use super::invalidations::InvalidateQueue;
use super::scan::ScanId;

/// The number of one registration. The block map holds one for each replica, so it is small.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NodeIndex(NonZeroU16);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    /// Its full report has not ended yet.
    Joining,
    Reported,
    /// Switched off for maintenance, and trusted to come back with its replicas.
    InMaintenance,
    Dead,
}

#[derive(Debug)]
pub(super) struct Node {
    pub(super) info: DataNodeInfo,
    pub(super) usage: Usage,
    pub(super) status: Status,
    /// The duty in force: maintenance that has run out is no longer one.
    pub(super) duty: Duty,
    pub(super) invalidations: InvalidateQueue,
    /// The sweep that takes the latest change of this node's status or duty into account.
    pub(super) covering_scan: ScanId,
    pub(super) last_contact: Instant,
    nonce: u64,
    last_heartbeat: Option<(RequestId, Instant)>,
    last_report: Option<RequestId>,
}

impl Node {
    pub(super) fn new(info: DataNodeInfo, usage: Usage, duty: Duty, nonce: u64, now: Instant) -> Self {
        Self {
            info,
            usage,
            status: Status::Joining,
            duty,
            invalidations: InvalidateQueue::default(),
            covering_scan: ScanId::default(),
            last_contact: now,
            nonce,
            last_heartbeat: None,
            last_report: None,
        }
    }

    pub(super) fn session(&self) -> Session {
        Session { node: self.info.id, nonce: self.nonce }
    }

    pub(super) fn is_live(&self) -> bool {
        matches!(self.status, Status::Joining | Status::Reported)
    }

    pub(super) fn is_dead(&self) -> bool {
        self.status == Status::Dead
    }

    pub(super) fn has_reported(&self) -> bool {
        self.status == Status::Reported
    }

    /// Whether it takes new replicas.
    pub(super) fn is_in_service(&self) -> bool {
        self.is_live() && self.duty == Duty::InService
    }

    pub(super) fn is_on_host(&self, ip: IpAddr) -> bool {
        let (own, ip) = (self.info.ip.to_canonical(), ip.to_canonical());
        own == ip || (own.is_loopback() && ip.is_loopback())
    }

    pub(super) fn has_heartbeat_since(&self, moment: Instant) -> bool {
        self.last_heartbeat.is_some_and(|(_, at)| at > moment)
    }

    /// The share of its capacity that holds replicas.
    pub(super) fn utilization(&self) -> f64 {
        self.usage.used as f64 / self.usage.capacity.max(1) as f64
    }

    /// Notes a heartbeat, unless it is a repeat or was overtaken.
    pub(super) fn accept_heartbeat(&mut self, request: RequestId, usage: Usage, now: Instant) -> bool {
        let is_new = is_later(request, self.last_heartbeat.map(|(last, _)| last));
        if is_new {
            (self.last_heartbeat, self.usage) = (Some((request, now)), usage);
        }
        is_new
    }

    /// Notes a report, unless it is a repeat or was overtaken.
    pub(super) fn accept_report(&mut self, request: RequestId) -> bool {
        let is_new = is_later(request, self.last_report);
        if is_new {
            self.last_report = Some(request);
        }
        is_new
    }
}

fn is_later(request: RequestId, last: Option<RequestId>) -> bool {
    last.is_none_or(|last| last.client != request.client || last.call < request.call)
}

#[derive(Debug)]
pub(super) struct DataNodeRegistry {
    nodes: Vec<Node>,
    /// Each node's latest registration.
    indexes: BTreeMap<DataNodeId, NodeIndex>,
    /// Earlier ones, which can be used again once a sweep has cleared them out of the block map.
    retired: BTreeSet<(ScanId, NodeIndex)>,
    pub(super) dead_after: Duration,
    /// When the nodes were last checked for silence, and that time in milliseconds since the epoch.
    pub(super) watched: (Instant, u64),
    /// How many nodes took new replicas then, and on how many racks they stood.
    pub(super) in_service: usize,
    pub(super) racks: usize,
}

impl DataNodeRegistry {
    pub(super) fn new(dead_after: Duration, now: Instant) -> Self {
        let (nodes, indexes, retired) = Default::default();
        Self { nodes, indexes, retired, dead_after, watched: (now, 0), in_service: 0, racks: 0 }
    }

    /// A node may miss several heartbeats before it counts as dead.
    pub(super) fn heartbeat_interval(&self) -> Duration {
        (self.dead_after / 5).clamp(Duration::from_millis(10), Duration::from_secs(1))
    }

    pub(super) fn stale_after(&self) -> Duration {
        (self.dead_after / 6).max(3 * self.heartbeat_interval())
    }

    /// Whether a node has been silent for long enough to be avoided.
    pub(super) fn is_stale(&self, index: NodeIndex, now: Instant) -> bool {
        now >= self[index].last_contact + self.stale_after()
    }

    /// Gives a node a new slot. Its earlier one, if any, must be dead. `swept` is the last finished sweep.
    pub(super) fn insert(&mut self, node: Node, swept: ScanId) -> Result<NodeIndex> {
        let id = node.info.id;
        let index = if let Some(&(scan, index)) = self.retired.first().filter(|(scan, _)| *scan <= swept) {
            self.retired.remove(&(scan, index));
            self[index] = node;
            index
        } else {
            let number = u16::try_from(self.nodes.len() + 1).ok().and_then(NonZeroU16::new);
            let full = || Error::TryAgain { reason: format!("a cluster has at most {} DataNodes", u16::MAX) };
            let index = NodeIndex(number.ok_or_else(full)?);
            self.nodes.push(node);
            index
        };
        if let Some(earlier) = self.indexes.insert(id, index) {
            assert!(self[earlier].is_dead(), "a node has one session at a time");
            self.retired.insert((self[earlier].covering_scan, earlier));
        }
        Ok(index)
    }

    pub(super) fn recount(&mut self) {
        let in_service: Vec<NodeIndex> =
            self.iter().filter(|(_, node)| node.is_in_service()).map(|(index, _)| index).collect();
        (self.in_service, self.racks) = (in_service.len(), self.racks_of(in_service));
    }

    pub(super) fn racks_of(&self, indexes: impl IntoIterator<Item = NodeIndex>) -> usize {
        indexes.into_iter().map(|index| &self[index].info.rack).collect::<BTreeSet<_>>().len()
    }

    /// Notes that a node was heard from, unless the session has ended.
    pub(super) fn heard(&mut self, session: Session, now: Instant) -> Option<NodeIndex> {
        let index = self.in_session(session)?;
        self[index].last_contact = now;
        Some(index)
    }

    pub(super) fn in_session(&self, session: Session) -> Option<NodeIndex> {
        self.index_of(session.node).filter(|&index| self[index].is_live() && self[index].nonce == session.nonce)
    }

    pub(super) fn index_of(&self, id: DataNodeId) -> Option<NodeIndex> {
        self.indexes.get(&id).copied()
    }

    /// Each node once, in the order of their ids.
    pub(super) fn iter(&self) -> impl Iterator<Item = (NodeIndex, &Node)> {
        self.indexes.values().map(|&index| (index, &self[index]))
    }

    pub(super) fn any_is_joining(&self) -> bool {
        self.iter().any(|(_, node)| node.status == Status::Joining)
    }

    pub(super) fn live(&self) -> impl Iterator<Item = (NodeIndex, &Node)> {
        self.iter().filter(|(_, node)| node.is_live())
    }
}

impl Index<NodeIndex> for DataNodeRegistry {
    type Output = Node;

    fn index(&self, index: NodeIndex) -> &Node {
        &self.nodes[usize::from(index.0.get()) - 1]
    }
}

impl IndexMut<NodeIndex> for DataNodeRegistry {
    fn index_mut(&mut self, index: NodeIndex) -> &mut Node {
        &mut self.nodes[usize::from(index.0.get()) - 1]
    }
}
