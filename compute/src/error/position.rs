//! Where in its query an error lies, and so on which line of the spec.

use std::sync::LazyLock;

use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use dfs_job_spec::QueryPosition;
use regex::Regex;

use super::TaskError;

/// The SQL parser gives positions only in the text of its errors.
static STATED_POSITION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r" at Line: (\d+), Column: (\d+)").expect("it is a constant"));

/// Converts an error from parsing or planning one query, and keeps its position.
pub(crate) fn in_query(error: DataFusionError) -> TaskError {
    let position = position_of(&error).filter(|position| position.line > 0);
    match (TaskError::from(error), position) {
        (TaskError::Fatal(reason), Some(position)) => TaskError::InQuery { reason, step: None, position },
        (other, _) => other,
    }
}

fn position_of(error: &DataFusionError) -> Option<QueryPosition> {
    let of_column = match error.find_root() {
        DataFusionError::SQL(cause, _) => {
            let message = cause.to_string();
            let stated = STATED_POSITION.captures_iter(&message).last()?;
            return Some(QueryPosition { line: stated[1].parse().ok()?, column: stated[2].parse().ok()? });
        }
        DataFusionError::SchemaError(cause, _) => match &**cause {
            SchemaError::FieldNotFound { field, .. } | SchemaError::AmbiguousReference { field } => {
                field.spans().first()
            }
            _ => None,
        },
        _ => None,
    };
    let span = of_column.or_else(|| error.diagnostic()?.span)?;
    Some(QueryPosition { line: span.start.line, column: span.start.column })
}

impl TaskError {
    /// Starts an error in a query with its line in the spec's text, unless that is all on one line.
    pub(crate) fn with_line_in(self, text: &str) -> Self {
        let Self::InQuery { reason, step: Some(step), position } = &self else { return self };
        match position.line_in_spec(text, step).filter(|_| text.trim_end().contains('\n')) {
            Some(line) => Self::Fatal(format!("line {line}: {}", STATED_POSITION.replace(reason, ""))),
            None => self,
        }
    }
}
