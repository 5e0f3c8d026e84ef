//! Coerces a function's arguments, where DataFusion would refuse their types or lose some of their range.

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::TimeUnit;
use datafusion::common::float_semantics::has_float_leaf;
use datafusion::common::{DFSchema, ScalarValue, not_impl_err};
use datafusion::error::Result;
use datafusion::logical_expr::binary::comparison_coercion;
use datafusion::logical_expr::expr::{Case, ScalarFunction, WindowFunction};
use datafusion::logical_expr::{
    ArrayFunctionArgument, ArrayFunctionSignature, Expr, ExprSchemable, ScalarUDF, TypeSignature, lit, when,
};

use super::unification::{better_type, cast_in_place, unify};
use crate::sql::call;
use crate::sql::functions::Arithmetic;
use crate::sql::types::{TIMESTAMP, UTC};

/// Coerces the arguments of one call. Returns whether anything changed.
pub(in crate::sql) fn coerce(function: &mut ScalarFunction, schema: &DFSchema) -> Result<bool> {
    let ScalarFunction { func, args } = function;
    let text_as_time = |it: &DataType| it.is_string().then_some(TIMESTAMP);
    match (func.name(), &mut args[..]) {
        ("coalesce" | "nvl" | "nullif" | "greatest" | "least" | "make_array" | "nanvl", values)
        | ("nvl2", [_, values @ ..]) => unify(values.iter_mut().collect(), schema),
        ("abs", value) => cast_each(value, schema, |it| it.is_signed_integer().then_some(Int64)),
        // As doubles, large integers would lose their last digits.
        ("floor" | "ceil" | "trunc", [value, ..]) => {
            cast_each([value], schema, |it| it.is_integer().then_some(Decimal128(20, 0)))
        }
        ("log", values) => cast_each(values, schema, |it| it.is_decimal().then_some(Float64)),
        ("date_trunc" | "date_bin", [_, times @ ..]) => {
            cast_each(times, schema, |it| (it.is_string() || matches!(it, Date32 | Date64)).then_some(TIMESTAMP))
        }
        ("date_part", [_, time]) if matches!(time.get_type(schema)?, Duration(_)) => {
            *time = call("days_and_time", vec![std::mem::take(time)]);
            Ok(true)
        }
        ("date_part", [_, time]) | ("to_char", [time, _]) => cast_each([time], schema, text_as_time),
        (name, [_, _, ..]) if name.starts_with("array") => {
            let elements = element_positions(&func.signature().type_signature);
            unify_elements(args, &elements, schema)
        }
        _ => Ok(false),
    }
}

/// `lag` and `lead` cast their default to the value's type, so the value is widened where that would change the default.
pub(super) fn fit_default(call: &mut WindowFunction, schema: &DFSchema) -> Result<bool> {
    let ("lag" | "lead", [value, _, default]) = (call.fun.name(), &mut call.params.args[..]) else { return Ok(false) };
    let types = [value.get_type(schema)?, default.get_type(schema)?];
    let survives = |literal: &ScalarValue| {
        literal.cast_to(&types[0]).and_then(|cast| cast.cast_to(&types[1])).is_ok_and(|back| back == *literal)
    };
    let is_one_family = types.iter().all(DataType::is_numeric) || types.iter().all(DataType::is_temporal);
    if !is_one_family || default.as_literal().is_some_and(survives) {
        return Ok(false);
    }
    let common = better_type(&types).or_else(|| comparison_coercion(&types[0], &types[1]));
    Ok(common.is_some_and(|common| cast_in_place(value, &types[0], &common)))
}

/// A replacement for an expression that would overflow in nanoseconds or to infinity, distinguish -0 from 0, or return
/// a signed NaN.
pub(super) fn replacement(expr: &Expr, schema: &DFSchema) -> Result<Option<Expr>> {
    let with_one_nan = || Ok(expr.get_type(schema)?.is_floating().then(|| call("one_nan", vec![expr.clone()])));
    let (func, args) = match expr {
        Expr::ScalarFunction(ScalarFunction { func, args }) if !func.inner().is::<Arithmetic>() => (func, args),
        Expr::Negative(_) => return with_one_nan(),
        Expr::Case(case)
            if let Some(value) = &case.expr
                && value.get_type(schema)?.is_floating() =>
        {
            let tested = |(other, then): &(Box<Expr>, Box<Expr>)| {
                (Box::new(Expr::eq(*value.clone(), *other.clone())), then.clone())
            };
            return Ok(Some(Expr::Case(Case::new(
                None,
                case.when_then_expr.iter().map(tested).collect(),
                case.else_expr.clone(),
            ))));
        }
        _ => return Ok(None),
    };
    Ok(match (func.name(), &args[..]) {
        ("date_trunc", [unit, time])
            if let Some(name) = unit.as_literal().and_then(|unit| unit.try_as_str().flatten())
                && ["week", "month", "quarter", "year"].contains(&name.to_lowercase().trim_end_matches('s'))
                && let Timestamp(ticks, zone) = time.get_type(schema)?
                && ticks != TimeUnit::Nanosecond
                && zone.as_deref().is_none_or(|zone| zone == UTC) =>
        {
            Some(call("calendar_trunc", vec![time.clone(), unit.clone()]))
        }
        ("round", [value, _]) if value.get_type(schema)? == Float64 => {
            Some(call("finite_or", vec![expr.clone(), value.clone()]))
        }
        ("nullif", [value, other]) if let float @ (Float32 | Float64) = value.get_type(schema)? => Some(
            when(value.clone().eq(other.clone()), lit(ScalarValue::try_new_null(&float)?)).otherwise(value.clone())?,
        ),
        (name, _) if searches_a_list(name) => Some(list_search(func, args, schema)?),
        ("one_nan", [value]) => (!value.get_type(schema)?.is_floating()).then(|| value.clone()),
        _ => with_one_nan()?,
    })
}

fn searches_a_list(function: &str) -> bool {
    ["array_has", "array_position", "array_remove", "array_replace"].iter().any(|family| function.starts_with(family))
}

/// Rewrites a list search so that -0 matches 0, and a NULL item gives NULL. DataFusion turns a search of a constant
/// list into `IN`, which is false for an empty list even if the item is NULL.
fn list_search(function: &ScalarUDF, args: &[Expr], schema: &DFSchema) -> Result<Expr> {
    let has_floats = has_float_leaf(&args[0].get_type(schema)?);
    let normal = |value: &Expr| if has_floats { call("normalize_float", vec![value.clone()]) } else { value.clone() };
    let search = function.call(args.iter().map(normal).collect());
    match (function.name(), args) {
        ("array_has", [list, item]) if !list.any_column_refs() => when(item.clone().is_not_null(), search).end(),
        _ => Ok(search),
    }
}

/// Refuses `min`, `max`, `least` and `greatest` of intervals, since Arrow ranks 1 day above 25 hours. The difference of
/// two times is a duration, which compares correctly.
pub(super) fn refuse_extreme_interval(expr: &Expr, schema: &DFSchema) -> Result<()> {
    let name = match expr {
        Expr::ScalarFunction(call) => call.name(),
        Expr::AggregateFunction(call) => call.func.name(),
        Expr::WindowFunction(call) => call.fun.name(),
        _ => return Ok(()),
    };
    match ["min", "max", "least", "greatest"].contains(&name) && matches!(expr.get_type(schema)?, Interval(_)) {
        true => not_impl_err!("{name} of intervals that have days or months; order by them, or compare them in CASE"),
        false => Ok(()),
    }
}

fn cast_each<'a>(
    exprs: impl IntoIterator<Item = &'a mut Expr>,
    schema: &DFSchema,
    to: impl Fn(&DataType) -> Option<DataType>,
) -> Result<bool> {
    let mut changed = false;
    for expr in exprs {
        let from = expr.get_type(schema)?;
        if let Some(to) = to(&from) {
            changed |= cast_in_place(expr, &from, &to);
        }
    }
    Ok(changed)
}

/// The positions of the arguments that are list elements.
fn element_positions(signature: &TypeSignature) -> Vec<usize> {
    match signature {
        TypeSignature::OneOf(forms) => forms.iter().flat_map(element_positions).collect(),
        TypeSignature::ArraySignature(ArrayFunctionSignature::Array { arguments, .. }) => {
            (0..arguments.len()).filter(|&at| arguments[at] == ArrayFunctionArgument::Element).collect()
        }
        _ => Vec::new(),
    }
}

/// Casts one call's lists and elements to a common element type. DataFusion finds none for a decimal and another type.
fn unify_elements(arguments: &mut [Expr], elements: &[usize], schema: &DFSchema) -> Result<bool> {
    let mut operands = Vec::new();
    for (at, argument) in arguments.iter_mut().enumerate() {
        let data_type = argument.get_type(schema)?;
        if elements.contains(&at) || *innermost(&data_type) != data_type {
            operands.push((argument, data_type));
        }
    }
    let types: Vec<_> = operands.iter().map(|(_, it)| innermost(it).clone()).collect();
    let native =
        || types.iter().try_fold(Null, |all, next| comparison_coercion(&all, next)).filter(DataType::is_decimal);
    let Some(common) = better_type(&types).or_else(native) else { return Ok(false) };
    let mut changed = false;
    for (operand, from) in operands {
        if *innermost(&from) != common {
            changed |= cast_in_place(operand, &from, &with_innermost(&from, &common));
        }
    }
    Ok(changed)
}

fn innermost(data_type: &DataType) -> &DataType {
    item_type(data_type).map_or(data_type, innermost)
}

fn with_innermost(data_type: &DataType, new: &DataType) -> DataType {
    item_type(data_type).map_or_else(|| new.clone(), |item| DataType::new_list(with_innermost(item, new), true))
}

fn item_type(list: &DataType) -> Option<&DataType> {
    match list {
        List(item) | LargeList(item) | FixedSizeList(item, _) => Some(item.data_type()),
        _ => None,
    }
}
