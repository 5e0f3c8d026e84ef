//! The SQL that jobs speak: DataFusion's, with a few added functions, over the job's own tables and nothing else.

mod functions;
pub(crate) mod parse;
mod query;
mod types;

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, SchemaError};
use datafusion::error::DataFusionError;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::ExprSchemable;
use datafusion::prelude::SessionConfig;
use dfs_protocol::jobs::{JobSpec, suggestion};
pub(crate) use query::{Query, match_name};
pub(crate) use types::type_name;

use crate::fault::{Result, fatal};

/// How DataFusion begins to complain of a type. Users know `Utf8View` as text.
const WRONG_USES_OF_TEXT: [&str; 2] = ["No function matches", "Cannot coerce"];

/// Holds the settings and functions that planning and tasks share. It has no tables.
static SESSION: LazyLock<SessionState> = LazyLock::new(|| session().build());

pub(crate) fn session() -> SessionStateBuilder {
    let mut builder = SessionStateBuilder::new().with_config(config()).with_default_features();
    builder.scalar_functions().get_or_insert_default().extend(functions::all());
    builder
}

pub(crate) fn config() -> SessionConfig {
    // With one partition, DataFusion would plan no two-phase aggregates. The real counts are set by our own planner.
    let mut config = SessionConfig::new().with_target_partitions(2);
    let options = config.options_mut();
    options.sql_parser.enable_ident_normalization = false;
    // These share state between partitions, which here run in different processes.
    options.execution.enable_recursive_ctes = false;
    options.execution.enable_nlj_coordinated_fallback = false;
    config
}

/// What DataFusion's operators need around them. They hold their own functions, so this lists none.
pub(crate) fn task_context(config: SessionConfig, runtime: Arc<RuntimeEnv>) -> Arc<TaskContext> {
    let (session, scalar, higher_order, aggregate, window) = Default::default();
    Arc::new(TaskContext::new(None, session, config, scalar, higher_order, aggregate, window, runtime))
}

/// Where the decoder of a plan or a filter finds functions by their names.
pub(crate) fn functions_by_name() -> &'static TaskContext {
    static FUNCTIONS: LazyLock<TaskContext> = LazyLock::new(|| TaskContext::from(&*SESSION));
    &FUNCTIONS
}

/// The tables that a query reads, each as the query spells it.
pub fn tables_named_in(sql: &str) -> dfs_protocol::Result<Vec<String>> {
    Ok(Query::parse(sql, &JobSpec::default())?.tables()?)
}

/// The Arrow type behind a SQL type such as `bigint` or `decimal(9,2)`.
pub(crate) fn column_type(sql_type: &str) -> Result<DataType> {
    let no_columns = DFSchema::empty();
    let cast = SESSION.create_logical_expr(&format!("CAST(NULL AS {sql_type})"), &no_columns);
    match cast.and_then(|cast| cast.get_type(&no_columns)) {
        Ok(data_type) if !data_type.is_nested() => Ok(data_type),
        _ => {
            let common = ["text", "int", "bigint", "double", "decimal", "boolean", "date", "timestamp"];
            Err(fatal!("unknown type `{sql_type}`{}", suggestion(sql_type, common)))
        }
    }
}

/// One line, without DataFusion's prefixes and advice to file a bug.
pub(crate) fn describe(error: &DataFusionError) -> String {
    let message = match error {
        DataFusionError::SchemaError(error, _) => match &**error {
            SchemaError::FieldNotFound { field, valid_fields } => {
                let names: std::collections::BTreeSet<&str> = valid_fields.iter().map(|column| column.name()).collect();
                if names.contains(field.name()) {
                    let qualified = valid_fields.iter().map(|column| column.flat_name());
                    format!("unknown column `{}`{}", field.flat_name(), suggestion(&field.flat_name(), qualified))
                } else {
                    format!("unknown column `{}`{}", field.flat_name(), suggestion(field.name(), names))
                }
            }
            other => other.to_string(),
        },
        DataFusionError::SQL(error, _) => error.to_string(),
        DataFusionError::NotImplemented(what) => format!("not supported: {what}"),
        other => other.message().into_owned(),
    };
    // Before this sentence, each signature of a function is turned down at length.
    let message = &message[message.find("No function matches").unwrap_or(0)..];
    let line = message.split_whitespace().collect::<Vec<_>>().join(" ");
    if WRONG_USES_OF_TEXT.iter().any(|sign| line.starts_with(sign)) && line.contains("Utf8View") {
        return format!(
            "{}; if a column was read as text, give its type in `columns`",
            line.replace("Utf8View", "text")
        );
    }
    line
}
