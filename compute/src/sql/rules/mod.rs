//! Our rules in DataFusion's analyzer. Each rewrites one node of the logical plan at a time, from the leaves up.

pub(super) mod arguments;
mod casts;
mod common_types;
mod float_keys;
mod frames;
mod set_operations;
mod subqueries;
mod unification;
mod volatile;
mod windows;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ExprSchema};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Subquery};
use datafusion::optimizer::{Analyzer, AnalyzerRule};

type Rewrite = fn(LogicalPlan) -> Result<Transformed<LogicalPlan>>;

/// The analyzer's rules. Our coercion runs before DataFusion's, which then has nothing to change there. Our other rules
/// run after it, since they need its casts.
pub(super) fn all() -> Vec<Arc<dyn AnalyzerRule + Send + Sync>> {
    let rule = |(name, rewrite): (&'static str, Rewrite)| Arc::new(Rule { name, rewrite }) as _;
    let later: [(_, Rewrite); 7] = [
        ("volatile_beside_unnest", volatile::evaluate_after_unnest),
        ("volatile_columns", volatile::evaluate_once),
        ("own_functions", replace_functions),
        ("cast_text", casts::name_cast_columns),
        ("multiset_operations", set_operations::count_duplicates),
        ("float_keys", float_keys::normalize),
        ("window_clauses", windows::embed_clauses),
    ];
    let first: [(_, Rewrite); 2] =
        [("one_row_subqueries", subqueries::rewrite_ungrouped_aggregates), ("common_types", common_types::coerce)];
    first.map(rule).into_iter().chain(Analyzer::new().rules).chain(later.map(rule)).collect()
}

/// Applies our coercion early, so that a later step that is planned on top of this plan sees its final types.
pub(super) fn with_final_types(plan: LogicalPlan) -> Result<LogicalPlan> {
    Ok(bottom_up(plan, &[], common_types::coerce)?.data)
}

/// Makes these calls of `json_extract` fail on a number, since the plan orders their values as text.
pub(crate) fn refusing_json_numbers(plan: LogicalPlan, calls: &[Expr]) -> Result<LogicalPlan> {
    let checked = |expr: Expr, _: &DFSchema| match expr {
        Expr::ScalarFunction(ref extract) if calls.contains(&expr) => {
            Ok(Transformed::yes(super::call("json_extract_ordered", extract.args.clone())))
        }
        other => Ok(Transformed::no(other)),
    };
    Ok(plan.transform_up_with_subqueries(|node| rewrite_expressions(node, checked))?.data)
}

fn replace_functions(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    rewrite_expressions(plan, |expr, schema| {
        Ok(arguments::replacement(&expr, schema)?.map_or(Transformed::no(expr), Transformed::yes))
    })
}

#[derive(Debug)]
pub(super) struct Rule {
    pub(super) name: &'static str,
    pub(super) rewrite: Rewrite,
}

impl AnalyzerRule for Rule {
    fn name(&self) -> &str {
        self.name
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        Ok(bottom_up(plan, &[], self.rewrite)?.data)
    }
}

/// Rewrites each node after its inputs and subqueries, and passes a changed type on to all that read the column.
/// `outer` holds the columns of the queries around `plan`, the innermost last.
fn bottom_up(plan: LogicalPlan, outer: &[&DFSchema], rewrite: Rewrite) -> Result<Transformed<LogicalPlan>> {
    let mut left: Option<Arc<DFSchema>> = None;
    let plan = plan.map_children(|input| {
        // A lateral subquery sees the columns to its left.
        let scopes: Vec<_> = outer.iter().copied().chain(left.as_deref()).collect();
        let input = bottom_up(input, &scopes, rewrite)?;
        left = Some(input.data.schema().clone());
        Ok(input)
    })?;
    let plan = plan.transform_data(|plan| {
        let inputs: Vec<_> = plan.inputs().into_iter().map(|input| input.schema().clone()).collect();
        let scopes: Vec<_> = outer.iter().copied().chain(inputs.iter().map(AsRef::as_ref)).collect();
        plan.map_subqueries(|subquery| bottom_up(subquery, &scopes, rewrite))
    })?;
    let plan = plan.transform_data(|plan| refresh_outer_references(plan, outer))?.transform_data(rewrite)?;
    if !plan.transformed {
        return Ok(plan);
    }
    plan.map_data(|plan| match plan {
        LogicalPlan::Subquery(it) => {
            Ok(LogicalPlan::Subquery(Subquery { outer_ref_columns: it.subquery.all_out_ref_exprs(), ..it }))
        }
        other => other.recompute_schema(),
    })
}

/// Updates the type in each reference to an outer query's column, since a rule may have changed that column's type.
fn refresh_outer_references(plan: LogicalPlan, outer: &[&DFSchema]) -> Result<Transformed<LogicalPlan>> {
    if outer.is_empty() || !plan.contains_outer_reference() {
        return Ok(Transformed::no(plan));
    }
    rewrite_expressions(plan, |expr, _| {
        if let Expr::OuterReferenceColumn(field, column) = &expr
            && let Some(current) = outer.iter().rev().find_map(|scope| scope.field_from_column(column).ok())
            && current.data_type() != field.data_type()
        {
            return Ok(Transformed::yes(Expr::OuterReferenceColumn(current.clone(), column.clone())));
        }
        Ok(Transformed::no(expr))
    })
}

/// Rewrites every part of one node's expressions, from the leaves up. The node's columns keep their names.
pub(super) fn rewrite_expressions(
    plan: LogicalPlan,
    mut rewrite: impl FnMut(Expr, &DFSchema) -> Result<Transformed<Expr>>,
) -> Result<Transformed<LogicalPlan>> {
    if matches!(plan, LogicalPlan::Union(_) | LogicalPlan::SubqueryAlias(_) | LogicalPlan::TableScan(_)) {
        return Ok(Transformed::no(plan));
    }
    let schema = merge_schema(&plan.inputs());
    let names = NamePreserver::new(&plan);
    let mut keeping_name = |expr: Expr| {
        let name = names.save(&expr);
        Ok(expr.transform_up(|part| rewrite(part, &schema))?.update_data(|expr| name.restore(expr)))
    };
    plan.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(&mut keeping_name),
        _ => keeping_name(expr),
    })
}

/// The rows of `plan`, with more columns after its own.
fn extended(plan: &LogicalPlan, added: impl IntoIterator<Item = Expr>) -> Result<LogicalPlan> {
    let columns = plan.schema().columns().into_iter().map(Expr::Column).chain(added);
    LogicalPlanBuilder::from(plan.clone()).project(columns)?.build()
}

/// The rows of `plan`, with only the columns of `schema`.
fn narrowed(plan: LogicalPlan, schema: &DFSchema) -> Result<LogicalPlan> {
    let plan = plan.recompute_schema()?;
    match plan.schema().fields().len() == schema.fields().len() {
        true => Ok(plan),
        false => LogicalPlanBuilder::from(plan).project(schema.columns().into_iter().map(Expr::Column))?.build(),
    }
}
