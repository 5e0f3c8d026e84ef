//! Decides whether a plan is deterministic: whether every run gives the same rows, in any input order.
//!
//! These are allow-lists. Anything else is evaluated once and shared, and if its task re-runs, so do all downstream
//! tasks.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Aggregate, Distinct, Expr, ExprSchemable, LogicalPlan};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};

use super::operator_traits::OperatorTraits;
use super::shuffle_step::ShuffleNode;
use crate::operators::Plan;
use crate::operators::expressions::any_expression;
use crate::operators::input::InputExec;

/// Whether an aggregate's value is the same in whatever order its rows come.
fn is_order_insensitive(function: &str, argument: Option<DataType>) -> bool {
    match function {
        "count" | "min" | "max" | "grouping" | "bool_and" | "bool_or" | "bit_and" | "bit_or" | "bit_xor" => true,
        "median" | "percentile_cont" | "approx_distinct" => true,
        // Floating-point addition rounds at each step.
        "sum" | "avg" => argument.is_some_and(|argument| !argument.is_floating()),
        _ => false,
    }
}

/// Whether a stage's operators are deterministic, given the same rows from its splits and shuffles.
pub(super) fn of_stage(plan: &Plan) -> Result<bool> {
    if plan.is::<InputExec>() {
        return Ok(true);
    }
    let mut all = of_operator(plan) && plan.fetch().is_none() && !any_expression(plan, |it| it.is_volatile_node())?;
    for child in plan.children() {
        all = all && of_stage(child)?;
    }
    Ok(all)
}

fn of_operator(node: &Plan) -> bool {
    if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        // A partial aggregate sends each key to the same partition whatever its states are. The final one is checked
        // itself.
        return *aggregate.mode() == AggregateMode::Partial
            || aggregate.aggr_expr().iter().all(|call| {
                let argument = call.expressions().first().and_then(|it| it.data_type(&aggregate.input_schema()).ok());
                is_order_insensitive(call.fun().name(), argument)
            });
    }
    OperatorTraits::of(node).deterministic
}

/// Whether a whole query, with its subqueries, is deterministic.
pub(super) fn of_query(plan: &LogicalPlan) -> Result<bool> {
    let mut all = true;
    plan.apply_with_subqueries(|node| {
        all = of_node(node) && !node.expressions().iter().any(Expr::is_volatile);
        Ok(if all { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Stop })
    })?;
    Ok(all)
}

fn of_node(node: &LogicalPlan) -> bool {
    use LogicalPlan as Node;
    match node {
        Node::TableScan(_) | Node::Values(_) | Node::EmptyRelation(_) | Node::Subquery(_) | Node::SubqueryAlias(_) => {
            true
        }
        Node::Projection(_) | Node::Filter(_) | Node::Unnest(_) | Node::Join(_) | Node::Union(_) => true,
        Node::Distinct(distinct) => matches!(distinct, Distinct::All(_)),
        Node::Sort(sort) => sort.fetch.is_none(),
        Node::Extension(extension) => extension.node.as_any().is::<ShuffleNode>(),
        Node::Aggregate(Aggregate { aggr_expr, input, .. }) => aggr_expr.iter().all(|call| {
            let is_order_sensitive = |expr: &Expr| match expr {
                Expr::AggregateFunction(call) => {
                    let argument = call.params.args.first().and_then(|it| it.get_type(input.schema()).ok());
                    Ok(!is_order_insensitive(call.func.name(), argument))
                }
                _ => Ok(false),
            };
            call.exists(is_order_sensitive).is_ok_and(|found| !found)
        }),
        _ => false,
    }
}
