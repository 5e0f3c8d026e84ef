//! From a query's text to its syntax tree.

use datafusion::config::Dialect;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;

use super::SESSION;
use crate::fault::{Result, fatal};

pub(super) fn query(sql: &str) -> Result<ast::Statement> {
    match SESSION.sql_to_statement(sql, &Dialect::Generic)? {
        Statement::Statement(statement) if matches!(*statement, ast::Statement::Query(_)) => Ok(*statement),
        _ => Err(fatal!("a step must be a query, such as SELECT")),
    }
}
