//! Aggregates that stand in for DataFusion's, where those would lose digits or a clause.

pub(super) mod calls;
mod checked;
mod exact;
mod percentile;
mod sliding;
mod totals;
mod window;

use std::sync::Arc;

use datafusion::logical_expr::AggregateUDF;
pub(crate) use window::{IgnoreNulls, WindowAggregate};

/// Those that stand in for DataFusion's.
pub(in crate::sql) fn aggregates() -> impl Iterator<Item = Arc<AggregateUDF>> {
    exact::sum_and_avg().into_iter().chain([percentile::percentile_cont()])
}
