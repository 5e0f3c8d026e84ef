//! The decoded plans of the stages that a worker is running, and the memory that is set aside for their joins.
//!
//! Tasks that share a plan share its hash tables, so a cached or broadcast table is built once.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;
use dfs_protocol::jobs::JobId;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

use crate::fault::Result;
use crate::messages::{Assignment, AttemptId};
use crate::plan::{self, Wish};

/// Hash tables of shuffled rows get one part in this many of the budget. The rest is for cached tables and sorts.
const SHARE_OF_BUDGET: u64 = 3;

/// A job, a stage and a round.
type Key = (JobId, usize, usize);
/// Empty while the plan is being decoded, which for a large one takes too long to do under a lock.
type Slot = Arc<OnceCell<Arc<Ready>>>;

pub(super) struct Plans {
    kept: Mutex<BTreeMap<Key, Slot>>,
    /// A permit for each KiB.
    room: Arc<Semaphore>,
    slots: u64,
}

pub(super) struct Ready {
    pub(super) plan: Arc<dyn ExecutionPlan>,
    set_aside: Vec<OwnedSemaphorePermit>,
}

impl Plans {
    pub(super) fn new(budget: u64, slots: usize) -> Self {
        let room = Semaphore::new((budget / SHARE_OF_BUDGET / 1024) as usize);
        Self { kept: Mutex::default(), room: room.into(), slots: slots as u64 }
    }

    /// The task must hold on to it for as long as it runs.
    pub(super) async fn get(&self, assignment: &Assignment) -> Result<Arc<Ready>> {
        self.slot(assignment).get_or_try_init(async || self.decode(assignment).map(Arc::new)).await.cloned()
    }

    fn slot(&self, Assignment { id, round, .. }: &Assignment) -> Slot {
        // DataFusion's operators expect each partition to run once, so a second attempt gets a plan of its own.
        let (mut kept, key) = (self.kept.lock(), (id.attempt == 0).then(|| (id.job.clone(), id.stage, *round)));
        if let Some(slot) = key.as_ref().and_then(|key| kept.get(key)) {
            return slot.clone();
        }
        // Nothing says when a stage is over, so an idle plan gives way to the next.
        kept.retain(|_, slot| {
            slot.get().is_none_or(|ready| ready.set_aside.is_empty() || Arc::strong_count(ready) > 1)
        });
        let Some(key) = key else { return Slot::default() };
        tracing::info!(job = %id.job, stage = id.stage, "running tasks of a stage");
        kept.entry(key).or_default().clone()
    }

    fn decode(&self, assignment: &Assignment) -> Result<Ready> {
        let mut set_aside = Vec::new();
        let grant = |wish| self.reserve(wish).map(|permit| set_aside.push(permit)).is_some();
        let plan = plan::decode(&assignment.stage.plan, &assignment.fetches, grant)?;
        Ok(Ready { plan, set_aside })
    }

    /// Room for as many of the tables as can be in use at once.
    fn reserve(&self, Wish { bytes, tables }: Wish) -> Option<OwnedSemaphorePermit> {
        let kibibytes = u32::try_from(bytes.div_ceil(1024) * self.slots.min(tables as u64)).ok()?;
        self.room.clone().try_acquire_many_owned(kibibytes).ok()
    }

    /// A plan remembers a failed build of its hash table, so it goes when any of its tasks fails.
    pub(super) fn discard(&self, failed: &AttemptId, threads: &Handle) {
        self.remove(|(job, stage, _)| (job, *stage) == (&failed.job, failed.stage), threads);
    }

    pub(super) fn forget(&self, doomed: impl Fn(&JobId) -> bool, threads: &Handle) {
        self.remove(|(job, ..)| doomed(job), threads);
    }

    /// Dropping a plan recurses through it, and only the tasks' `threads` have the stack for that.
    fn remove(&self, doomed: impl Fn(&Key) -> bool, threads: &Handle) {
        let removed: Vec<_> = self.kept.lock().extract_if(.., |key, _| doomed(key)).collect();
        threads.spawn(async move { drop(removed) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hash_tables_get_a_third_of_the_budget_counted_for_each_slot_that_builds_one() {
        let plans = Plans::new(30 << 20, 2);
        let reserve = |mebibytes: u64, tables| plans.reserve(Wish { bytes: mebibytes << 20, tables });
        assert!(reserve(10, 1).is_some() && reserve(11, 1).is_none() && reserve(1 << 40, 1).is_none());
        assert!(reserve(5, 100).is_some() && reserve(6, 100).is_none());

        let held = reserve(4, 2);
        assert!(reserve(2, 1).is_some() && reserve(3, 1).is_none());
        drop(held);
        assert!(reserve(10, 1).is_some());
    }
}
