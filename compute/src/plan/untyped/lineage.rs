//! Column lineage: traces untyped columns through a plan, to find those that it compares. A `CAST` ends the trace, as
//! does any function that treats a value as text on purpose.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchemaRef};
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{Distinct, Expr, ExprSchemable, LogicalPlan, Operator, TableScan};

use super::Tables;
use crate::plan::chain::Chain;
use crate::plan::shuffle_step::ShuffleNode;

/// The functions whose result depends on the order of their arguments' values.
const ORDERING_FUNCTIONS: [&str; 7] = ["min", "max", "least", "greatest", "array_min", "array_max", "array_sort"];
/// The functions that return one of their arguments, perhaps cleaned up or in a list.
const PASS_THROUGH_FUNCTIONS: [&str; 26] = [
    "lower",
    "upper",
    "translate",
    "struct",
    "named_struct",
    "get_field",
    "array_concat",
    "coalesce",
    "nullif",
    "nvl",
    "nvl2",
    "btrim",
    "ltrim",
    "rtrim",
    "replace",
    "regexp_replace",
    "make_array",
    "array_element",
    "array_distinct",
    "array_agg",
    "any_value",
    "first_value",
    "last_value",
    "nth_value",
    "lag",
    "lead",
];

/// The origin of a value that is text only because no type was inferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin<'a> {
    /// A table's name, and an index into its schema.
    Column(&'a str, usize),
    /// A call of `json_extract`, by its index in `json_calls`.
    Json(usize),
}

type Origins<'a> = BTreeSet<Origin<'a>>;

#[derive(Default)]
pub(super) struct Compared {
    pub(super) columns: Vec<(String, usize)>,
    pub(super) json_calls: Vec<Expr>,
}

pub(super) fn compared(chain: &Chain, tables: &Tables) -> Result<Compared> {
    let mut tracer = Tracer { chain, tables, scopes: Vec::new(), json_calls: Vec::new(), compared: Origins::new() };
    tracer.plan(&chain.whole)?;
    let mut compared = Compared::default();
    for origin in tracer.compared {
        match origin {
            Origin::Column(table, index) => compared.columns.push((table.to_owned(), index)),
            Origin::Json(index) => compared.json_calls.push(tracer.json_calls[index].clone()),
        }
    }
    Ok(compared)
}

struct Tracer<'a, 'b> {
    chain: &'a Chain,
    tables: &'b Tables,
    /// The inputs of the enclosing queries, followed by those of the current node.
    scopes: Vec<(DFSchemaRef, Vec<Origins<'a>>)>,
    json_calls: Vec<Expr>,
    compared: Origins<'a>,
}

impl<'a> Tracer<'a, '_> {
    /// The origins of each column.
    fn plan(&mut self, plan: &LogicalPlan) -> Result<Vec<Origins<'a>>> {
        let inputs = plan.inputs().into_iter().map(|input| Ok((input.schema().clone(), self.plan(input)?)));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let outer = self.scopes.len();
        self.scopes.extend(inputs);
        let columns = self.node(plan, outer);
        self.scopes.truncate(outer);
        columns
    }

    fn node(&mut self, plan: &LogicalPlan, outer: usize) -> Result<Vec<Origins<'a>>> {
        let mut columns = vec![Origins::new(); plan.schema().fields().len()];
        match plan {
            LogicalPlan::TableScan(scan) => return self.scan(scan),
            LogicalPlan::Projection(projection) => return self.all(&projection.expr),
            LogicalPlan::Distinct(Distinct::On(distinct)) => {
                self.order(distinct.sort_expr.as_deref().unwrap_or_default())?;
                return self.all(&distinct.select_expr);
            }
            LogicalPlan::Union(_) | LogicalPlan::SubqueryAlias(_) => {
                for (_, input) in &self.scopes[outer..] {
                    columns.iter_mut().zip(input).for_each(|(column, origins)| column.extend(origins));
                }
                return Ok(columns);
            }
            LogicalPlan::Aggregate(aggregate) => {
                let keys = self.all(grouping_set_to_exprlist(&aggregate.group_expr)?)?;
                columns.splice(..keys.len(), keys);
                return Ok(ending_in(columns, self.all(&aggregate.aggr_expr)?));
            }
            LogicalPlan::Window(window) => columns = ending_in(columns, self.all(&window.window_expr)?),
            LogicalPlan::Unnest(unnest) => {
                return Ok(unnest
                    .dependency_indices
                    .iter()
                    .map(|&index| self.scopes[outer].1[index].clone())
                    .collect());
            }
            LogicalPlan::Sort(sort) => self.order(&sort.expr)?,
            LogicalPlan::Extension(step) => match step.node.as_any().downcast_ref::<ShuffleNode>() {
                Some(shuffle) => self.order(&shuffle.sort)?,
                // A command's output has no lineage.
                None => return Ok(columns),
            },
            _ => drop(self.all(&plan.expressions())?),
        }
        for (schema, input) in &self.scopes[outer..] {
            for (index, origins) in input.iter().enumerate().filter(|(_, origins)| !origins.is_empty()) {
                let kept = plan.schema().maybe_index_of_column(&Column::from(schema.qualified_field(index)));
                kept.into_iter().for_each(|kept| columns[kept].extend(origins));
            }
        }
        Ok(columns)
    }

    fn scan(&mut self, scan: &TableScan) -> Result<Vec<Origins<'a>>> {
        if let Some(view) = scan.source.get_logical_plan() {
            return self.plan(&view);
        }
        let mut columns = vec![Origins::new(); scan.projected_schema.fields().len()];
        let provider = source_as_provider(&scan.source)?;
        if let Some((name, _)) = self.chain.sources.iter().find(|(_, source)| Arc::ptr_eq(source, &provider)) {
            for (index, ..) in self.tables[name].format.untyped() {
                columns[index].insert(Origin::Column(name, index));
            }
        }
        Ok(columns)
    }

    fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Origins<'a>>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn order(&mut self, order: &[Sort]) -> Result<()> {
        let keys = self.all(keys(order))?;
        self.compared.extend(keys.into_iter().flatten());
        Ok(())
    }

    fn expr(&mut self, expr: &Expr) -> Result<Origins<'a>> {
        let mut operands = Vec::new();
        expr.apply_children(|operand| {
            operands.extend(self.expr(operand)?.into_iter().map(|origin| (operand, origin)));
            Ok(TreeNodeRecursion::Continue)
        })?;
        let origins_of = |some: Vec<&Expr>| -> Origins<'a> {
            let is_among = |operand: &Expr| some.iter().any(|&one| std::ptr::eq(one, operand));
            operands.iter().filter(|(operand, _)| is_among(operand)).map(|(_, origin)| *origin).collect()
        };
        if !operands.is_empty() {
            let (ordered, equated) = (ordered_by(expr), equated(expr));
            // Text that is compared with a number or a date is cast. That is correct for JSON values, which each have
            // their own type.
            let is_cast = call(expr).is_none() && ordered.iter().chain(&equated).any(|operand| self.is_typed(operand));
            let compared = origins_of(ordered).into_iter().chain(origins_of(equated).into_iter().filter(|_| is_cast));
            self.compared.extend(compared.filter(|origin| !(is_cast && matches!(origin, Origin::Json(_)))));
        }
        Ok(match expr {
            Expr::Column(column) | Expr::OuterReferenceColumn(_, column) => {
                let mut scopes = self.scopes.iter().rev();
                let found = scopes.find_map(|(schema, input)| input.get(schema.maybe_index_of_column(column)?));
                found.cloned().unwrap_or_default()
            }
            Expr::ScalarFunction(call) if call.name() == "json_extract" => {
                self.json_calls.push(expr.clone());
                Origins::from([Origin::Json(self.json_calls.len() - 1)])
            }
            Expr::ScalarSubquery(query) => self.plan(&query.subquery)?.pop().unwrap_or_default(),
            Expr::Exists(test) => self.plan(&test.subquery.subquery).map(|_| Origins::new())?,
            Expr::InSubquery(test) => self.plan(&test.subquery.subquery).map(|_| Origins::new())?,
            Expr::SetComparison(test) => {
                let others = self.plan(&test.subquery.subquery)?.into_iter().flatten();
                self.compared.extend(others.filter(|_| is_ordering(test.op)));
                Origins::new()
            }
            _ => origins_of(pass_through_operands(expr)),
        })
    }

    fn is_typed(&self, operand: &Expr) -> bool {
        let data_type = self.scopes.iter().rev().find_map(|(schema, _)| operand.get_type(schema).ok());
        data_type.is_some_and(|data_type| data_type.is_numeric() || data_type.is_temporal())
    }
}

/// The operands of a test for equality.
fn equated(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::BinaryExpr(both) if matches!(both.op, Operator::Eq | Operator::NotEq) => vec![&both.left, &both.right],
        Expr::InList(test) => test.list.iter().chain([&*test.expr]).collect(),
        _ => Vec::new(),
    }
}

fn ending_in<T>(mut columns: Vec<T>, last: Vec<T>) -> Vec<T> {
    columns.truncate(columns.len() - last.len());
    columns.extend(last);
    columns
}

fn is_ordering(operator: Operator) -> bool {
    matches!(operator, Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq)
}

/// A function's name, its arguments and its `ORDER BY`.
fn call(expr: &Expr) -> Option<(&str, &[Expr], &[Sort])> {
    match expr {
        Expr::ScalarFunction(call) => Some((call.name(), &call.args, &[])),
        Expr::AggregateFunction(call) => Some((call.func.name(), &call.params.args, &call.params.order_by)),
        Expr::WindowFunction(call) => Some((call.fun.name(), &call.params.args, &call.params.order_by)),
        _ => None,
    }
}

/// The operands whose order decides the value of `expr`.
fn ordered_by(expr: &Expr) -> Vec<&Expr> {
    match (expr, call(expr)) {
        (Expr::BinaryExpr(both), _) if is_ordering(both.op) => vec![&both.left, &both.right],
        (Expr::SetComparison(test), _) if is_ordering(test.op) => vec![&test.expr],
        (Expr::Between(range), _) => vec![&range.expr, &range.low, &range.high],
        (_, Some((name, args, order))) => {
            args.iter().filter(|_| ORDERING_FUNCTIONS.contains(&name)).chain(keys(order)).collect()
        }
        _ => Vec::new(),
    }
}

/// The operands whose value `expr` may have.
fn pass_through_operands(expr: &Expr) -> Vec<&Expr> {
    match (expr, call(expr)) {
        (Expr::Alias(alias), _) => vec![&alias.expr],
        (Expr::Case(case), _) => {
            case.when_then_expr.iter().map(|(_, then)| &**then).chain(case.else_expr.as_deref()).collect()
        }
        (_, Some((name, args, _))) if PASS_THROUGH_FUNCTIONS.contains(&name) => args.iter().collect(),
        _ => Vec::new(),
    }
}

fn keys(order: &[Sort]) -> impl Iterator<Item = &Expr> {
    order.iter().map(|key| &key.expr)
}
