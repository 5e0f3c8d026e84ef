//! Turns a node's queue of blocks into orders to copy them, the most endangered first.

use std::time::Instant;

use dfs_protocol::calls::repair::{CopyFailed, ReplicateCommand};

use super::BlockManager;
use super::backlog::Need;
use super::census::Census;
use super::nodes::Slot;
use super::review::committed;
use crate::namespace::Namespace;

/// Choosing a target means weighing every node. This many weighings bound the work of one heartbeat.
const MAX_WEIGHINGS: usize = 32_000;
/// How many blocks without a target one heartbeat passes over.
const MAX_MISSES: usize = 128;

enum NoTarget {
    /// Those that could take the block are busy or silent.
    ForNow,
    AtAll,
}

impl BlockManager {
    pub(super) fn order_copies(&mut self, source: Slot, namespace: &Namespace, now: Instant) -> Vec<ReplicateCommand> {
        let mut orders = self.balancer.take_orders(source);
        let (mut after, mut misses) = (None, 0);
        for _ in 0..MAX_WEIGHINGS.div_ceil(self.nodes.serving.max(1)) {
            if misses == MAX_MISSES || self.copies.sending(source).is_full() {
                break;
            }
            let Some(turn @ (_, id)) = self.backlog.next_for(source, after) else { break };
            let (block, replication) = committed(id, namespace).expect("only committed blocks are in the backlog");
            let census = self.census(block, replication);
            if self.copies_wanted(&census) == 0 || !census.sources(&self.nodes).contains(&source) {
                self.review_block(block, replication, now);
                (after, misses) = (Some(turn), misses + 1);
                continue;
            }
            match self.choose_target(&census, source, now) {
                Ok(target) => {
                    self.copies.start(block, source, target, now);
                    orders.push(ReplicateCommand { block, target: self.nodes[target].info.clone() });
                    self.backlog.remove(id);
                    self.review_block(block, replication, now);
                }
                Err(NoTarget::ForNow) => (after, misses) = (Some(turn), misses + 1),
                Err(NoTarget::AtAll) => {
                    self.backlog.postpone(id, now + self.nodes.stale_after(), true);
                    misses += 1;
                }
            }
        }
        orders
    }

    fn choose_target(&mut self, census: &Census, source: Slot, now: Instant) -> Result<Slot, NoTarget> {
        let block = census.block;
        let chosen: Vec<Slot> = census.staying().chain(self.copies.targets(block.id)).collect();
        let only_for_a_rack = census.lacking() == 0;
        let suits = self.nodes.iter().filter(|&(slot, node)| {
            census.would_fit_on(slot, 0, &self.nodes)
                && slot != source
                && !chosen.contains(&slot)
                && !(only_for_a_rack && node.info.rack == self.nodes[chosen[0]].info.rack)
        });
        let mut candidates: Vec<Slot> = suits.map(|(slot, _)| slot).collect();
        if candidates.is_empty() {
            return Err(NoTarget::AtAll);
        }
        let in_the_way = |slot| census.bad.iter().any(|&(holder, bad)| holder == slot && !census.can_overwrite(bad));
        candidates.retain(|&slot| self.can_receive(slot, census, now) && !in_the_way(slot));
        self.placement.next(&candidates, &chosen, &self.nodes).ok_or(NoTarget::ForNow)
    }

    /// Whether a node in service can be sent this block now.
    pub(super) fn can_receive(&self, slot: Slot, census: &Census, now: Instant) -> bool {
        let (node, receiving) = (&self.nodes[slot], self.copies.receiving(slot));
        node.has_reported()
            && !self.nodes.is_stale(slot, now)
            && !receiving.is_full()
            && node.usage.remaining >= receiving.bytes + census.block.length
            // Its deletions and its copies are not carried out in any order.
            && !node.garbage.is_ordered(census.block.id)
    }

    /// The block is tried again after a pause, most likely between other nodes.
    pub(crate) fn copy_failed(&mut self, failure: &CopyFailed, namespace: &Namespace, now: Instant) {
        let target = self.nodes.in_session(failure.session).and(self.nodes.slot(failure.target));
        if target.is_some_and(|target| self.copies.finish(failure.block, target)) {
            self.review(failure.block, namespace, now);
            let is_hopeless = self.backlog.get(failure.block).is_some_and(|found| found.need == Some(Need::AnyReplica));
            let pause = if is_hopeless { self.nodes.dead_after } else { self.nodes.heartbeat_interval() };
            self.backlog.postpone(failure.block, now + pause, false);
        }
    }
}
