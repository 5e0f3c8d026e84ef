//! Passes over the syntax tree before DataFusion plans it. DataFusion silently ignores several clauses, so each is
//! either rewritten here into one that it supports, or refused.

mod chains;
pub(super) mod letter_case;
mod names;
mod rewrites;
mod unsupported;
mod using;
mod wildcards;

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident, TableAlias, Visit, VisitMut,
};
pub(super) use using::resolve_using;

use crate::error::Result;

/// Refuses unsupported clauses, and names the computed columns. It runs before parameters are bound, so that no column
/// is named after a parameter's value.
pub(super) fn check_and_name(statement: &mut ast::Statement) -> Result<()> {
    finished(Visit::visit(statement, &mut unsupported::Unsupported))?;
    finished(VisitMut::visit(statement, &mut names::ColumnNames))
}

pub(super) fn rewrite(statement: &mut ast::Statement) -> Result<()> {
    finished(VisitMut::visit(statement, &mut rewrites::Rewrites))
}

fn finished(visit: ControlFlow<crate::error::TaskError>) -> Result<()> {
    visit.break_value().map_or(Ok(()), Err)
}

fn quoted(name: impl Into<String>) -> Ident {
    Ident::with_quote('"', name)
}

fn table_alias(name: impl Into<String>) -> TableAlias {
    TableAlias { explicit: true, name: quoted(name), columns: Vec::new(), at: None }
}

fn call(function: &str, arguments: Vec<ast::Expr>) -> ast::Expr {
    let args = arguments.into_iter().map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).collect();
    ast::Expr::Function(ast::Function {
        name: Ident::new(function).into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    })
}

/// `SELECT * FROM table`.
fn select_all(table: ast::TableFactor) -> ast::Query {
    let select = ast::Select {
        select_token: ast::helpers::attached_token::AttachedToken::empty(),
        optimizer_hints: Vec::new(),
        distinct: None,
        select_modifiers: None,
        top: None,
        top_before_distinct: false,
        projection: vec![ast::SelectItem::Wildcard(Default::default())],
        exclude: None,
        into: None,
        from: vec![ast::TableWithJoins { relation: table, joins: Vec::new() }],
        lateral_views: Vec::new(),
        prewhere: None,
        selection: None,
        connect_by: Vec::new(),
        group_by: ast::GroupByExpr::Expressions(Vec::new(), Vec::new()),
        cluster_by: Vec::new(),
        distribute_by: Vec::new(),
        sort_by: Vec::new(),
        having: None,
        named_window: Vec::new(),
        qualify: None,
        window_before_qualify: false,
        value_table_mode: None,
        flavor: ast::SelectFlavor::Standard,
    };
    ast::Query {
        with: None,
        body: Box::new(ast::SetExpr::Select(Box::new(select))),
        order_by: None,
        limit_clause: None,
        fetch: None,
        locks: Vec::new(),
        for_clause: None,
        settings: None,
        format_clause: None,
        pipe_operators: Vec::new(),
    }
}

fn subquery(query: ast::Query, alias: Option<TableAlias>) -> ast::TableFactor {
    ast::TableFactor::Derived { lateral: false, subquery: Box::new(query), alias, sample: None }
}
