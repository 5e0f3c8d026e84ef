//! Semi-join reduction: drops the large side's rows that have no match in the small side, before they are shuffled,
//! grouped or joined.

use std::sync::Arc;

use datafusion::common::{JoinType, NullEquality};
use datafusion::error::Result;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{HashJoinExec, HashJoinExecBuilder};
use datafusion::physical_plan::projection::ProjectionExec;

use crate::operators::columns::{column, column_index};
use crate::operators::input::reads_split;
use crate::operators::{Exprs, Plan};
use crate::plan::shuffle_step::ShuffleMarker;

pub(super) struct SemiJoinFilter {
    /// The broadcast small side.
    pub(super) rows: Plan,
    pub(super) keys: Exprs,
    pub(super) null_equality: NullEquality,
}

impl SemiJoinFilter {
    /// Filters `plan` on the columns `keys`, pushing the filter down as far as possible.
    pub(super) fn apply(&self, plan: &Plan, keys: &[usize]) -> Result<Plan> {
        if let Some(filtered) = self.apply_within(plan, keys)? {
            return Ok(filtered);
        }
        let on = self.keys.iter().cloned().zip(keys.iter().map(|&key| column(plan, key))).collect();
        let join = HashJoinExecBuilder::new(self.rows.clone(), plan.clone(), on, JoinType::RightSemi);
        join.with_null_equality(self.null_equality).build_exec()
    }

    /// Like [`Self::apply`], but only if the filter can be pushed below an aggregate or a join.
    pub(super) fn apply_within(&self, plan: &Plan, keys: &[usize]) -> Result<Option<Plan>> {
        let Some((side, keys)) = origin(plan, keys) else { return Ok(None) };
        let mut inputs: Vec<Plan> = plan.children().into_iter().cloned().collect();
        inputs[side] = match self.apply_within(&inputs[side], &keys)? {
            Some(filtered) => filtered,
            None if is_costly(plan) && reads_split(&inputs[side]) => self.apply(&inputs[side], &keys)?,
            None => return Ok(None),
        };
        replace_children_if_necessary(Arc::clone(plan), inputs).map(Some)
    }
}

fn is_costly(plan: &Plan) -> bool {
    match plan.downcast_ref::<AggregateExec>() {
        // Nothing may come between a shuffle and its combiner.
        Some(aggregate) => *aggregate.mode() == AggregateMode::Partial && !aggregate.input().is::<ShuffleMarker>(),
        None => plan.is::<HashJoinExec>(),
    }
}

/// The child that `keys` come from, and their columns in it, if a filter on them can be pushed down to that child.
fn origin(plan: &Plan, keys: &[usize]) -> Option<(usize, Vec<usize>)> {
    let traced = |source: &dyn Fn(usize) -> Option<usize>| keys.iter().copied().map(source).collect::<Option<Vec<_>>>();
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        Some((0, traced(&|key| column_index(&projection.expr()[key].expr))?))
    } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        (filter.projection().is_none() && plan.fetch().is_none()).then(|| (0, keys.to_vec()))
    } else if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
        let groups = Some(aggregate.group_expr()).filter(|groups| !groups.has_grouping_set())?;
        Some((0, traced(&|key| column_index(&groups.expr().get(key)?.0))?))
    } else {
        let join = plan.downcast_ref::<HashJoinExec>()?;
        let keys = traced(&|key| Some(join.projection.as_ref().map_or(key, |picked| picked[key])))?;
        let width = join.left().schema().fields().len();
        match join.join_type {
            JoinType::Inner | JoinType::LeftSemi | JoinType::LeftAnti if keys.iter().all(|&key| key < width) => {
                Some((0, keys))
            }
            JoinType::Inner => Some((1, keys.iter().map(|key| key.checked_sub(width)).collect::<Option<_>>()?)),
            _ => None,
        }
    }
}
