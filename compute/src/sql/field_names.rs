//! Names the columns that `unnest` makes of a struct after its fields: `x`, not `/big.parquet.point.x`.

use std::collections::{HashMap, HashSet};

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};

/// A field keeps its long name if another column has the short one.
pub(super) fn shorten(plan: LogicalPlan) -> Result<LogicalPlan> {
    let fields = unnested_fields(&plan)?;
    let columns = plan.schema().columns();
    if !columns.iter().any(|column| fields.contains_key(&column.name)) {
        return Ok(plan);
    }
    let mut taken: HashSet<String> = columns.iter().map(|column| column.name.clone()).collect();
    let named = columns.into_iter().map(|column| match fields.get(&column.name) {
        Some(field) if taken.insert(field.clone()) => Expr::Column(column).alias(field),
        _ => Expr::Column(column),
    });
    LogicalPlanBuilder::from(plan).project(named)?.build()
}

/// Maps each unnested column's long name to its field's name.
fn unnested_fields(plan: &LogicalPlan) -> Result<HashMap<String, String>> {
    let mut names = HashMap::new();
    plan.apply(|node| {
        if let LogicalPlan::Projection(select) = node
            && let LogicalPlan::Unnest(unnest) = &*select.input
        {
            for &index in &unnest.struct_type_columns {
                let parent = unnest.input.schema().field(index);
                names.extend(select.expr.iter().filter_map(|expr| field_of(expr, parent.name())));
            }
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(names)
}

fn field_of(selected: &Expr, parent: &str) -> Option<(String, String)> {
    let column = selected.clone().unalias();
    let field = column.try_as_col()?.name.strip_prefix(parent)?.strip_prefix('.')?;
    Some((selected.qualified_name().1, field.to_owned()))
}
