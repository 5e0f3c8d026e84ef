//! Chooses the algorithm for each join of shuffled rows. This runs on the worker, where the real sizes are known.
//!
//! A hash join is fast but cannot spill, so it is used only if the table is sure to fit. Otherwise the join is
//! sort-merge.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::{LexOrdering, Partitioning};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode, SortMergeJoinExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use crate::operators::columns::{column, pick_columns};
use crate::operators::input::{Input, InputExec};
use crate::operators::ordering::{ascending, sort_each};
use crate::operators::{Exprs, Plan};
use crate::shuffle::ShuffleFetch;

/// A hash join holds its input batches, their concatenation, and the table itself.
const MEMORY_PER_SHUFFLED_BYTE: u64 = 3;

/// The memory that a hash join's build side needs.
pub(crate) struct BuildSideEstimate {
    pub(crate) bytes: u64,
    /// The number of hash tables: one if all tasks share it, or else one per task.
    pub(crate) tables: usize,
}

/// `try_reserve` reserves the memory for a hash table, and returns whether it could.
pub(in crate::plan) fn choose_methods(
    plan: Plan,
    fetches: &BTreeMap<usize, ShuffleFetch>,
    mut try_reserve: impl FnMut(BuildSideEstimate) -> bool,
) -> Result<Plan> {
    let choose = |node: Plan| {
        let Some(join) = node.downcast_ref::<HashJoinExec>() else { return Ok(Transformed::no(node)) };
        let shared = join.mode == PartitionMode::CollectLeft;
        let left = shuffled_bytes(join.left(), fetches);
        // Cached tables were size-checked at submission, and a sort-merge join cannot do NOT IN.
        if join.null_aware || (shared && left.is_none()) {
            return Ok(Transformed::no(node));
        }
        let right = shuffled_bytes(join.right(), fetches).filter(|_| !shared);
        let sides = [(left, false), (right, true)].into_iter().filter(|&(_, swap)| may_build(join, swap));
        let tables = join.left().output_partitioning().partition_count();
        let chosen = match sides.filter_map(|(bytes, swap)| Some((bytes?, swap))).min() {
            Some((bytes, swap))
                if try_reserve(BuildSideEstimate { bytes: bytes * MEMORY_PER_SHUFFLED_BYTE, tables }) =>
            {
                hash_join(join, swap)
            }
            _ => sort_merge_join(join),
        };
        // Parent operators may rely on the output order of the planned join.
        sort_each(chosen?, node.output_ordering().cloned()).map(Transformed::yes)
    };
    Ok(plan.transform_up(choose)?.data)
}

/// An upper bound on the bytes that one task reads, if this side comes straight from a shuffle.
fn shuffled_bytes(side: &Plan, fetches: &BTreeMap<usize, ShuffleFetch>) -> Option<u64> {
    match &side.downcast_ref::<InputExec>()?.input {
        Input::Stage { stage, .. } => Some(fetches.get(stage)?.partition_bytes_bound),
        Input::Table { .. } => None,
    }
}

/// A hash join visits every pair of equal keys. A semi, anti or mark join only tests whether a match exists, so it must
/// build on the side that it searches, whose keys can be made distinct.
fn may_build(join: &HashJoinExec, swap: bool) -> bool {
    let kind = if swap { join.join_type.swap() } else { join.join_type };
    !only_tests_left_for_match(kind.swap(), join)
}

fn only_tests_left_for_match(kind: JoinType, join: &HashJoinExec) -> bool {
    matches!(kind, JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark) && join.filter().is_none()
}

fn hash_join(join: &HashJoinExec, swap: bool) -> Result<Plan> {
    let plan = if swap { join.swap_inputs(join.mode)? } else { join.builder().build_exec()? };
    match plan.downcast_ref::<HashJoinExec>() {
        Some(join) if only_tests_left_for_match(join.join_type, join) => with_distinct_keys(join),
        _ => Ok(plan),
    }
}

fn with_distinct_keys(join: &HashJoinExec) -> Result<Plan> {
    let left = join.left();
    let keys = join.on().iter().enumerate();
    let groups = PhysicalGroupBy::new_single(keys.map(|(at, (key, _))| (key.clone(), format!("key_{at}"))).collect());
    let distinct: Plan =
        Arc::new(AggregateExec::try_new(AggregateMode::Single, groups, vec![], vec![], left.clone(), left.schema())?);
    let on = join.on().iter().enumerate().map(|(at, (_, key))| (column(&distinct, at), key.clone())).collect();
    join.builder().with_on(on).with_new_children(vec![distinct, join.right().clone()])?.build_exec()
}

fn sort_merge_join(join: &HashJoinExec) -> Result<Plan> {
    let (left_keys, right_keys): (Exprs, Exprs) = join.on().iter().cloned().unzip();
    let directions = left_keys.iter().map(|key| ascending(key.clone()).options).collect();
    let sorted = |side, keys: Exprs| sort_each(side, LexOrdering::new(keys.into_iter().map(ascending)));
    let (left, right) = (sorted(left_for_each_task(join)?, left_keys)?, sorted(join.right().clone(), right_keys)?);
    let on = join.on().to_vec();
    let filter = join.filter().cloned();
    let merge: Plan =
        Arc::new(SortMergeJoinExec::try_new(left, right, on, filter, join.join_type, directions, join.null_equality)?);
    join.projection.as_ref().map_or(Ok(merge.clone()), |picked| pick_columns(&merge, picked))
}

/// A sort-merge join shares no state, so every task reads a broadcast side itself.
fn left_for_each_task(join: &HashJoinExec) -> Result<Plan> {
    match join.left().downcast_ref::<InputExec>().filter(|_| join.mode == PartitionMode::CollectLeft) {
        Some(leaf) => {
            let tasks = Partitioning::RoundRobinBatch(join.right().output_partitioning().partition_count());
            Ok(Arc::new(InputExec::new(leaf.input.clone(), leaf.schema(), tasks, None)?))
        }
        None => Ok(join.left().clone()),
    }
}
