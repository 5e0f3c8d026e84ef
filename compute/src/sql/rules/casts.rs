//! Rewrites the casts and negations whose meaning in our SQL differs from Arrow's.

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, LogicalPlan, TryCast, cast};

use super::rewrite_expressions;
use crate::sql::call;
use crate::sql::functions::cast_text;
use crate::type_names::type_name;

/// Rewrites casts between timestamps and numbers, which Arrow does in the timestamp's own unit, and negation, which
/// Arrow lets overflow. Also removes the `labelled` wrappers, which only planning needed.
pub(super) fn rewrite_cast(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let is_try = matches!(expr, Expr::TryCast(_));
    Ok(match &expr {
        Expr::ScalarFunction(label) if label.name() == "labelled" => Transformed::yes(label.args[0].clone()),
        Expr::ScalarFunction(signed)
            if signed.name() == "signed" && !signed.args[0].get_type(schema)?.is_unsigned_integer() =>
        {
            Transformed::yes(signed.args[0].clone())
        }
        Expr::Negative(operand) if operand.get_type(schema)?.is_integer() => {
            Transformed::yes(call("negate", vec![cast((**operand).clone(), Int64)]))
        }
        Expr::Cast(Cast { expr: operand, field }) | Expr::TryCast(TryCast { expr: operand, field }) => {
            match (field.data_type(), operand.get_type(schema)?) {
                (to @ Timestamp(..), from) if from.is_numeric() => {
                    let function = if is_try { "try_to_timestamp" } else { "to_timestamp" };
                    Transformed::yes(cast(call(function, vec![(**operand).clone()]), to.clone()))
                }
                (to, Timestamp(..)) if to.is_numeric() => {
                    let to = type_name(to);
                    return plan_err!(
                        "a timestamp cannot be cast to {to}; use to_unixtime(t) or extract(epoch FROM t)"
                    );
                }
                (to, from) if mixes_times_and_numbers(to, &from) => {
                    return plan_err!("{} cannot be cast to {}; convert its values", type_name(&from), type_name(to));
                }
                _ => Transformed::no(expr),
            }
        }
        _ => Transformed::no(expr),
    })
}

fn mixes_times_and_numbers(one: &DataType, other: &DataType) -> bool {
    match (one, other) {
        (List(one), List(other)) | (Map(one, _), Map(other, _)) => {
            mixes_times_and_numbers(one.data_type(), other.data_type())
        }
        (Struct(one), Struct(other)) => one.iter().any(|field| {
            other
                .find(field.name())
                .is_some_and(|(_, other)| mixes_times_and_numbers(field.data_type(), other.data_type()))
        }),
        (Timestamp(..), number) | (number, Timestamp(..)) => number.is_numeric(),
        _ => false,
    }
}

/// Replaces casts of text with `cast_text`, whose errors name the column. It runs after coercion, so that it also
/// covers implicit casts.
pub(super) fn name_cast_columns(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let is_parsed = |to: &DataType| to.is_numeric() || to.is_temporal() || *to == Boolean;
    let is_ours =
        |text: &Expr, to: &DataType| matches!(to, Interval(_)) || (is_parsed(to) && text.as_literal().is_none());
    rewrite_expressions(plan, |expr, schema| match &expr {
        Expr::Cast(Cast { expr: text, field }) | Expr::TryCast(TryCast { expr: text, field })
            if is_ours(text, field.data_type()) && text.get_type(schema)?.is_string() =>
        {
            let name = matches!(expr, Expr::Cast(_)).then(|| columns_in(text));
            cast_text((**text).clone(), field.data_type(), name).map(Transformed::yes)
        }
        _ => Ok(Transformed::no(expr)),
    })
}

fn columns_in(expr: &Expr) -> String {
    let names: std::collections::BTreeSet<_> = expr.column_refs().iter().map(|it| format!("`{}`", it.name)).collect();
    match (expr, Vec::from_iter(names).join(" and ")) {
        (Expr::Column(_), name) => name,
        (_, names) if names.is_empty() => "the query".to_owned(),
        (_, names) => format!("an expression of {names}"),
    }
}
