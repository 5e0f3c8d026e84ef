//! Rebuilds lists, structs and maps around their leaf values, in a canonical form: every list is a `List`, nothing is a
//! dictionary, and everything but a map's keys is nullable.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, new_null_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Fields};

use crate::error::Result;
use crate::formats::column::positions;

/// Applies `leaf` to each leaf array inside `values`, in the order in which Parquet stores them.
pub(in crate::formats) fn map_leaves(
    values: &ArrayRef,
    leaf: &mut dyn FnMut(&ArrayRef) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    use DataType::*;
    match values.data_type() {
        List(_) => list_like(values, map_leaves(values.as_list::<i32>().values(), leaf)?),
        LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            map_leaves(&cast(values, &DataType::new_list(item.data_type().clone(), true))?, leaf)
        }
        Struct(fields) => {
            let columns = values.as_struct().columns().iter().map(|column| map_leaves(column, leaf));
            struct_like(values, fields, columns.collect::<Result<_>>()?)
        }
        Map(..) => {
            let map = values.as_map();
            map_like(map, map_leaves(map.keys(), leaf)?, map_leaves(map.values(), leaf)?)
        }
        Dictionary(_, inner) => map_leaves(&cast(values, inner)?, leaf),
        RunEndEncoded(_, inner) => map_leaves(&cast(values, inner.data_type())?, leaf),
        _ => leaf(values),
    }
}

/// Converts the output of [`map_leaves`] to the type `to`. A struct's fields are matched by name, and missing ones are
/// NULL. `leaf` converts the leaf arrays.
pub(in crate::formats) fn fit(
    values: &ArrayRef,
    to: &DataType,
    leaf: &mut dyn FnMut(&ArrayRef, &DataType) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    match (values.data_type(), to) {
        (from, to) if from == to => Ok(values.clone()),
        _ if values.logical_null_count() == values.len() => Ok(new_null_array(to, values.len())),
        (DataType::List(_), DataType::List(item)) => {
            list_like(values, fit(values.as_list::<i32>().values(), item.data_type(), leaf)?)
        }
        (DataType::Struct(stored), DataType::Struct(wanted)) => {
            let column = |(field, position): (&Arc<Field>, Option<usize>)| match position {
                Some(position) => fit(values.as_struct().column(position), field.data_type(), leaf),
                None => Ok(new_null_array(field.data_type(), values.len())),
            };
            let columns = wanted.iter().zip(positions(names(wanted), names(stored))).map(column);
            struct_like(values, wanted, columns.collect::<Result<_>>()?)
        }
        (DataType::Map(..), to) if let Some((key, value)) = key_and_value(to) => {
            let map = values.as_map();
            map_like(map, fit(map.keys(), key, leaf)?, fit(map.values(), value, leaf)?)
        }
        _ => leaf(values, to),
    }
}

pub(in crate::formats) fn names(fields: &Fields) -> impl Iterator<Item = &str> {
    fields.iter().map(|field| field.name().as_str())
}

pub(super) fn key_and_value(map: &DataType) -> Option<(&DataType, &DataType)> {
    let DataType::Map(entries, _) = map else { return None };
    match entries.data_type() {
        DataType::Struct(pair) if let [key, value] = &pair[..] => Some((key.data_type(), value.data_type())),
        _ => None,
    }
}

pub(super) fn map_type(key: &DataType, value: &DataType) -> DataType {
    DataType::Map(Arc::new(Field::new_struct("entries", entry_fields(key, value), false)), false)
}

fn entry_fields(key: &DataType, value: &DataType) -> Fields {
    vec![Field::new("key", key.clone(), false), Field::new("value", value.clone(), true)].into()
}

fn list_like(model: &ArrayRef, items: ArrayRef) -> Result<ArrayRef> {
    let field = Field::new_list_field(items.data_type().clone(), true);
    let offsets = model.as_list::<i32>().offsets();
    Ok(Arc::new(ListArray::try_new(Arc::new(field), offsets.clone(), items, model.nulls().cloned())?))
}

fn struct_like(model: &ArrayRef, named: &Fields, columns: Vec<ArrayRef>) -> Result<ArrayRef> {
    let fields = names(named).zip(&columns).map(|(name, column)| Field::new(name, column.data_type().clone(), true));
    Ok(Arc::new(StructArray::try_new_with_length(fields.collect(), columns, model.nulls().cloned(), model.len())?))
}

fn map_like(model: &MapArray, keys: ArrayRef, values: ArrayRef) -> Result<ArrayRef> {
    let entries = StructArray::try_new(entry_fields(keys.data_type(), values.data_type()), vec![keys, values], None)?;
    let field = Arc::new(Field::new("entries", entries.data_type().clone(), false));
    Ok(Arc::new(MapArray::try_new(field, model.offsets().clone(), entries, model.nulls().cloned(), false)?))
}
