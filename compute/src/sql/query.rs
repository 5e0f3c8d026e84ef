//! One step's query, from text to a logical plan.

use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::execution::context::SQLOptions;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Expr, TypedString, Value, visit_expressions_mut};
use dfs_job_spec::{JobSpec, Param};

use super::syntax::letter_case::plan_in_any_case;
use super::{SESSION, field_names, parse, rules, syntax};
use crate::error::Result;

/// A parsed `SELECT` whose parameters are bound.
#[derive(Debug, Clone)]
pub(crate) struct Query(ast::Statement);

impl Query {
    pub(crate) fn parse(sql: &str, spec: &JobSpec) -> Result<Self> {
        let mut statement = parse::query(sql)?;
        syntax::check_and_name(&mut statement)?;
        if let ControlFlow::Break(undeclared) = visit_expressions_mut(&mut statement, |expr| bind(expr, spec)) {
            return Err(undeclared.into());
        }
        syntax::rewrite(&mut statement)?;
        Ok(Self(statement))
    }

    pub(crate) fn syntax(&self) -> &ast::Statement {
        &self.0
    }

    /// The tables that it names, apart from those that it defines itself.
    pub(crate) fn tables(&self) -> Result<Vec<String>> {
        let names = SESSION
            .resolve_table_references(&Statement::Statement(Box::new(self.0.clone())))?
            .into_iter()
            .map(|table| table.to_string());
        Ok(names.filter(|name| !SESSION.table_functions().contains_key(name)).collect())
    }

    /// Whether it ends in an ORDER BY with no LIMIT.
    pub(crate) fn only_sorts(&self) -> bool {
        matches!(&self.0, ast::Statement::Query(query)
            if query.order_by.is_some() && query.limit_clause.is_none())
    }

    pub(crate) async fn plan(&self, session: &SessionState) -> Result<LogicalPlan> {
        let mut statement = self.0.clone();
        syntax::resolve_using(&mut statement, session)?;
        let plan = plan_in_any_case(statement, session).await?;
        // `WITH ... INSERT` parses as a query.
        SQLOptions::new()
            .with_allow_ddl(false)
            .with_allow_dml(false)
            .with_allow_statements(false)
            .verify_plan(&plan)?;
        Ok(field_names::shorten(rules::with_final_types(plan)?)?)
    }
}

/// Binds a parameter as a literal in the syntax tree, so that its text can never be parsed as SQL.
fn bind(expr: &mut Expr, spec: &JobSpec) -> ControlFlow<dfs_types::Error> {
    if let Expr::Value(literal) | Expr::TypedString(TypedString { value: literal, .. }) = expr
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
