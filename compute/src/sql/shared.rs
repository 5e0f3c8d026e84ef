//! Names for the subqueries that a query can read more than once: its CTEs, and the step before it. DataFusion copies
//! such a subquery for each reader, and the name tells which copies belong together.

use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::common::TableReference;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};

use crate::error::Result;

const PREFIX: &str = "shared subquery ";

pub(super) fn new_shared_name() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("{PREFIX}{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// The same rows, under a new name.
pub(crate) fn shared(plan: LogicalPlan) -> Result<LogicalPlan> {
    Ok(LogicalPlanBuilder::from(plan).alias(TableReference::bare(new_shared_name()))?.build()?)
}

pub(crate) fn shared_name(plan: &LogicalPlan) -> Option<&str> {
    let LogicalPlan::SubqueryAlias(named) = plan else { return None };
    Some(named.alias.table()).filter(|name| name.starts_with(PREFIX))
}
