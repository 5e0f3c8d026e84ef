//! Estimates the rows of a plan from those of its leaves.

use std::sync::Arc;

use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, InListExpr, IsNotNullExpr, LikeExpr, NotExpr};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::unnest::UnnestExec;

use super::Plan;
use super::estimate::Estimate;
use super::input::InputExec;

const EQUALITY_SELECTIVITY: f64 = 0.1;
const DEFAULT_SELECTIVITY: f64 = 1.0 / 3.0;
const ROWS_PER_GROUP: f64 = 4.0;
const ITEMS_PER_LIST: f64 = 10.0;

impl Estimate {
    pub(crate) fn of(plan: &Plan) -> Self {
        if let Some(leaf) = plan.downcast_ref::<InputExec>() {
            return leaf.estimate;
        }
        let inputs: Vec<Self> = plan.children().into_iter().map(Self::of).collect();
        let estimate = match inputs[..] {
            [input, ..] if plan.is::<ScalarSubqueryExec>() => input,
            [input] if let Some(filter) = plan.downcast_ref::<FilterExec>() => {
                input.filtered(selectivity(filter.predicate()))
            }
            [input] if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() => input.grouped(aggregate),
            [input] if plan.is::<UnnestExec>() => input.scaled(ITEMS_PER_LIST),
            [input] => input,
            [left, right] if let Some(join) = plan.downcast_ref::<HashJoinExec>() => left.join(right, join.join_type),
            [left, right] if plan.is::<CrossJoinExec>() || plan.is::<NestedLoopJoinExec>() => left.scaled(right.rows()),
            _ => Self::all(inputs.iter().map(|input| input.rows()).sum()),
        };
        plan.fetch().map_or(estimate, |fetch| Self::all(estimate.rows().min(fetch as f64)))
    }

    fn grouped(self, aggregate: &AggregateExec) -> Self {
        match aggregate.mode() {
            AggregateMode::Partial => self,
            _ if aggregate.group_expr().is_empty() => Self::all(1.0),
            _ => self.scaled(1.0 / ROWS_PER_GROUP),
        }
    }
}

/// The approximate size, as text, of the source data that the plan reads. It assumes no selectivity.
pub(crate) fn bytes_read(plan: &Plan) -> u64 {
    match plan.downcast_ref::<InputExec>() {
        Some(leaf) => leaf.split_bytes,
        None => plan.children().into_iter().map(bytes_read).sum(),
    }
}

fn selectivity(condition: &Arc<dyn PhysicalExpr>) -> f64 {
    let unless = |negated: bool, selectivity: f64| if negated { 1.0 - selectivity } else { selectivity };
    if let Some(binary) = condition.downcast_ref::<BinaryExpr>() {
        let (left, right) = (|| selectivity(binary.left()), || selectivity(binary.right()));
        match binary.op() {
            Operator::And => left() * right(),
            Operator::Or => 1.0 - (1.0 - left()) * (1.0 - right()),
            Operator::Eq | Operator::NotEq => unless(*binary.op() == Operator::NotEq, EQUALITY_SELECTIVITY),
            _ => DEFAULT_SELECTIVITY,
        }
    } else if let Some(list) = condition.downcast_ref::<InListExpr>() {
        unless(list.negated(), (EQUALITY_SELECTIVITY * list.len() as f64).min(DEFAULT_SELECTIVITY))
    } else if let Some(like) = condition.downcast_ref::<LikeExpr>() {
        unless(like.negated(), EQUALITY_SELECTIVITY)
    } else if let Some(not) = condition.downcast_ref::<NotExpr>() {
        1.0 - selectivity(not.arg())
    } else if condition.is::<IsNotNullExpr>() {
        1.0
    } else {
        DEFAULT_SELECTIVITY
    }
}
