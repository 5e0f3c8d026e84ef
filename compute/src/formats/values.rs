//! Parses text as its column's type.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, BinaryArray, BooleanArray, PrimitiveArray, StringViewArray, new_null_array,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type, TimeUnit,
    TimestampMicrosecondType, TimestampNanosecondType,
};

use super::BadRecord;
use super::column::{Column, Origin};
use super::infer::{Context, ISO, Inference, Locale, Numeral, ParsedTime, boolean, non_finite};
use super::notation::{DecimalMark, Notation};
use crate::error::Result;
use crate::floats::with_one_nan;

/// Converts `text` to the column's type. A value that does not fit becomes NULL and a bad record. For every type but
/// text, surrounding spaces are ignored, and a value of only spaces is NULL.
pub(super) fn convert(text: StringViewArray, column: &Column, bad: &mut Vec<BadRecord>) -> Result<ArrayRef> {
    let values = match column.data_type {
        DataType::Utf8View => return Ok(Arc::new(text)),
        DataType::Null => return Ok(new_null_array(&DataType::Null, text.len())),
        _ if column.origin == Origin::Spec => with_one_nan(cast_to_declared(&text, column)?),
        _ => parse_exactly(&text, column)?,
    };
    if values.null_count() > text.null_count() {
        let is_lost = |&row: &usize| text.is_valid(row) && values.is_null(row) && !text.value(row).trim().is_empty();
        bad.extend((0..text.len()).filter(is_lost).map(|row| (row, column.type_mismatch(text.value(row)))));
    }
    Ok(values)
}

/// Converts to a declared type, which accepts whatever `CAST` would, and may round.
fn cast_to_declared(text: &StringViewArray, Column { data_type, notation, .. }: &Column) -> Result<ArrayRef> {
    if *notation == Notation::Hexadecimal {
        return Ok(Arc::new(text.iter().map(|value| hex::decode(value?).ok()).collect::<BinaryArray>()));
    } else if *notation == Notation::Plain
        && let values = cast(text, data_type)?
        && values.null_count() == text.null_count()
    {
        return Ok(values);
    }
    let plain: StringViewArray = text.iter().map(|value| to_sql_notation(value?.trim(), notation)).collect();
    Ok(cast(&plain, data_type)?)
}

fn to_sql_notation<'a>(value: &'a str, notation: &Notation) -> Option<Cow<'a, str>> {
    match notation {
        Notation::Number { mark, .. } if non_finite(value).is_none() => Some(Numeral::parse(value, *mark)?.plain()),
        Notation::Date(pattern) => Some(ParsedTime::parse(value, pattern)?.plain().into()),
        _ => Some(value.into()),
    }
}

/// Converts to an inferred type, which accepts only the values that it does not change.
fn parse_exactly(text: &StringViewArray, column: &Column) -> Result<ArrayRef> {
    let (mark, grouped, pattern) = match &column.notation {
        Notation::Number { mark, grouped } => (*mark, *grouped, ISO),
        Notation::Date(pattern) => (DecimalMark::Point, false, pattern.as_str()),
        Notation::Plain | Notation::Hexadecimal => (DecimalMark::Point, false, ISO),
    };
    let numeral = |value| Numeral::parse(value, mark).filter(|it| !it.is_code() && (grouped || !it.is_grouped()));
    let ticks = |value, unit, instant| ParsedTime::parse(value, pattern)?.ticks(unit, instant);
    let values = text.iter().map(|value| value.map(str::trim));
    let to = &column.data_type;
    Ok(match to {
        DataType::Boolean => Arc::new(values.map(|value| boolean(value?)).collect::<BooleanArray>()),
        DataType::Int64 => array::<Int64Type>(to, values.map(|value| numeral(value?)?.integer())),
        DataType::Float64 => {
            let double = |value| numeral(value).map_or_else(|| non_finite(value), |number| number.double());
            array::<Float64Type>(to, values.map(|value| double(value?)))
        }
        DataType::Decimal128(38, scale @ 0..) => {
            array::<Decimal128Type>(to, values.map(|value| numeral(value?)?.decimal(*scale as usize)))
        }
        DataType::Date32 => array::<Date32Type>(to, values.map(|value| ParsedTime::parse(value?, pattern)?.days())),
        DataType::Timestamp(unit @ TimeUnit::Microsecond, zone) => {
            array::<TimestampMicrosecondType>(to, values.map(|value| ticks(value?, *unit, zone.is_some())))
        }
        DataType::Timestamp(unit @ TimeUnit::Nanosecond, zone) => {
            array::<TimestampNanosecondType>(to, values.map(|value| ticks(value?, *unit, zone.is_some())))
        }
        _ => cast_to_declared(text, column)?,
    })
}

fn array<T: ArrowPrimitiveType>(data_type: &DataType, values: impl Iterator<Item = Option<T::Native>>) -> ArrayRef {
    Arc::new(values.collect::<PrimitiveArray<T>>().with_data_type(data_type.clone()))
}

/// Replaces the values that `null_value` lists with NULL.
pub(super) fn replace_null_values(text: StringViewArray, null_values: &[String]) -> StringViewArray {
    if null_values.is_empty() {
        return text;
    }
    text.iter().map(|value| value.filter(|value| null_values.iter().all(|null| null != value))).collect()
}

/// Infers a column's type from all of its values. `place` is their location, for messages.
pub(super) fn infer_type(column: &mut Column, values: &StringViewArray, place: &str) -> Result<()> {
    let mut inference = Inference::new(&Locale::default(), false);
    values.iter().flatten().for_each(|value| inference.add(value, place));
    inference.complete(column, Context { is_complete: true, ..Context::default() })
}

/// The fast path for a column of plain integers. Returns `None` for anything else, which [`convert`] then handles.
pub(super) fn plain_integers<'a>(
    data_type: &DataType,
    fields: impl ExactSizeIterator<Item = Option<&'a [u8]>>,
) -> Option<ArrayRef> {
    match data_type {
        DataType::Int32 => integers::<Int32Type>(fields),
        DataType::Int64 => integers::<Int64Type>(fields),
        _ => None,
    }
}

fn integers<'a, T>(fields: impl ExactSizeIterator<Item = Option<&'a [u8]>>) -> Option<ArrayRef>
where
    T: ArrowPrimitiveType<Native: TryFrom<i64>>,
{
    let mut values = Vec::with_capacity(fields.len());
    for field in fields {
        values.push(plain_integer(field?)?.try_into().ok()?);
    }
    Some(Arc::new(PrimitiveArray::<T>::new(values.into(), None)))
}

/// Parses an integer with no plus sign or leading zero, and too few digits to overflow.
fn plain_integer(field: &[u8]) -> Option<i64> {
    let (sign, digits) = field.strip_prefix(b"-").map_or((1, field), |digits| (-1, digits));
    if field != b"0" && (digits.len() > 18 || matches!(digits.first(), None | Some(b'0'))) {
        return None;
    }
    let append = |number: i64, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0'));
    Some(sign * digits.iter().try_fold(0, append)?)
}
