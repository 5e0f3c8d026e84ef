//! Converts typed values, such as a Parquet file's, to their column's type.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::kernels::cmp::distinct;
use datafusion::arrow::compute::{can_cast_types, cast};
use datafusion::arrow::datatypes::DataType;

use super::nested;
use super::types::is_in_nanoseconds;
use crate::error::{Result, fatal};
use crate::formats::column::{Column, Origin};
use crate::formats::{BadRecord, values};
use crate::printing::printed;
use crate::type_names::type_name;

/// A value that does not fit becomes a bad record. Only a type that the user declared may round one.
pub(in crate::formats) fn conform(stored: ArrayRef, column: &Column, bad: &mut Vec<BadRecord>) -> Result<ArrayRef> {
    nested::fit(&stored, &column.data_type, &mut |values, to| {
        if !column.data_type.is_nested() {
            return convert(values, column, bad);
        }
        // A bad value inside a nested type fails the task, since its index is not a row that could be skipped.
        let mut bad_values = Vec::new();
        let values = convert(values, &Column::new(&column.name, to.clone(), column.origin), &mut bad_values)?;
        match bad_values.first() {
            Some((_, reason)) => Err(fatal!("{reason}")),
            None => Ok(values),
        }
    })
}

fn convert(stored: &ArrayRef, column: &Column, bad: &mut Vec<BadRecord>) -> Result<ArrayRef> {
    let name = &column.name;
    let from = stored.data_type();
    let to = &column.data_type;
    let is_declared = column.origin == Origin::Spec;
    match from {
        DataType::Utf8View => values::convert(stored.as_string_view().clone(), column, bad),
        DataType::BinaryView if *to != DataType::Binary => {
            let text = cast(stored, &DataType::Utf8View)?;
            let undecodable = (0..text.len()).filter(|&row| stored.is_valid(row) && text.is_null(row));
            let reason =
                || format!("`{name}` is not UTF-8; to keep its bytes, set `encoding: binary` and give it no type");
            bad.extend(undecodable.map(|row| (row, reason())));
            conform(text, column, bad)
        }
        _ if from.is_nested() && *to == DataType::Utf8View && is_declared => Ok(Arc::new(printed(stored)?)),
        _ if from.is_nested() || !can_cast_types(from, to) => {
            let from = type_name(from);
            let to = type_name(to);
            Err(fatal!("`{name}` is {from} here, and cannot be read as {to}; check `columns`"))
        }
        _ => cast_and_check(stored, column, bad),
    }
}

fn cast_and_check(stored: &ArrayRef, column: &Column, bad: &mut Vec<BadRecord>) -> Result<ArrayRef> {
    let from = stored.data_type();
    let to = &column.data_type;
    let values = cast(stored, to)?;
    let must_survive = column.origin != Origin::Spec || (from.is_numeric() && to.is_integer());
    let changed = must_survive.then(|| distinct(&cast(&values, from)?, stored)).transpose()?;
    let is_changed = |row| changed.as_ref().is_some_and(|changed| changed.value(row));
    for row in (0..stored.len()).filter(|&row| stored.is_valid(row) && (values.is_null(row) || is_changed(row))) {
        let value = printed(&stored.slice(row, 1))?;
        let reason = column.type_mismatch(value.value(0));
        let is_finer = is_in_nanoseconds(from) && values.is_valid(row);
        bad.push((row, if is_finer { format!("{reason}: {} holds nanoseconds", type_name(from)) } else { reason }));
    }
    Ok(values)
}
