//! Finds a leader for each block recovery, and notices when an attempt has failed.
//!
//! A stamp is given to one leader only, since two could settle on different lengths. A NameNode that has restarted
//! cannot know whether a stamp was given out, so it asks for a new one.

use std::time::{Duration, Instant};

use dfs_protocol::blocks::Block;
use dfs_protocol::calls::datanode::Session;
use dfs_protocol::calls::repair::RecoverCommand;
use dfs_protocol::cluster::Duty;
use dfs_protocol::{BlockId, DataNodeId, Error, GenStamp, Result};

use super::BlockManager;
use super::registry::{NodeIndex, Status};
use crate::namespace::{Namespace, Recovery};

/// Twice as long as a leader waits for a silent node. It doubles with each attempt, so that a slow one can end.
pub(super) const FIRST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_TIMEOUT: Duration = Duration::from_secs(160);
const ORDERS_PER_HEARTBEAT: usize = 100;

/// The latest attempt at a recovery that began since this NameNode started.
#[derive(Debug, Default)]
pub(super) struct Attempt(Option<Led>);

#[derive(Debug, Clone, Copy)]
struct Led {
    stamp: GenStamp,
    leader: Session,
    since: Instant,
    timeout: Duration,
    /// Whether the leader was told of every node that may hold bytes of the block.
    asks_everyone: bool,
}

impl BlockManager {
    pub(super) fn order_recoveries(
        &mut self,
        index: NodeIndex,
        namespace: &Namespace,
        now: Instant,
    ) -> Vec<RecoverCommand> {
        let ready = self.recoveries.iter().filter_map(|(&block, &Attempt(earlier))| {
            let recovery = namespace.recovery(block)?;
            let has_no_leader = earlier.is_none_or(|led| led.stamp < recovery.stamp);
            (has_no_leader && self.may_lead(index, &recovery, earlier, now)).then_some((recovery, earlier))
        });
        let ready: Vec<_> = ready.take(ORDERS_PER_HEARTBEAT).collect();
        ready.into_iter().map(|(recovery, earlier)| self.lead(index, recovery, earlier, namespace, now)).collect()
    }

    fn may_lead(&self, index: NodeIndex, recovery: &Recovery, earlier: Option<Led>, now: Instant) -> bool {
        if !recovery.pipeline.contains(&self.nodes[index].info.id) {
            return false;
        }
        let members: Vec<NodeIndex> = recovery.pipeline.iter().filter_map(|&id| self.nodes.index_of(id)).collect();
        // A node that is left out becomes stale, though it may have the most bytes.
        let all_are_back = members.len() == recovery.pipeline.len()
            && members.iter().all(|&member| self.nodes[member].status != Status::Joining);
        if !all_are_back && now < self.started + self.nodes.dead_after {
            return false;
        }
        let drawback = |member: NodeIndex| {
            let failed = earlier.is_some_and(|led| led.leader.node == self.nodes[member].info.id);
            let holds = self.unmatched.get(&recovery.block.id).is_some_and(|replicas| replicas.contains_key(&member));
            (failed, !holds)
        };
        let is_able = |&member: &NodeIndex| self.nodes[member].has_reported() && !self.nodes.is_stale(member, now);
        members.into_iter().filter(is_able).all(|member| drawback(index) <= drawback(member))
    }

    fn lead(
        &mut self,
        leader: NodeIndex,
        Recovery { block, stamp, mut pipeline, truncate_to }: Recovery,
        earlier: Option<Led>,
        namespace: &Namespace,
        now: Instant,
    ) -> RecoverCommand {
        // Decommissioning a dead node is the operator's word that it will never answer.
        let is_live = |id: DataNodeId| self.nodes.index_of(id).is_some_and(|index| self.nodes[index].is_live());
        pipeline.retain(|&id| is_live(id) || namespace.duty(id) != Duty::Decommission);
        let known = pipeline.iter().filter_map(|&id| self.nodes.index_of(id));
        let nodes: Vec<_> = known.map(|index| self.nodes[index].info.clone()).collect();
        let led = Led {
            stamp,
            leader: self.nodes[leader].session(),
            since: now,
            timeout: earlier.map_or(FIRST_TIMEOUT, |led| MAX_TIMEOUT.min(2 * led.timeout)),
            asks_everyone: nodes.len() == pipeline.len(),
        };
        self.recoveries.insert(block.id, Attempt(Some(led)));
        RecoverCommand { block, stamp, nodes, truncate_to }
    }

    /// The blocks whose recovery must begin again, at a newer stamp.
    pub(crate) fn stalled_recoveries(&self, namespace: &Namespace, now: Instant) -> Vec<BlockId> {
        let has_stalled = |recovery: &Recovery| match self.recoveries.get(&recovery.block.id) {
            None => true,
            Some(Attempt(led)) => led.is_some_and(|led| {
                let has_failed = now >= led.since + led.timeout || self.nodes.in_session(led.leader).is_none();
                led.stamp == recovery.stamp && has_failed
            }),
        };
        if self.in_safe_mode(namespace) {
            return Vec::new();
        }
        namespace.recoveries().filter(has_stalled).map(|recovery| recovery.block.id).collect()
    }

    /// Refuses to drop a block as empty on the word of a leader that could not ask every node.
    pub(crate) fn check_recovered(&self, block: Block, namespace: &Namespace) -> Result<()> {
        let led = self.recoveries.get(&block.id).and_then(|attempt| attempt.0);
        let asked_everyone = led.is_some_and(|led| led.stamp == block.stamp && led.asks_everyone);
        if block.length == 0 && !asked_everyone && namespace.recovery(block.id).is_some() {
            let reason = format!("block {} may have bytes on a DataNode that was not asked", block.id);
            return Err(Error::InvalidArgument { reason });
        }
        Ok(())
    }
}
