//! Rewrites `JOIN ... USING` and `NATURAL JOIN` as joins with `ON`.
//!
//! The key of such a join is one column, which has a value wherever either side has. DataFusion takes it from the table
//! whose name sorts first, and so gives NULL for an outer join's unmatched rows.

use std::mem;
use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, Expr, Ident, JoinConstraint, JoinOperator, OrderByKind, Query, Select, SelectItem, SetExpr,
    TableFactor, TableWithJoins, VisitMut, VisitorMut, WildcardAdditionalOptions, With,
};
use futures::FutureExt;

use super::letter_case::plan_in_any_case;
use super::{call, finished, quoted, select_all, subquery, table_alias, wildcards};
use crate::error::{Result, TaskError, fatal};
use crate::sql::match_name;

pub(in crate::sql) fn resolve_using(statement: &mut ast::Statement, session: &SessionState) -> Result<()> {
    finished(statement.visit(&mut Resolver { session, scopes: Vec::new(), aliases: 0 }))
}

/// A column of a FROM clause, as `*` lists it.
struct Column {
    name: String,
    value: Expr,
    /// Whether it is a join key, which merges a column from each side.
    is_key: bool,
}

impl Column {
    /// Whether `name`, which may be qualified, refers to this column. A join key matches either side's table.
    fn is_called(&self, name: &[Ident]) -> bool {
        let own_table = if let Expr::CompoundIdentifier(parts) = &self.value { parts.first() } else { None };
        let is_its_table = |table: &Ident| self.is_key || own_table.is_some_and(|own| own.value == table.value);
        name.split_last()
            .is_some_and(|(name, table)| name.value.eq_ignore_ascii_case(&self.name) && table.iter().all(is_its_table))
    }
}

struct Resolver<'a> {
    session: &'a SessionState,
    /// The CTEs of the enclosing queries, the outermost first.
    scopes: Vec<Option<With>>,
    /// How many subqueries were given a name.
    aliases: usize,
}

impl VisitorMut for Resolver<'_> {
    type Break = TaskError;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<TaskError> {
        // A CTE sees only those before it, and must be resolved before a later one asks for its columns.
        let ctes = query.with.as_mut().map(|with| mem::take(&mut with.cte_tables));
        self.scopes.push(query.with.take());
        for mut cte in ctes.into_iter().flatten() {
            cte.visit(self)?;
            if let Some(Some(scope)) = self.scopes.last_mut() {
                scope.cte_tables.push(cte);
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<TaskError> {
        let order = match query.order_by.as_mut().map(|order| &mut order.kind) {
            Some(OrderByKind::Expressions(keys)) => keys.iter_mut().map(|key| &mut key.expr).collect(),
            _ => Vec::new(),
        };
        let outcome = self.resolve_body(&mut query.body, order);
        query.with = self.scopes.pop().flatten();
        outcome.err().map_or(ControlFlow::Continue(()), ControlFlow::Break)
    }
}

impl Resolver<'_> {
    fn resolve_body(&mut self, body: &mut SetExpr, order: Vec<&mut Expr>) -> Result<()> {
        match body {
            SetExpr::Select(select) => self.resolve_select(select, order),
            SetExpr::SetOperation { left, right, .. } => {
                self.resolve_body(left, Vec::new())?;
                self.resolve_body(right, Vec::new())
            }
            _ => Ok(()),
        }
    }

    fn resolve_select(&mut self, select: &mut Select, order: Vec<&mut Expr>) -> Result<()> {
        if !select.from.iter_mut().any(joins_by_name) {
            return Ok(());
        }
        let mut columns = Vec::new();
        for table in &mut select.from {
            columns.extend(self.resolve_joins(table)?);
        }
        select.projection = resolve_items(&select.projection, &columns)?;
        let mut keys = KeySubstitution { columns: &columns, depth: 0 };
        let _ = select.selection.visit(&mut keys);
        let _ = select.group_by.visit(&mut keys);
        let _ = select.having.visit(&mut keys);
        let _ = select.named_window.visit(&mut keys);
        let _ = select.qualify.visit(&mut keys);
        let _ = select.distinct.visit(&mut keys);
        // A bare name in ORDER BY means a column of the result, if there is one.
        for key in order.into_iter().filter(|key| !select.projection.iter().any(|item| is_alias(key, item))) {
            let _ = key.visit(&mut keys);
        }
        Ok(())
    }

    fn resolve_joins(&mut self, table: &mut TableWithJoins) -> Result<Vec<Column>> {
        let mut left = self.columns_of(&mut table.relation)?;
        for join in &mut table.joins {
            let mut right = self.columns_of(&mut join.relation)?;
            let Some((constraint, kept)) = constraint(&mut join.join_operator) else { continue };
            let names: Vec<String> = match &mut *constraint {
                JoinConstraint::Using(names) => names.iter().filter_map(last_part).collect(),
                JoinConstraint::Natural => {
                    let shared = left.iter().filter(|column| position(&right, &column.name).is_some());
                    shared.map(|column| column.name.clone()).collect()
                }
                other => {
                    let _ = other.visit(&mut KeySubstitution { columns: &left, depth: 0 });
                    Vec::new()
                }
            };
            let right_only = (kept == Kept::RightOnly).then(|| self.columns_of(&mut join.relation)).transpose()?;
            let equalities = names.iter().map(|name| merge_key(name, &mut left, &mut right, kept));
            let both = |all, next| binary(all, BinaryOperator::And, next);
            match equalities.collect::<Result<Vec<_>>>()?.into_iter().reduce(both) {
                Some(condition) => *constraint = JoinConstraint::On(condition),
                None if *constraint == JoinConstraint::Natural => {
                    return Err(fatal!("the sides of NATURAL JOIN have no column in common; write ON or CROSS JOIN"));
                }
                None => {}
            }
            left.extend(right.into_iter().filter(|_| kept != Kept::LeftOnly));
            left = right_only.unwrap_or(left);
        }
        Ok(left)
    }

    fn columns_of(&mut self, table: &mut TableFactor) -> Result<Vec<Column>> {
        match table {
            TableFactor::NestedJoin { table_with_joins, alias: None } => return self.resolve_joins(table_with_joins),
            TableFactor::Derived { alias: alias @ None, .. } => {
                self.aliases += 1;
                *alias = Some(table_alias(format!("subquery {}", self.aliases)));
            }
            _ => {}
        }
        let within = |query, with: &With| Query { with: Some(with.clone()), ..select_all(subquery(query, None)) };
        let scopes = self.scopes.iter().rev().flatten().filter(|with| !with.cte_tables.is_empty());
        let query = scopes.fold(select_all(table.clone()), within);
        // Tables are looked up in memory, so planning never waits.
        let planning = plan_in_any_case(ast::Statement::Query(Box::new(query)), self.session).now_or_never();
        let plan = planning.ok_or_else(|| fatal!("the columns of {table} are not known"))??;
        let column = |column: datafusion::common::Column| {
            let parts = column.relation.iter().map(|table| table.table()).chain([column.name()]).map(quoted).collect();
            Column { value: Expr::CompoundIdentifier(parts), name: column.name, is_key: false }
        };
        Ok(plan.schema().columns().into_iter().map(column).collect())
    }
}

/// The sides of a join whose unmatched rows are kept or, for a semi or anti join, whose columns.
#[derive(Clone, Copy, PartialEq)]
enum Kept {
    Left,
    Right,
    Both,
    LeftOnly,
    RightOnly,
}

fn constraint(operator: &mut JoinOperator) -> Option<(&mut JoinConstraint, Kept)> {
    use JoinOperator::*;
    match operator {
        Join(it) | Inner(it) | CrossJoin(it) | Left(it) | LeftOuter(it) => Some((it, Kept::Left)),
        Right(it) | RightOuter(it) => Some((it, Kept::Right)),
        FullOuter(it) => Some((it, Kept::Both)),
        LeftSemi(it) | LeftAnti(it) => Some((it, Kept::LeftOnly)),
        RightSemi(it) | RightAnti(it) => Some((it, Kept::RightOnly)),
        _ => None,
    }
}

fn joins_by_name(table: &mut TableWithJoins) -> bool {
    let is_nested = |table: &mut TableFactor| match table {
        TableFactor::NestedJoin { table_with_joins, .. } => joins_by_name(table_with_joins),
        _ => false,
    };
    is_nested(&mut table.relation)
        || table.joins.iter_mut().any(|join| {
            is_nested(&mut join.relation)
                || matches!(
                    constraint(&mut join.join_operator),
                    Some((JoinConstraint::Using(_) | JoinConstraint::Natural, _))
                )
        })
}

/// Makes one column of the two with this name, and gives the condition that they are equal.
fn merge_key(name: &str, left: &mut [Column], right: &mut Vec<Column>, kept: Kept) -> Result<Expr> {
    let missing = |side| fatal!("the {side} side of the join has no column `{name}`");
    let other = right.remove(position(right, name).ok_or_else(|| missing("right"))?).value;
    let at = position(left, name).ok_or_else(|| missing("left"))?;
    if left.iter().filter(|column| column.name == left[at].name).count() > 1 {
        return Err(fatal!("the left side of the join has two columns called `{name}`; write ON instead of USING"));
    }
    let key = &mut left[at];
    let own = other.clone();
    let equality = binary(key.value.clone(), BinaryOperator::Eq, other);
    key.is_key = true;
    match kept {
        Kept::Left | Kept::LeftOnly => {}
        Kept::Right | Kept::RightOnly => key.value = own,
        Kept::Both => key.value = call("coalesce", vec![key.value.clone(), own]),
    }
    Ok(equality)
}

fn resolve_items(items: &[SelectItem], columns: &[Column]) -> Result<Vec<SelectItem>> {
    let key = |name: &Ident| position(columns, &name.value).map(|at| &columns[at]).filter(|column| column.is_key);
    let selects = |wanted: &Column| {
        items.iter().any(|item| match item {
            SelectItem::UnnamedExpr(Expr::Identifier(name)) => wanted.is_called(std::slice::from_ref(name)),
            other => matches!(other, SelectItem::Wildcard(_)),
        })
    };
    let mut resolved = Vec::new();
    for item in items {
        match item {
            SelectItem::Wildcard(options) => resolved.extend(expand(options, columns)?),
            SelectItem::UnnamedExpr(Expr::Identifier(name)) if let Some(key) = key(name) => {
                resolved.push(selected(key))
            }
            // Alias a qualified key, since its unqualified name belongs to the merged column.
            SelectItem::UnnamedExpr(expr @ Expr::CompoundIdentifier(parts))
                if parts
                    .last()
                    .and_then(key)
                    .is_some_and(|key| matches!(key.value, Expr::Function(_)) && selects(key)) =>
            {
                resolved.push(SelectItem::ExprWithAlias { expr: expr.clone(), alias: quoted(expr.to_string()) });
            }
            other => {
                let mut item = other.clone();
                let _ = item.visit(&mut KeySubstitution { columns, depth: 0 });
                resolved.push(item);
            }
        }
    }
    Ok(resolved)
}

fn expand(options: &WildcardAdditionalOptions, columns: &[Column]) -> Result<Vec<SelectItem>> {
    let left_out = wildcards::left_out(options);
    let replacements = || options.opt_replace.iter().flat_map(|replace| &replace.items);
    let mut named = left_out.iter().cloned().chain(replacements().map(|it| vec![it.column_name.clone()]));
    if let Some(name) = named.find(|name| !columns.iter().any(|column| column.is_called(name))) {
        return Err(fatal!("`*` has no column `{}`", Expr::CompoundIdentifier(name)));
    }
    let item = |column: &Column| match replacements().find(|it| column.is_called(std::slice::from_ref(&it.column_name)))
    {
        Some(it) => {
            SelectItem::ExprWithAlias { expr: with_keys(it.expr.clone(), columns), alias: quoted(&column.name) }
        }
        None => selected(column),
    };
    Ok(columns.iter().filter(|column| !left_out.iter().any(|name| column.is_called(name))).map(item).collect())
}

fn with_keys(mut expr: Expr, columns: &[Column]) -> Expr {
    let _ = expr.visit(&mut KeySubstitution { columns, depth: 0 });
    expr
}

fn selected(column: &Column) -> SelectItem {
    match column.value.clone() {
        expr @ Expr::CompoundIdentifier(_) => SelectItem::UnnamedExpr(expr),
        expr => SelectItem::ExprWithAlias { expr, alias: quoted(&column.name) },
    }
}

/// Replaces each unqualified join key with its merged value, except in subqueries.
struct KeySubstitution<'a> {
    columns: &'a [Column],
    depth: usize,
}

impl VisitorMut for KeySubstitution<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let (0, Expr::Identifier(name)) = (self.depth, &expr)
            && let Some(key) = position(self.columns, &name.value).map(|at| &self.columns[at]).filter(|it| it.is_key)
        {
            *expr = key.value.clone();
        }
        ControlFlow::Continue(())
    }
}

fn is_alias(expr: &Expr, item: &SelectItem) -> bool {
    let alias = match item {
        SelectItem::ExprWithAlias { alias, .. } => Some(alias),
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => parts.last(),
        _ => None,
    };
    matches!(expr, Expr::Identifier(name) if alias.is_some_and(|alias| alias.value == name.value))
}

fn position(columns: &[Column], name: &str) -> Option<usize> {
    let name = match_name(name, columns.iter().map(|column| column.name.as_str()))?;
    columns.iter().position(|column| column.name == name)
}

fn last_part(name: &ast::ObjectName) -> Option<String> {
    Some(name.0.last()?.as_ident()?.value.clone())
}

fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) }
}
