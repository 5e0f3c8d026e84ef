//! Searches the expressions of a physical operator.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;

use super::Plan;

/// Whether any part of any of one operator's expressions passes `test`.
pub(crate) fn any_expression(node: &Plan, test: impl Fn(&Arc<dyn PhysicalExpr>) -> bool) -> Result<bool> {
    let mut found = false;
    node.apply_expressions(&mut |root| {
        found |= root.exists(|expr| Ok(test(expr)))?;
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}
