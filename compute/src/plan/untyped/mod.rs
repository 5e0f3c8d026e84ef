//! Refuses to order numbers that were read as text, where `7` would come after `12.50` and nobody would be told.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, ExprSchema};
use datafusion::logical_expr::expr::{Sort, WindowFunction};
use datafusion::logical_expr::{Expr, LogicalPlan, Operator};

use crate::fault::{Result, fatal};
use crate::formats::Spelling;

pub(super) fn refuse_to_order(plan: &LogicalPlan) -> Result<()> {
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::Sort(sort) = node {
            check(keys(&sort.expr), node)?;
        }
        node.apply_expressions(|expr| {
            expr.apply(|expr| Ok(check(ordered_by(expr), node).map(|()| TreeNodeRecursion::Continue)?))
        })
    })?;
    Ok(())
}

fn check(ordered: Vec<&Expr>, node: &LogicalPlan) -> Result<()> {
    let is_uneven = |column: &&Column| {
        let mut fields = node.inputs().into_iter().filter_map(|input| input.schema().field_from_column(column).ok());
        fields.any(|field| Spelling::of(field) == Spelling::Uneven)
    };
    match ordered.into_iter().filter_map(Expr::try_as_col).find(is_uneven) {
        Some(Column { name, .. }) => Err(fatal!(
            "`{name}` spells its numbers unevenly, like 7 and 2.50, so it is read as text and would be ordered as \
             text; give its type in `columns`, or write CAST({name} AS double)"
        )),
        None => Ok(()),
    }
}

/// The operands whose order decides the value of `expr`.
fn ordered_by(expr: &Expr) -> Vec<&Expr> {
    let is_extreme = |function: &str| matches!(function, "min" | "max" | "least" | "greatest");
    match expr {
        Expr::BinaryExpr(both) if matches!(both.op, Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq) => {
            vec![&both.left, &both.right]
        }
        Expr::Between(range) => vec![&range.expr, &range.low, &range.high],
        Expr::ScalarFunction(call) if is_extreme(call.name()) => call.args.iter().collect(),
        Expr::AggregateFunction(call) if is_extreme(call.func.name()) => call.params.args.iter().collect(),
        Expr::AggregateFunction(call) => keys(&call.params.order_by),
        Expr::WindowFunction(call) => {
            let WindowFunction { fun, params } = &**call;
            params.args.iter().filter(|_| is_extreme(fun.name())).chain(keys(&params.order_by)).collect()
        }
        _ => Vec::new(),
    }
}

fn keys(order: &[Sort]) -> Vec<&Expr> {
    order.iter().map(|key| &key.expr).collect()
}
