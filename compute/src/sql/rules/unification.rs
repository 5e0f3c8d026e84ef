//! Finds a common type that changes none of several values, and casts them to it.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::Field;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::binary::comparison_coercion;
use datafusion::logical_expr::{Expr, ExprSchemable, cast};

use crate::sql::types::common_time;

pub(super) fn unify(operands: Vec<&mut Expr>, schema: &DFSchema) -> Result<bool> {
    let types = operands.iter().map(|operand| operand.get_type(schema)).collect::<Result<Vec<_>>>()?;
    if !types.contains(&UInt64) || !types.iter().all(|it| it.is_integer() || it.is_null()) {
        return unify_as(operands, &types);
    }
    // DataFusion would unify a signed and an unsigned integer as a decimal, which `/` and `&` do not treat as an
    // integer.
    let is_natural = |it: &Expr| matches!(it.as_literal(), Some(ScalarValue::Int64(Some(0..))));
    let has_sign = operands.iter().zip(&types).any(|(it, from)| from.is_signed_integer() && !is_natural(it));
    let common = if has_sign { Int64 } else { UInt64 };
    Ok(cast_all(operands, &types, &common))
}

pub(super) fn unify_as(operands: Vec<&mut Expr>, types: &[DataType]) -> Result<bool> {
    let Some(mut common) = better_type(types) else { return Ok(false) };
    // A literal beside a `float` means the nearest `float`, so that 0.1 equals 0.1.
    if common == Float64
        && operands.iter().zip(types).all(|(it, from)| *from == Float32 || it.as_literal().is_some())
        && !types.contains(&Float64)
    {
        common = Float32;
    }
    Ok(cast_all(operands, types, &common))
}

/// Returns whether any operand needed a cast.
fn cast_all(operands: Vec<&mut Expr>, types: &[DataType], to: &DataType) -> bool {
    let mut changed = false;
    for (operand, from) in operands.into_iter().zip(types) {
        changed |= cast_in_place(operand, from, to);
    }
    changed
}

pub(super) fn cast_in_place(expr: &mut Expr, from: &DataType, to: &DataType) -> bool {
    if from != to {
        *expr = cast(std::mem::take(expr), to.clone());
    }
    from != to
}

/// The common type of `types`, or `None` if DataFusion's own coercion is good enough.
pub(super) fn better_type(types: &[DataType]) -> Option<DataType> {
    let mut common = types.first()?.clone();
    let mut is_better = false;
    for next in types {
        let better = better_pair(&common, next);
        is_better |= better.is_some();
        common = better.or_else(|| comparison_coercion(&common, next))?;
    }
    is_better.then_some(common)
}

fn better_pair(left: &DataType, right: &DataType) -> Option<DataType> {
    match (left, right) {
        _ if left == right => None,
        (float, exact) | (exact, float)
            if float.is_floating() && (exact.is_decimal() || matches!(exact, Int32 | Int64)) =>
        {
            Some(Float64)
        }
        (List(left), List(right)) => Some(DataType::new_list(better_pair(left.data_type(), right.data_type())?, true)),
        (Map(left, sorted), Map(right, _)) => {
            let Struct(pair) = better_pair(left.data_type(), right.data_type())? else { return None };
            let pair = vec![Field::clone(&pair[0]).with_nullable(false), Field::clone(&pair[1])];
            Some(Map(Arc::new(Field::new_struct(left.name(), pair, false)), *sorted))
        }
        (Struct(left), Struct(right)) if left.len() == right.len() => {
            let pairs = left.iter().map(|own| Some([own.data_type(), right.find(own.name())?.1.data_type()]));
            let pairs = pairs.collect::<Option<Vec<_>>>()?;
            pairs.iter().find_map(|[own, other]| better_pair(own, other))?;
            let mut fields = Vec::new();
            for (field, [own, other]) in left.iter().zip(pairs) {
                let common = better_pair(own, other).or_else(|| comparison_coercion(own, other))?;
                fields.push(Field::new(field.name(), common, true));
            }
            Some(Struct(fields.into()))
        }
        _ => common_time(left, right),
    }
}
