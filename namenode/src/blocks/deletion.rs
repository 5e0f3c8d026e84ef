//! Which replicas a block can do without, and the last check before one is deleted.

use std::time::Instant;

use dfs_protocol::calls::datanode::InvalidateCommand;

use super::BlockManager;
use super::census::Census;
use super::nodes::Slot;
use super::review::committed;
use crate::namespace::Namespace;

/// About as many as a DataNode deletes between two heartbeats.
const BATCH: usize = 5000;

impl BlockManager {
    pub(super) fn plan_deletions(&mut self, census: &Census, now: Instant) {
        let mut spare = self.surplus(census, now);
        let useless =
            census.bad.iter().filter(|&&bad| census.serving.len() >= census.keepers_to_drop(bad, &self.nodes));
        spare.extend(useless.map(|(slot, _)| *slot));
        for slot in census.good().chain(census.bad.iter().map(|(slot, _)| *slot)) {
            let garbage = &mut self.nodes[slot].garbage;
            if spare.contains(&slot) {
                garbage.add_spare(census.block.id, now);
            } else {
                garbage.reprieve(census.block.id);
            }
        }
    }

    /// The good replicas to drop, so that as many as are wanted stay, on as many racks as matter.
    fn surplus(&self, census: &Census, now: Instant) -> Vec<Slot> {
        if census.serving.len() <= census.wanted {
            return Vec::new();
        }
        let (block, racks_to_keep) = (census.block.id, census.racks_to_keep(&self.nodes));
        let (mut kept, mut dropped) = (census.serving.clone(), Vec::new());
        while kept.len() > census.wanted {
            let dispensability = |slot: Slot| {
                let (node, racks_left) = (&self.nodes[slot], self.nodes.racks_of(without(&kept, slot)));
                (
                    racks_left >= racks_to_keep,
                    self.nodes.is_stale(slot, now),
                    self.balancer.is_moving(block, slot),
                    node.garbage.is_spare(block),
                    racks_left,
                    // Floats that are not negative are ordered as their bits are.
                    node.fullness().to_bits(),
                )
            };
            let victim = kept.iter().copied().max_by_key(|&slot| dispensability(slot)).expect("there is a surplus");
            kept.retain(|&slot| slot != victim);
            dropped.push(victim);
        }
        dropped
    }

    pub(super) fn order_deletions(&mut self, slot: Slot, namespace: &Namespace) -> Vec<InvalidateCommand> {
        let garbage = &self.nodes[slot].garbage;
        if garbage.has_orders_out() {
            return Vec::new();
        }
        let checked = garbage.spare().take(BATCH / 2).filter_map(|(block, planned)| {
            let (block, replication) = committed(block, namespace)?;
            self.deletion_if_safe(&self.census(block, replication), slot, planned)
        });
        let spare: Vec<InvalidateCommand> = checked.collect();
        let room = BATCH - spare.len();
        self.nodes[slot].garbage.order(spare, room)
    }

    /// Trusts nothing about the plan but its time: the block may have changed, and not been reviewed yet.
    fn deletion_if_safe(&self, census: &Census, victim: Slot, planned: Instant) -> Option<InvalidateCommand> {
        let block = census.block.id;
        let vouches = |&slot: &Slot| {
            let node = &self.nodes[slot];
            node.has_reported() && node.has_beaten_since(planned) && !node.garbage.is_spare(block)
        };
        let keepers: Vec<Slot> = without(&census.serving, victim).filter(vouches).collect();
        if let Some(&(_, bad)) = census.bad.iter().find(|(slot, _)| *slot == victim) {
            let is_safe = keepers.len() >= census.keepers_to_drop((victim, bad), &self.nodes);
            return is_safe.then_some(InvalidateCommand { block, stamp: bad.stamp });
        }
        let is_safe =
            keepers.len() >= census.wanted && self.nodes.racks_of(keepers) >= census.racks_to_keep(&self.nodes);
        is_safe.then_some(InvalidateCommand { block, stamp: census.block.stamp })
    }
}

fn without(slots: &[Slot], left_out: Slot) -> impl Iterator<Item = Slot> {
    slots.iter().copied().filter(move |&slot| slot != left_out)
}
