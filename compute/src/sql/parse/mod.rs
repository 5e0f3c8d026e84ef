//! Parses a query into a syntax tree, and refuses one that is too deep for the stack.

mod balance;
mod size;

pub(super) use balance::MAX_UNBALANCED_TERMS;
use datafusion::error::DataFusionError;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;
pub(crate) use size::expanded_size;

use crate::error::position::in_query;
use crate::error::{Result, TaskError, fatal};

/// The deepest nesting of brackets, calls and subqueries. The parser counts a subquery as two levels.
const MAX_NESTING: usize = 1000;

pub(super) fn query(sql: &str) -> Result<ast::Statement> {
    let mut parser = DFParserBuilder::new(sql).with_recursion_limit(MAX_NESTING).build().map_err(in_query)?;
    refuse_suffixes(&parser.parser)?;
    let mut statements = parser.parse_statements().map_err(parse_error)?;
    match statements.pop_front() {
        Some(_) if !statements.is_empty() => Err(fatal!("a step is one query, and this has more after a `;`")),
        Some(Statement::Statement(mut statement)) if matches!(*statement, ast::Statement::Query(_)) => {
            balance::chains(&mut statement).map(|()| *statement)
        }
        _ => Err(fatal!("a step must be a query, such as SELECT")),
    }
}

/// Refuses a number followed directly by a word. The parser would read `1_000` as 1 with the alias `_000`.
fn refuse_suffixes(parser: &Parser) -> Result<()> {
    let token = |index| &parser.token_at(index).token;
    for index in (0..).take_while(|&index| *token(index) != Token::EOF) {
        if let (Token::Number(digits, _), Token::Word(word)) = (token(index), token(index + 1))
            && word.quote_style.is_none()
            && word.keyword == Keyword::NoKeyword
        {
            return Err(fatal!("`{digits}{word}` is not a number; if it is a name, put it in double quotes"));
        }
    }
    Ok(())
}

fn parse_error(error: DataFusionError) -> TaskError {
    match error.find_root() {
        DataFusionError::SQL(cause, _) if **cause == ParserError::RecursionLimitExceeded => {
            fatal!("brackets, calls and subqueries nest at most {MAX_NESTING} deep")
        }
        _ => in_query(error),
    }
}

#[cfg(test)]
mod tests;
