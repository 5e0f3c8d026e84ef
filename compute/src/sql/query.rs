//! One step's query, from text to a logical plan.

use std::ops::ControlFlow;

use datafusion::common::{Column, SchemaError};
use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::execution::context::SQLOptions;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Expr, Value, visit_expressions_mut};
use dfs_protocol::jobs::{JobSpec, Param};

use super::{SESSION, parse};
use crate::fault::Result;

/// A parsed `SELECT` whose parameters are bound.
#[derive(Debug, Clone)]
pub(crate) struct Query(ast::Statement);

impl Query {
    pub(crate) fn parse(sql: &str, spec: &JobSpec) -> Result<Self> {
        let mut statement = parse::query(sql)?;
        match visit_expressions_mut(&mut statement, |expr| bind(expr, spec)) {
            ControlFlow::Break(undeclared) => Err(undeclared.into()),
            ControlFlow::Continue(()) => Ok(Self(statement)),
        }
    }

    pub(crate) fn syntax(&self) -> &ast::Statement {
        &self.0
    }

    /// The tables that it names, apart from those that it defines itself.
    pub(crate) fn tables(&self) -> Result<Vec<String>> {
        let names = SESSION.resolve_table_references(&self.statement())?.into_iter().map(|table| table.to_string());
        Ok(names.filter(|name| !SESSION.table_functions().contains_key(name)).collect())
    }

    /// Whether it ends in an ORDER BY with no LIMIT.
    pub(crate) fn only_sorts(&self) -> bool {
        matches!(&self.0, ast::Statement::Query(query)
            if query.order_by.is_some() && query.limit_clause.is_none() && query.fetch.is_none())
    }

    pub(crate) async fn plan(&self, session: &SessionState) -> Result<LogicalPlan> {
        let (mut query, mut respelt) = (self.clone(), Vec::new());
        let plan = loop {
            let error = match session.statement_to_plan(query.statement()).await {
                Ok(plan) => break plan,
                Err(error) => error,
            };
            match other_case(&error).filter(|(wrong, _)| !respelt.contains(wrong)) {
                Some((wrong, right)) => {
                    query.respell(&wrong, &right);
                    respelt.push(wrong);
                }
                None => return Err(error.into()),
            }
        };
        // `SELECT ... INTO` and `WITH ... INSERT` parse as queries.
        SQLOptions::new()
            .with_allow_ddl(false)
            .with_allow_dml(false)
            .with_allow_statements(false)
            .verify_plan(&plan)?;
        Ok(plan)
    }

    fn statement(&self) -> Statement {
        Statement::Statement(Box::new(self.0.clone()))
    }

    fn respell(&mut self, wrong: &Column, right: &str) {
        let qualifier = wrong.relation.as_ref().map(|table| table.table());
        let _: ControlFlow<()> = visit_expressions_mut(&mut self.0, |expr| {
            let name = match expr {
                Expr::Identifier(name) if qualifier.is_none() => Some(name),
                Expr::CompoundIdentifier(parts) => match &mut parts[..] {
                    [table, name] if qualifier == Some(&table.value) => Some(name),
                    _ => None,
                },
                _ => None,
            };
            if let Some(name) = name.filter(|name| name.value == wrong.name) {
                name.value = right.to_owned();
            }
            ControlFlow::Continue(())
        });
    }
}

/// Puts a parameter's value in the syntax tree, where no text of it can be read as SQL.
fn bind(expr: &mut Expr, spec: &JobSpec) -> ControlFlow<dfs_protocol::Error> {
    if let Expr::Value(literal) = expr
        && let Value::Placeholder(name) = &literal.value
    {
        literal.value = match spec.param(name.strip_prefix('$').unwrap_or(name)) {
            Ok(Param::Boolean(value)) => Value::Boolean(*value),
            Ok(Param::Text(value)) => Value::SingleQuotedString(value.clone()),
            Ok(number) => Value::Number(number.to_string(), false),
            Err(undeclared) => return ControlFlow::Break(undeclared),
        };
    }
    ControlFlow::Continue(())
}

/// The column that a query failed to find, and its name in the letter case that would be found.
fn other_case(error: &DataFusionError) -> Option<(Column, String)> {
    let DataFusionError::SchemaError(error, _) = error.find_root() else { return None };
    let SchemaError::FieldNotFound { field, valid_fields } = &**error else { return None };
    let in_table = valid_fields.iter().filter(|valid| field.relation.is_none() || valid.relation == field.relation);
    Some(((**field).clone(), match_name(&field.name, in_table.map(Column::name))?.to_owned()))
}

/// A name matches exactly, or else its only match in another letter case.
pub(crate) fn match_name<'a>(name: &str, valid: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let alike: Vec<&str> = valid.filter(|valid| valid.to_lowercase() == name.to_lowercase()).collect();
    let only = alike.first().filter(|first| alike.iter().all(|other| other == *first));
    alike.iter().find(|valid| **valid == name).or(only).copied()
}
