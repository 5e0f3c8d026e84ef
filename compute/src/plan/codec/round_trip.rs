//! Checks that a plan survives serialization. `datafusion-proto` silently drops what it does not know, and a dropped
//! clause would give a wrong result instead of an error.

use std::fmt::Debug;

use datafusion::common::not_impl_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlanProperties};

use crate::operators::Plan;
use crate::operators::input::InputExec;

/// The parts of `Debug` output that the decoder rebuilds: input schemas, lookup tables and run-time state.
const REBUILT_PARTS: [&str; 4] = ["Schema {", "Field {", "LiteralLookupTable {", "ScalarSubqueryResults"];

/// Fails unless `plan` is unchanged by encoding and decoding.
pub(in crate::plan) fn check(plan: &Plan) -> Result<()> {
    let mut pairs = vec![(plan.clone(), super::from_bytes(&super::to_bytes(plan)?)?)];
    while let Some((sent, received)) = pairs.pop() {
        let (before, after) = (settings(&sent)?, settings(&received)?);
        if before != after {
            tracing::warn!(?before, ?after, "an operator changed on its way through the plan's encoding");
            return not_impl_err!("a clause of this query would be lost on its way to the workers: {}", before[0]);
        }
        if !sent.is::<InputExec>() {
            pairs.extend(sent.children().into_iter().cloned().zip(received.children().into_iter().cloned()));
        }
    }
    Ok(())
}

/// All settings of one operator. `Debug` shows every field, even one that a later DataFusion adds.
fn settings(node: &Plan) -> Result<Vec<String>> {
    let columns: Vec<_> = node.schema().fields().iter().map(|field| field.data_type().clone()).collect();
    let shape = (node.children().len(), node.output_partitioning().partition_count(), node.fetch(), columns);
    let shown = std::fmt::from_fn(|f| node.fmt_as(DisplayFormatType::Verbose, f)).to_string();
    // Ignore the clustering mode: an aggregate derives it again from its input's actual order.
    let mut settings = vec![shown.split(", group_clustering_mode=").next().unwrap_or_default().to_owned()];
    settings.push(fields_of(&shape));
    node.apply_expressions(&mut |expr| {
        settings.push(fields_of(expr));
        Ok(TreeNodeRecursion::Continue)
    })?;
    settings.extend(node.downcast_ref::<AggregateExec>().map(|it| fields_of(&(it.aggr_expr(), it.group_expr()))));
    settings.extend(node.downcast_ref::<WindowAggExec>().map(|it| fields_of(&it.window_expr())));
    settings.extend(node.downcast_ref::<BoundedWindowAggExec>().map(|it| fields_of(&it.window_expr())));
    settings.extend(node.downcast_ref::<UnnestExec>().map(|it| fields_of(&(it.options(), it.list_column_indices()))));
    Ok(settings)
}

/// A value's `Debug` text, without the [`REBUILT_PARTS`].
fn fields_of(value: &dyn Debug) -> String {
    let text = format!("{value:?}");
    let mut kept = String::new();
    let mut rest = text.as_str();
    while let Some(next) = rest.chars().next() {
        if REBUILT_PARTS.iter().any(|part| rest.starts_with(part)) {
            rest = after_brackets(rest);
        } else {
            kept.push(next);
            rest = &rest[next.len_utf8()..];
        }
    }
    kept
}

/// What follows the first pair of brackets. Those inside a quoted name do not count.
fn after_brackets(text: &str) -> &str {
    let mut depth = 0;
    let mut quoted = false;
    let mut escaped = false;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if std::mem::take(&mut escaped) => {}
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            b'{' | b'(' | b'[' if !quoted => depth += 1,
            b'}' | b')' | b']' if !quoted && depth <= 1 => return &text[at + 1..],
            b'}' | b')' | b']' if !quoted => depth -= 1,
            _ => {}
        }
    }
    ""
}

#[cfg(test)]
mod tests {
    use datafusion::execution::SessionStateBuilder;
    use datafusion::prelude::{SessionConfig, SessionContext};

    use super::*;

    /// Our own session rewrites these clauses so that they survive. DataFusion's leaves them to be dropped.
    #[tokio::test]
    async fn a_clause_that_the_encoding_drops_is_refused() {
        let session = SessionStateBuilder::new()
            .with_default_features()
            .with_config(SessionConfig::new().with_target_partitions(1));
        let context = SessionContext::new_with_state(session.build());
        for (call, survives) in [
            ("max(v) OVER ()", true),
            ("last_value(v) OVER (ORDER BY v)", true),
            ("max(v) FILTER (WHERE v > 1) OVER ()", false),
            ("last_value(v) IGNORE NULLS OVER (ORDER BY v)", false),
        ] {
            let query = context.sql(&format!("SELECT {call} AS w FROM (VALUES (1), (2)) t(v)")).await.unwrap();
            let outcome = check(&query.create_physical_plan().await.unwrap());
            assert_eq!(outcome.is_ok(), survives, "{call}: {outcome:?}");
        }
    }
}
