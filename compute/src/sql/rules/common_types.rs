//! Casts the values that must share a type, wherever DataFusion would pick one that changes them: a decimal of fifteen
//! places for a double, or nanoseconds for the year 9999.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, Field, IntervalUnit, Schema, TimeUnit};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::binary::type_union_coercion;
use datafusion::logical_expr::expr_rewriter::coerce_plan_expr_for_schema;
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, Projection, Subquery, Union, Values, cast,
};

use super::unification::{better_type, cast_in_place, unify, unify_as};
use super::{arguments, casts, frames, rewrite_expressions, set_operations};
use crate::sql::call;
use crate::sql::types::TIMESTAMP;

pub(super) fn coerce(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    match plan {
        LogicalPlan::Union(union) => coerce_union(union),
        LogicalPlan::Values(values) => keep_doubles(values)?.transform_data(coerce_expressions),
        // The keys of INTERSECT and EXCEPT.
        LogicalPlan::Join(mut join) if !join.on.is_empty() => {
            let mut changed = false;
            for (left, right) in &mut join.on {
                let types = [left.get_type(join.left.schema())?, right.get_type(join.right.schema())?];
                if let Some(common) = better_type(&types) {
                    changed |= cast_in_place(left, &types[0], &common) | cast_in_place(right, &types[1], &common);
                }
            }
            Transformed::new_transformed(LogicalPlan::Join(join), changed).transform_data(coerce_expressions)
        }
        other => coerce_expressions(other),
    }
}

fn coerce_expressions(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    rewrite_expressions(plan, |mut expr, schema| {
        arguments::refuse_extreme_interval(&expr, schema)?;
        let changed = coerce_operands(&mut expr, schema)?;
        Transformed::new_transformed(expr, changed).transform_data(|expr| casts::rewrite_cast(expr, schema))
    })
}

/// Coerces the operands of one expression. Returns whether anything was cast.
fn coerce_operands(expr: &mut Expr, schema: &DFSchema) -> Result<bool> {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    match expr {
        Expr::BinaryExpr(it)
            if matches!(it.op, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom) =>
        {
            compare(vec![&mut it.left, &mut it.right], schema)
        }
        Expr::BinaryExpr(it) if matches!(it.op, Operator::BitwiseAnd | Operator::BitwiseOr | Operator::BitwiseXor) => {
            unify(vec![&mut it.left, &mut it.right], schema)
        }
        Expr::Between(it) => compare(vec![&mut it.expr, &mut it.low, &mut it.high], schema),
        Expr::InList(it) => compare([&mut *it.expr].into_iter().chain(&mut it.list).collect(), schema),
        Expr::InSubquery(it) => compare_with_rows(&mut it.expr, &mut it.subquery, schema),
        Expr::SetComparison(it) => compare_with_rows(&mut it.expr, &mut it.subquery, schema),
        Expr::Case(case) => {
            let (whens, thens): (Vec<_>, Vec<_>) =
                case.when_then_expr.iter_mut().map(|(when, then)| (&mut **when, &mut **then)).unzip();
            let compared =
                case.expr.as_deref_mut().map(|value| compare([value].into_iter().chain(whens).collect(), schema));
            Ok(compared.transpose()?.unwrap_or(false)
                | unify(thens.into_iter().chain(case.else_expr.as_deref_mut()).collect(), schema)?)
        }
        Expr::WindowFunction(call) => {
            Ok(frames::coerce(&mut call.params, schema)? | arguments::fit_default(call, schema)?)
        }
        Expr::ScalarFunction(call) => arguments::coerce(call, schema),
        _ => Ok(false),
    }
}

fn compare(mut operands: Vec<&mut Expr>, schema: &DFSchema) -> Result<bool> {
    let mut types = operands.iter().map(|operand| operand.get_type(schema)).collect::<Result<Vec<_>>>()?;
    let has_unit = |unit: fn(&TimeUnit) -> bool| types.iter().any(|it| matches!(it, Timestamp(own, _) if unit(own)));
    let is_coarse =
        has_unit(|unit| *unit != TimeUnit::Nanosecond) || types.iter().any(|it| it.is_string() || *it == Date32);
    if types.iter().any(|it| matches!(it, Interval(_))) {
        let intervals = operands.iter_mut().zip(&types).filter(|(_, it)| matches!(it, Interval(_)) || it.is_string());
        for (operand, _) in intervals {
            **operand = interval_length(std::mem::take(*operand));
        }
    } else if has_unit(|unit| *unit == TimeUnit::Nanosecond) && is_coarse {
        for (operand, from) in operands.iter_mut().zip(&types) {
            **operand = nanoseconds(std::mem::take(*operand), from);
        }
    } else {
        let has_decimal = types.iter().any(DataType::is_decimal);
        let mut changed = false;
        for (operand, from) in operands.iter_mut().zip(&mut types) {
            if has_decimal && let Some(exact) = type_of_digits(operand) {
                changed |= cast_in_place(operand, from, &exact);
                *from = exact;
            }
        }
        return Ok(changed | unify_as(operands, &types)?);
    }
    Ok(true)
}

/// The decimal type that holds a text literal such as `'1.149'` exactly. Otherwise it would be rounded to the other
/// operand's scale.
fn type_of_digits(literal: &Expr) -> Option<DataType> {
    let text = literal.as_literal()?.try_as_str()??.trim();
    let (whole, fraction) = text.trim_start_matches(['-', '+']).split_once('.')?;
    let digits =
        u8::try_from(whole.len() + fraction.len()).ok().filter(|it| (1..=DECIMAL128_MAX_PRECISION).contains(it))?;
    let is_number = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    is_number.then_some(Decimal128(digits, fraction.len() as i8))
}

pub(super) fn interval_length(interval: Expr) -> Expr {
    call("interval_length", vec![cast(interval, Interval(IntervalUnit::MonthDayNano))])
}

/// Converts a time to nanoseconds since 1970, in a type that is wide enough for any year.
fn nanoseconds(time: Expr, from: &DataType) -> Expr {
    let time = if matches!(from, Timestamp(..)) || from.is_string() { time } else { cast(time, TIMESTAMP) };
    call("epoch_nanoseconds", vec![time])
}

fn compare_with_rows(value: &mut Expr, rows: &mut Subquery, schema: &DFSchema) -> Result<bool> {
    let mut columns: Vec<_> = rows.subquery.schema().columns().into_iter().map(Expr::Column).collect();
    let values = match value {
        Expr::ScalarFunction(tuple) if columns.len() > 1 && tuple.name() == "struct" => &mut tuple.args[..],
        only => std::slice::from_mut(only),
    };
    let mut changed = false;
    for (value, column) in values.iter_mut().zip(&mut columns) {
        let types = [value.get_type(schema)?, column.get_type(rows.subquery.schema())?];
        if types.iter().all(|it| matches!(it, Interval(_))) {
            *value = interval_length(std::mem::take(value));
            *column = interval_length(std::mem::take(column));
            changed = true;
        } else if let Some(common) = better_type(&types) {
            changed |= cast_in_place(value, &types[0], &common) | cast_in_place(column, &types[1], &common);
        }
    }
    if changed {
        rows.subquery = Arc::new(LogicalPlanBuilder::from(rows.subquery.clone()).project(columns)?.build()?);
    }
    Ok(changed)
}

/// Recomputes an input's schema. Under `BY NAME`, DataFusion labels each input's columns with the union's types,
/// whatever they hold.
fn with_true_types(input: Arc<LogicalPlan>) -> Result<Arc<LogicalPlan>> {
    let LogicalPlan::Projection(select) = &*input else { return Ok(input) };
    Ok(Arc::new(LogicalPlan::Projection(Projection::try_new(select.expr.clone(), select.input.clone())?)))
}

/// Coerces a union's inputs to common types, and updates the union's schema, which the nodes above it rely on.
fn coerce_union(Union { inputs, schema }: Union) -> Result<Transformed<LogicalPlan>> {
    set_operations::refuse_two_spellings(&inputs, &schema)?;
    let inputs = inputs.into_iter().map(with_true_types).collect::<Result<Vec<_>>>()?;
    let types_of = |column| inputs.iter().map(|it| it.schema().field(column).data_type().clone()).collect::<Vec<_>>();
    let columns: Vec<_> = (0..schema.fields().len()).map(types_of).collect();
    if columns.iter().zip(schema.fields()).all(|(types, field)| types.iter().all(|it| it == field.data_type())) {
        return Ok(Transformed::no(LogicalPlan::Union(Union { inputs, schema })));
    }
    let better: Vec<_> = columns.iter().map(|types| better_type(types)).collect();
    let cast_input = |input: &Arc<LogicalPlan>| {
        Ok(Arc::new(coerce_plan_expr_for_schema(LogicalPlan::clone(input), &retyped(input.schema(), &better)?)?))
    };
    let inputs = inputs.iter().map(cast_input).collect::<Result<_>>()?;
    let native = |types: &Vec<DataType>| types.iter().try_fold(Null, |all, next| type_union_coercion(&all, next));
    let common: Vec<_> =
        better.into_iter().zip(&columns).map(|(better, types)| better.or_else(|| native(types))).collect();
    Ok(Transformed::yes(LogicalPlan::Union(Union { inputs, schema: Arc::new(retyped(&schema, &common)?) })))
}

/// Makes a VALUES column with both doubles and decimals a double. DataFusion has already cast it to a decimal, which
/// rounds the doubles.
fn keep_doubles(Values { schema, mut values }: Values) -> Result<Transformed<LogicalPlan>> {
    let mut types = vec![None; schema.fields().len()];
    for (column, field) in schema.fields().iter().enumerate().filter(|(_, field)| field.data_type().is_decimal()) {
        let as_written = |cell: &Expr| match cell {
            Expr::Cast(it) if it.field.data_type() == field.data_type() => (*it.expr).clone(),
            other => other.clone(),
        };
        let cells: Vec<_> = values.iter().map(|row| as_written(&row[column])).collect();
        let written = cells.iter().map(|cell| cell.get_type(&DFSchema::empty())).collect::<Result<Vec<_>>>()?;
        if written.iter().any(DataType::is_floating) && written.iter().any(DataType::is_decimal) {
            values.iter_mut().zip(cells).for_each(|(row, cell)| row[column] = cast(cell, Float64));
            types[column] = Some(Float64);
        }
    }
    let values = LogicalPlan::Values(Values { schema: Arc::new(retyped(&schema, &types)?), values });
    Ok(Transformed::new_transformed(values, types.iter().any(Option::is_some)))
}

fn retyped(schema: &DFSchema, types: &[Option<DataType>]) -> Result<DFSchema> {
    let field = |(field, to): (&Arc<Field>, &Option<DataType>)| {
        Field::clone(field).with_data_type(to.as_ref().unwrap_or(field.data_type()).clone())
    };
    let fields = Schema::new(schema.fields().iter().zip(types).map(field).collect::<Vec<_>>());
    DFSchema::from_field_specific_qualified_schema(
        schema.iter().map(|(table, _)| table.cloned()).collect(),
        &fields.into(),
    )
}
