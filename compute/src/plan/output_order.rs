//! Derives the promised order of a job's output from its logical plan.

use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};

use super::shuffle_step::ShuffleNode;

/// Whether the last step orders rows across all parts.
pub(super) fn ends_in_order_by(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Sort(_) => true,
        LogicalPlan::Distinct(Distinct::On(distinct)) => distinct.sort_expr.is_some(),
        LogicalPlan::Projection(_) | LogicalPlan::Limit(_) | LogicalPlan::SubqueryAlias(_) | LogicalPlan::Filter(_) => {
            ends_in_order_by(plan.inputs()[0])
        }
        _ => false,
    }
}

/// The output columns by which each part is sorted: what is left of `shuffle.by`, or else of the last grouping.
pub(super) fn output_keys(plan: &LogicalPlan) -> Vec<usize> {
    trace(plan).map(|keys| keys.columns).unwrap_or_default()
}

struct Keys {
    columns: Vec<usize>,
    /// The keys come from `shuffle.by`, which later groupings do not override.
    explicit: bool,
}

fn trace(plan: &LogicalPlan) -> Option<Keys> {
    if let LogicalPlan::Extension(extension) = plan {
        let by = &extension.node.as_any().downcast_ref::<ShuffleNode>()?.by;
        let columns = by.iter().filter_map(|key| plan.schema().maybe_index_of_column(key.try_as_col()?));
        return Some(Keys { columns: columns.collect(), explicit: true });
    }
    let inherited = plan.inputs().into_iter().find_map(|input| {
        let keys = trace(input)?;
        let columns = keys.columns.into_iter().filter_map(|column| follow(plan, input, column));
        Some(Keys { columns: columns.collect(), explicit: keys.explicit })
    });
    let grouped = match plan {
        _ if inherited.as_ref().is_some_and(|keys| keys.explicit && !keys.columns.is_empty()) => return inherited,
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr_len().ok()?,
        LogicalPlan::Distinct(Distinct::All(_)) => plan.schema().fields().len(),
        LogicalPlan::Distinct(Distinct::On(on)) => {
            let columns = on.on_expr.iter().filter_map(|key| position(&on.select_expr, key));
            return Some(Keys { columns: columns.collect(), explicit: false });
        }
        // The inputs' groups are mixed.
        LogicalPlan::Union(_) => return None,
        _ => return inherited,
    };
    Some(Keys { columns: (0..grouped).collect(), explicit: false })
}

/// The output index of one of `input`'s columns, if `plan` passes it through unchanged.
fn follow(plan: &LogicalPlan, input: &LogicalPlan, index: usize) -> Option<usize> {
    let column = input.schema().qualified_field(index).into();
    match plan {
        LogicalPlan::SubqueryAlias(_) => Some(index),
        LogicalPlan::Projection(projection) => position(&projection.expr, &Expr::Column(column)),
        _ => plan.schema().maybe_index_of_column(&column),
    }
}

fn position(exprs: &[Expr], wanted: &Expr) -> Option<usize> {
    exprs.iter().position(|expr| expr.clone().unalias_nested().data == *wanted)
}
