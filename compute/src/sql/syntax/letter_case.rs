//! Case-insensitive names. An exact match wins, and otherwise the only match in another letter case. DataFusion matches
//! only exactly, so a name that it does not find is respelt, and the query is planned again.

use std::collections::HashSet;
use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::common::{Column, SchemaError};
use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, Expr, Ident, ObjectName, OrderByKind, Query, Select, SelectItem, SetExpr, TableFactor, Visit, VisitMut,
    Visitor, VisitorMut,
};
use datafusion::sql::sqlparser::tokenizer::Span;

use super::wildcards;
use crate::error::Result;
use crate::error::position::in_query;

pub(crate) fn match_name<'a>(name: &str, valid: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let alike: Vec<&str> = valid.filter(|valid| valid.to_lowercase() == name.to_lowercase()).collect();
    let only = alike.first().filter(|first| alike.iter().all(|other| other == *first));
    alike.iter().find(|valid| **valid == name).or(only).copied()
}

pub(in crate::sql) async fn plan_in_any_case(mut query: ast::Statement, session: &SessionState) -> Result<LogicalPlan> {
    let mut respelt = Vec::new();
    loop {
        let error = match session.statement_to_plan(Statement::Statement(Box::new(query.clone()))).await {
            Ok(plan) => return Ok(plan),
            Err(error) => error,
        };
        let Some((wrong, right)) = other_case(&error).filter(|(wrong, _)| !respelt.contains(wrong)) else {
            return Err(in_query(error));
        };
        let alias = Alias { name: &wrong.name, ctes: HashSet::new() };
        let mut respeller = Respeller { wrong: &wrong, right: &right, alias, sees_alias: Vec::new(), kept: Vec::new() };
        let ControlFlow::Continue(()) = VisitMut::visit(&mut query, &mut respeller);
        respelt.push(wrong);
    }
}

/// The column that a query failed to find, and its name in the letter case that would be found.
fn other_case(error: &DataFusionError) -> Option<(Column, String)> {
    let DataFusionError::SchemaError(error, _) = error.find_root() else { return None };
    let SchemaError::FieldNotFound { field, valid_fields } = &**error else { return None };
    let in_table = valid_fields.iter().filter(|valid| field.relation.is_none() || valid.relation == field.relation);
    Some(((**field).clone(), match_name(&field.name, in_table.map(Column::name))?.to_owned()))
}

/// Respells a name, except where it refers to an alias with that exact spelling, as in `SELECT -V AS V ... ORDER BY V`.
struct Respeller<'a> {
    wrong: &'a Column,
    right: &'a str,
    alias: Alias<'a>,
    /// For each enclosing query, whether a table in its FROM has a column with that alias.
    sees_alias: Vec<bool>,
    /// The ORDER BY keys that refer to that alias, and so keep their spelling.
    kept: Vec<Span>,
}

impl Respeller<'_> {
    fn respell(&self, name: &mut Ident) {
        let is_alias = self.wrong.relation.is_none() && self.sees_alias.last() == Some(&true);
        if name.value == self.wrong.name && !is_alias && !self.kept.contains(&name.span) {
            name.value = self.right.to_owned();
        }
    }
}

impl VisitorMut for Respeller<'_> {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            if cte.alias.columns.iter().any(|it| it.name.value == self.wrong.name) || self.alias.is_in(&cte.query) {
                self.alias.ctes.insert(cte.alias.name.value.clone());
            }
        }
        self.sees_alias.push(self.alias.is_read_by(&query.body));
        if let Some(OrderByKind::Expressions(keys)) = query.order_by.as_ref().map(|order| &order.kind)
            && self.alias.is_in(&query.body)
        {
            let span = |expr: &Expr| if let Expr::Identifier(name) = expr { Some(name.span) } else { None };
            self.kept.extend(keys.iter().filter_map(|key| span(&key.expr)));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.sees_alias.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Infallible> {
        select.projection.iter_mut().flat_map(wildcards::listed_names).for_each(|name| self.respell(name));
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        match (expr, &self.wrong.relation) {
            (Expr::Identifier(name), None) => self.respell(name),
            (Expr::CompoundIdentifier(parts), Some(wanted)) => match &mut parts[..] {
                [table, name] if table.value == wanted.table() => self.respell(name),
                _ => {}
            },
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// Finds where a query gives a column this name.
struct Alias<'a> {
    name: &'a str,
    /// The CTEs that define a column with this name.
    ctes: HashSet<String>,
}

impl Alias<'_> {
    fn is_in(&mut self, node: &impl Visit) -> bool {
        node.visit(self).is_break()
    }

    fn is_read_by(&mut self, body: &SetExpr) -> bool {
        match body {
            SetExpr::Select(select) => select
                .from
                .iter()
                .any(|from| self.is_in(&from.relation) || from.joins.iter().any(|join| self.is_in(&join.relation))),
            SetExpr::SetOperation { left, right, .. } => self.is_read_by(left) || self.is_read_by(right),
            _ => false,
        }
    }
}

fn stop_if(found: bool) -> ControlFlow<()> {
    if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

impl Visitor for Alias<'_> {
    type Break = ();

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        let names =
            |item: &SelectItem| matches!(item, SelectItem::ExprWithAlias { alias, .. } if alias.value == self.name);
        stop_if(select.projection.iter().any(names))
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<()> {
        let (TableFactor::Table { alias, .. } | TableFactor::Derived { alias, .. }) = table else {
            return ControlFlow::Continue(());
        };
        stop_if(alias.iter().flat_map(|alias| &alias.columns).any(|column| column.name.value == self.name))
    }

    fn pre_visit_relation(&mut self, table: &ObjectName) -> ControlFlow<()> {
        stop_if(table.0.iter().filter_map(|part| part.as_ident()).any(|name| self.ctes.contains(&name.value)))
    }
}
