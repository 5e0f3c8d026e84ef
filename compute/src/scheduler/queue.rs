//! The waiting tasks of one stage, handed out by delay scheduling: on their node, then their rack, then anywhere.
//!
//! The wait starts when the stage first passes a slot by for want of a local task. It is not renewed by local
//! launches, or one busy node could keep the rest of the cluster idle.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use dfs_protocol::DataNodeId;
use dfs_protocol::blocks::DataNodeInfo;

use super::Millis;
use super::state::Timing;
use crate::ids::WorkerId;
use crate::messages::RegisterWorker;

/// How many locality waits a stage lets other jobs' local tasks go first, before it insists on its share of slots.
const CONTESTED_WAIT_FACTOR: u64 = 4;

/// A free slot.
pub(super) struct Offer<'a> {
    pub(super) worker: WorkerId,
    pub(super) info: &'a RegisterWorker,
    /// How many workers are taking tasks at all.
    pub(super) workers: usize,
    pub(super) now: Millis,
    pub(super) timing: Timing,
}

/// How readily a task is taken away from its data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum OfferPass {
    /// Another job may have a local task for the slot.
    Contested,
    /// The slot would otherwise stay idle.
    Idle,
}

#[derive(Default)]
pub(super) struct TaskQueue {
    /// Tasks with a home. `by_node` and `by_rack` may still list one that has left.
    located: BTreeSet<usize>,
    by_node: BTreeMap<DataNodeId, VecDeque<usize>>,
    by_rack: BTreeMap<String, VecDeque<usize>>,
    anywhere: VecDeque<usize>,
    /// Tasks that have failed, with the workers on which they did.
    retries: Vec<(usize, BTreeSet<WorkerId>)>,
    /// When it first passed by a slot that then stayed idle.
    idle_since: Option<Millis>,
    /// When it first passed by any slot.
    declining_since: Option<Millis>,
}

impl TaskQueue {
    pub(super) fn push(&mut self, task: usize, preferred_nodes: &[DataNodeInfo], failed_on: BTreeSet<WorkerId>) {
        if !failed_on.is_empty() {
            self.retries.push((task, failed_on));
        } else if preferred_nodes.is_empty() {
            self.anywhere.push_back(task);
        } else {
            self.located.insert(task);
            for node in preferred_nodes {
                self.by_node.entry(node.id).or_default().push_back(task);
                self.by_rack.entry(node.rack.clone()).or_default().push_back(task);
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.located.is_empty() && self.anywhere.is_empty() && self.retries.is_empty()
    }

    pub(super) fn take(&mut self, offer: &Offer, pass: OfferPass) -> Option<usize> {
        let task = self.take_retry(offer).or_else(|| match offer.timing.locality_wait {
            Some(locality_wait) => self.take_local(offer).or_else(|| self.take_non_local(offer, pass, locality_wait)),
            None => self.located.pop_first().or_else(|| self.anywhere.pop_front()),
        });
        if self.located.is_empty() {
            // Tasks that come back after a loss get a wait of their own.
            (self.idle_since, self.declining_since) = (None, None);
        }
        task
    }

    /// A retry goes elsewhere if it can, as the fault may lie with the worker.
    fn take_retry(&mut self, offer: &Offer) -> Option<usize> {
        let suits = |failed_on: &BTreeSet<_>| !failed_on.contains(&offer.worker) || failed_on.len() >= offer.workers;
        let index = self.retries.iter().position(|(_, failed_on)| suits(failed_on))?;
        Some(self.retries.remove(index).0)
    }

    fn take_local(&mut self, offer: &Offer) -> Option<usize> {
        pop(self.by_node.get_mut(&offer.info.datanode), &mut self.located).or_else(|| self.anywhere.pop_front())
    }

    fn take_non_local(&mut self, offer: &Offer, pass: OfferPass, locality_wait: Millis) -> Option<usize> {
        let (since, wait) = match pass {
            OfferPass::Idle => (&mut self.idle_since, locality_wait),
            OfferPass::Contested => (&mut self.declining_since, locality_wait * CONTESTED_WAIT_FACTOR),
        };
        let waited = offer.now - *since.get_or_insert(offer.now);
        if waited < wait {
            return None;
        }
        let in_rack = pop(self.by_rack.get_mut(&offer.info.rack), &mut self.located);
        in_rack.or_else(|| (waited >= wait + locality_wait).then(|| self.located.pop_last())?)
    }
}

fn pop(list: Option<&mut VecDeque<usize>>, located: &mut BTreeSet<usize>) -> Option<usize> {
    let list = list?;
    std::iter::from_fn(|| list.pop_front()).find(|task| located.remove(task))
}
