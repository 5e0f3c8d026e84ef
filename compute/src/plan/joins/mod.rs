//! Chooses where each join runs: beside the data if one side is cached or small, and otherwise after a shuffle of both.
//!
//! A join builds on its left side and probes with its right. Tasks may each probe their own copy of the left side
//! only if the join never emits a left row by itself, since no one task knows that a left row went unmatched.

mod method;
mod order;
mod probe_order;
mod sieve;

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::error::Result;
use datafusion::physical_expr::{Distribution, PartitioningSatisfaction};
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode};

pub(crate) use self::method::Wish;
pub(super) use self::method::choose_methods;
pub(super) use self::order::reorder;
pub(super) use self::probe_order::keep_probe_order;
use self::sieve::Sieve;
use super::distribute::{Distributor, unsupported};
use super::estimate::{Estimate, bytes_read};
use super::exchange::{Exprs, Flow, Plan, Route, Spread, column_index};
use super::input::InputExec;
use super::reads_split;

/// A side is sent to every worker if it is estimated at no more than this,
const MAX_BROADCAST_BYTES: f64 = (64 << 20) as f64;
/// and is made from no more than this, which bounds the harm of a wrong estimate.
const MAX_BROADCAST_SOURCE_BYTES: u64 = 1 << 30;
/// A sieve pays for itself if it lets no more than this share of the rows through.
const MAX_SIFTED_SHARE: f64 = 0.4;

pub(super) fn distribute(planner: &mut Distributor, plan: &Plan) -> Result<Flow> {
    match (plan.downcast_ref::<HashJoinExec>(), &plan.children()[..]) {
        (Some(join), [left, right]) if !join.null_aware && reads_split(left) && reads_split(right) => {
            match Estimate::of(left).rows() <= Estimate::of(right).rows() {
                true => by_size(planner, plan, join),
                false => planner.visit(&swapped(plan)?),
            }
        }
        (_, [left, right]) => {
            let (left, right) = (planner.visit(left)?, planner.visit(right)?);
            by_kind(planner, plan, &left, &right)
        }
        _ => unsupported(plan),
    }
}

/// Joins two sides that lie in splits, of which the left is the smaller.
fn by_size(planner: &mut Distributor, plan: &Plan, join: &HashJoinExec) -> Result<Flow> {
    let (size, small) = (Estimate::of(join.left()), planner.visit(join.left())?);
    let copies = emits_only_when_probing(join.join_type);
    let sifts = size.share <= MAX_SIFTED_SHARE && ignores_unmatched_right(join.join_type);
    if !(copies || sifts) || !is_worth_sending(join.left(), join.right()) {
        let large = planner.visit(join.right())?;
        return shuffled(planner, join, &small, &large);
    }
    let copy = InputExec::estimated(planner.exchanges.broadcast(&small)?, size);
    let keys = join.on().iter().map(|(key, _)| key.clone()).collect();
    let sieve = Sieve { rows: copy.clone(), keys, null_equality: join.null_equality };
    let sifted = match key_columns(join).filter(|_| sifts) {
        Some((_, keys)) if copies => sieve.apply_within(join.right(), &keys)?,
        Some((_, keys)) => Some(sieve.apply(join.right(), &keys)?),
        None => None,
    };
    let large = planner.visit(sifted.as_ref().unwrap_or(join.right()))?;
    match copies {
        true => Ok(large.with(rebuilt(plan, &copy, &large.plan)?)),
        false => shuffled(planner, join, &Flow { plan: copy, spread: Spread::Everywhere }, &large),
    }
}

fn is_worth_sending(small: &Plan, large: &Plan) -> bool {
    let size = Estimate::of(small);
    size.bytes(&small.schema()) <= MAX_BROADCAST_BYTES
        && bytes_read(small) <= MAX_BROADCAST_SOURCE_BYTES
        && 2.0 * size.rows() <= Estimate::of(large).rows()
}

/// Any other join has only one way to run, or one best way.
fn by_kind(planner: &mut Distributor, plan: &Plan, left: &Flow, right: &Flow) -> Result<Flow> {
    let exchanges = &mut planner.exchanges;
    let hash = plan.downcast_ref::<HashJoinExec>();
    // NOT IN must know whether there is a NULL anywhere on the right, so neither side can be cut up.
    let needs_both_whole = hash.is_some_and(|join| join.null_aware);
    let join_type = match (hash, plan.downcast_ref::<NestedLoopJoinExec>()) {
        (Some(join), _) => *join.join_type(),
        (_, Some(join)) => *join.join_type(),
        _ if plan.is::<CrossJoinExec>() => JoinType::Inner,
        _ => return unsupported(plan),
    };
    let can_copy_left = !needs_both_whole && emits_only_when_probing(join_type);
    let can_copy_right = !needs_both_whole && emits_only_when_probing(join_type.swap());
    let (left_everywhere, right_everywhere) = (left.spread == Spread::Everywhere, right.spread == Spread::Everywhere);
    if left_everywhere && right_everywhere {
        Ok(right.with(rebuilt(plan, &left.plan, &right.plan)?))
    } else if left_everywhere && can_copy_left {
        Ok(right.with(rebuilt(plan, &exchanges.broadcast(left)?, &right.plan)?))
    } else if right_everywhere && can_copy_right {
        Ok(left.with(swapped(&rebuilt(plan, &left.plan, &exchanges.broadcast(right)?)?)?))
    } else if let Some(join) = hash.filter(|_| !needs_both_whole) {
        shuffled(planner, join, left, right)
    } else if can_copy_right {
        Ok(left.with(swapped(&rebuilt(plan, &left.plan, &exchanges.broadcast(right)?)?)?))
    } else if can_copy_left {
        Ok(right.with(rebuilt(plan, &exchanges.broadcast(left)?, &right.plan)?))
    } else {
        let (left, right) = (exchanges.gather(left, None)?, exchanges.gather(right, None)?);
        Ok(Flow { plan: rebuilt(plan, &left.plan, &right.plan)?, spread: Spread::Grouped })
    }
}

fn emits_only_when_probing(join_type: JoinType) -> bool {
    use JoinType::{Inner, Right, RightAnti, RightMark, RightSemi};
    matches!(join_type, Inner | Right | RightSemi | RightAnti | RightMark)
}

fn ignores_unmatched_right(join_type: JoinType) -> bool {
    use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi, RightSemi};
    matches!(join_type, Inner | Left | LeftSemi | LeftAnti | LeftMark | RightSemi)
}

/// Each side's keys, unless one is computed.
fn key_columns(join: &HashJoinExec) -> Option<(Vec<usize>, Vec<usize>)> {
    join.on().iter().map(|(left, right)| column_index(left).zip(column_index(right))).collect()
}

fn rebuilt(plan: &Plan, left: &Plan, right: &Plan) -> Result<Plan> {
    let children = vec![left.clone(), right.clone()];
    match plan.downcast_ref::<HashJoinExec>() {
        Some(join) => {
            join.builder().with_new_children(children)?.with_partition_mode(PartitionMode::CollectLeft).build_exec()
        }
        None => replace_children_if_necessary(plan.clone(), children),
    }
}

/// The same rows and columns, built on the other side.
fn swapped(plan: &Plan) -> Result<Plan> {
    if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        join.swap_inputs(PartitionMode::CollectLeft)
    } else if let Some(join) = plan.downcast_ref::<NestedLoopJoinExec>() {
        join.swap_inputs()
    } else {
        plan.downcast_ref::<CrossJoinExec>()
            .map_or_else(|| unsupported(plan).map(|flow| flow.plan), CrossJoinExec::swap_inputs)
    }
}

fn shuffled(planner: &mut Distributor, join: &HashJoinExec, left: &Flow, right: &Flow) -> Result<Flow> {
    let (left_keys, right_keys): (Exprs, Exprs) = join.on().iter().cloned().unzip();
    let mut line_up = |side: &Flow, keys: Exprs| {
        let needed = Distribution::KeyPartitioned(keys.clone());
        let satisfaction =
            side.plan.output_partitioning().satisfaction(&needed, side.plan.equivalence_properties(), false);
        if side.spread == Spread::Hashed
            && side.partitions() == planner.reducers
            && satisfaction == PartitioningSatisfaction::Exact
        {
            Ok(side.plan.clone())
        } else {
            planner.exchanges.exchange(side, Route::Hash(keys), planner.reducers, None).map(|flow| flow.plan)
        }
    };
    let sides = vec![line_up(left, left_keys)?, line_up(right, right_keys)?];
    let join = join.builder().with_new_children(sides)?.with_partition_mode(PartitionMode::Partitioned);
    Ok(Flow { plan: Arc::new(join.build()?), spread: Spread::Hashed })
}
