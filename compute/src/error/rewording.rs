//! Rewords DataFusion's errors for users: on one line, with SQL's type names instead of Arrow's.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Column, SchemaError};
use datafusion::error::DataFusionError;
use dfs_job_spec::suggestion;
use regex::{Captures, Regex};

use crate::type_names::type_name;

/// The prefixes of the errors about an operand's type.
const WRONG_TYPE_PREFIXES: [&str; 2] = ["there is no function", "there is no operator"];

/// Patterns in a message, each with what replaces it. They are applied in order.
static REWORDINGS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let rewordings = [
        // DataFusion lists why each signature of a function was rejected. Keep only the sentence that matters.
        (r#"^.*?(there is no (?:function|operator) .*?|AT TIME ZONE .*?)(?:"\)+|\.)? No function matches.*"#, "$1"),
        (r"^.*No function matches the given name and argument types '(.*?\))'.*", "there is no function $1"),
        (r"^there is no function add\((.*), (.*)\)", "there is no operator for $1 + $2"),
        (r"^there is no function subtract\((.*), (.*)\)", "there is no operator for $1 - $2"),
        (r"\s*This issue was likely caused by a bug.*", ""),
        (r"^((Arrow|Cast|Compute|Parser|Invalid argument|Execution|Internal|SQL|sql parser) error: )+", ""),
        (r"^(Arithmetic overflow: )?Overflow happened on:", "overflow:"),
        (r"^\w+Array overflow on (.*)", "overflow: $1 does not fit bigint"),
        (r"^.*Conflicting ordering requirements.*", "not supported: aggregates with different ORDER BYs in one SELECT"),
        (
            r"^.*There is only support Literal types.*",
            "not supported: a window function's offset or default that is not a constant",
        ),
        (
            r"^.*does not support logical expression OuterReferenceColumn.*",
            "not supported: this use of an outer query's column; write a join, or `SELECT unnest(list) FROM t` for `FROM t, unnest(t.list)`",
        ),
        (
            r"^.*does not support logical expression (InSubquery|Exists|ScalarSubquery|SetComparison).*",
            "not supported: this subquery cannot run as a join; write the join, or take LIMIT out of it",
        ),
        (
            r"^Correlated scalar subquery must be aggregated.*",
            "not supported: a correlated subquery that may give several rows; wrap its column in max or any_value, or write a LEFT JOIN",
        ),
        (r"^.*?Invalid function '(.*?)'\. Did you mean '(.*?)'\?", "unknown function `$1`; did you mean `$2`?"),
        (r"^Substring without for/from.*", "substr takes a text, a position and perhaps a length"),
        (r"^LIKE does not support escape_char.*", "not supported: an ESCAPE other than the backslash"),
        (r#"^No infix parser for token .*?(?:value: "(\w+)".*)? (at Line.*)"#, "not supported: the operator $1 $2"),
        (
            r"^.*Unsupported Interval Expression.*",
            "not supported: this form of INTERVAL; write it like '1 year 2 months'",
        ),
        (r"^Cannot infer common string type for string concat operation", "there is no operator for"),
        (
            r#"^Column in (\w+(?: BY)?) must be in GROUP BY.*? column "(.*?)" must appear.*"#,
            "`$2` in $1 must be in GROUP BY, or inside an aggregate",
        ),
        (r"^.*Cannot cast .*? value \S+ to (.*): converted value exceeds.*", "overflow: a time does not fit $1"),
        (
            r"^Schema contains duplicate unqualified field name (.*)",
            "two different expressions come out as $1; compute one in a subquery",
        ),
        (r"\bcount\(Int64\(1\)\)", "count(*)"),
        (r"^Divide by zero error", "division by zero"),
        (r"^(Can't|Cannot) cast value (\S+) to type (.*)", "overflow: $2 does not fit $3"),
        (
            r"^(\S+) is too (large|small) to store in a Decimal\d+ of precision (\d+).*",
            "overflow: $1 has more than $3 digits",
        ),
        (r"^Cannot cast to (.*)\. Overflowing on (.*)", "overflow: $2 does not fit $1"),
        (r"^Cannot cast string ('.*') to value of (.*) type", "$1 cannot be cast to $2"),
        (
            r"^Cannot (?:coerce arithmetic expression|infer common argument type for \w+(?: \w+)? operation) (.*?)(?: to valid types)?$",
            "there is no operator for $1",
        ),
        (r#"\b(?:Large)?Utf8(?:View)?\("(.*?)"\)"#, "'$1'"),
        (r"\b(?:U?Int|Float)\d+\((-?[\d.e]+|NULL)\)|\bBoolean\((\w+)\)", "$1$2"),
        (r",? ?(?:got |: )?\b(?:Nested\(|Identifier\(|Ident \{|Literal\().*", ""),
        (r"\b(?:one_nan|more_places)\(((?:[^()]|\([^()]*\))*)\)", "$1"),
        (r#""?shared subquery \d+"?\."#, ""),
    ];
    rewordings.into_iter().map(|(pattern, words)| (Regex::new(pattern).expect("it is a constant"), words)).collect()
});

/// Matches an Arrow type name. It also matches quoted text, so that a type name inside the user's text is left alone.
static ARROW_TYPE: LazyLock<Regex> = LazyLock::new(|| {
    let scalar = r"(?:Large)?(?:Utf8|Binary)(?:View)?|(?:U?Int|Float|Date)\d+|Boolean|Null";
    let compound = r"(?:Decimal\d+|Timestamp|Time\d+|Duration|Interval|(?:Large|FixedSize)?List(?:View)?|Struct|Map)";
    let brackets = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)";
    Regex::new(&format!(r#"`[^`]*`|"[^"]*"|\B'[^']*'|\b(?:{compound}{brackets}|(?:{scalar})\b)"#))
        .expect("it is a constant")
});

pub(crate) fn describe(error: &DataFusionError) -> String {
    let message = match error {
        DataFusionError::SchemaError(error, _) => match &**error {
            SchemaError::FieldNotFound { field, valid_fields } => return unknown_column(field, valid_fields),
            other => other.to_string(),
        },
        DataFusionError::SQL(error, _) => error.to_string(),
        DataFusionError::NotImplemented(what) => format!("not supported: {what}"),
        other => other.message().into_owned(),
    };
    let line = message.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    let line = REWORDINGS.iter().fold(line, |line, (pattern, words)| pattern.replace_all(&line, *words).into_owned());
    let in_sql = |found: &Captures| match found[0].parse::<DataType>() {
        Ok(data_type) => type_name(&data_type),
        Err(_) => found[0].to_owned(),
    };
    let line = ARROW_TYPE.replace_all(&line, in_sql);
    match WRONG_TYPE_PREFIXES.iter().any(|sign| line.starts_with(sign)) && line.contains("text") {
        true => format!("{line}; if a column was read as text, give its type in `columns`"),
        false => line.into_owned(),
    }
}

fn unknown_column(wanted: &Column, valid: &[Column]) -> String {
    let (name, names) = (wanted.flat_name(), valid.iter().map(Column::name).collect::<BTreeSet<_>>());
    match names.contains(wanted.name()) {
        // The optimiser has moved a condition to a join that cannot see the column.
        _ if valid.iter().any(|column| column.flat_name().starts_with("__correlated_sq")) => {
            format!("not supported: `{name}` of an outer query, this deep in a subquery; write the join")
        }
        true => format!("unknown column `{name}`{}", suggestion(&name, valid.iter().map(Column::flat_name))),
        false => format!("unknown column `{name}`{}", suggestion(wanted.name(), names)),
    }
}
