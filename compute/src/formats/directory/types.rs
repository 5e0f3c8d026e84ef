//! Canonical types for values from any writer, and the widening of two types to a common one.

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::TimeUnit::{self, Microsecond, Nanosecond};
use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, Field, Fields};

use super::nested::{key_and_value, map_type, names};
use crate::formats::column::positions;

/// The canonical form of a leaf type: `Utf8` for text, `Binary` for bytes, UTC for instants, and microseconds for times
/// unless they are in nanoseconds.
pub(in crate::formats) fn canonical_type(leaf: &DataType) -> DataType {
    match leaf {
        LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        Float16 => Float32,
        Date64 => Date32,
        Decimal32(digits, scale) | Decimal64(digits, scale) => Decimal128(*digits, *scale),
        Decimal256(digits, scale) if *digits <= DECIMAL128_MAX_PRECISION => Decimal128(*digits, *scale),
        _ => with_unit(leaf, if is_in_nanoseconds(leaf) { Nanosecond } else { Microsecond }),
    }
}

pub(in crate::formats) fn is_in_nanoseconds(leaf: &DataType) -> bool {
    matches!(leaf, Timestamp(Nanosecond, _) | Time64(Nanosecond) | Duration(Nanosecond))
}

/// Sets the unit of a time type. Any other type is returned unchanged.
pub(in crate::formats) fn with_unit(leaf: &DataType, unit: TimeUnit) -> DataType {
    match leaf {
        Timestamp(_, zone) => Timestamp(unit, zone.as_ref().map(|_| "UTC".into())),
        Time32(_) | Time64(_) => Time64(unit),
        Duration(_) => Duration(unit),
        other => other.clone(),
    }
}

/// The common type of two [canonical](canonical_type) types, at any depth. A few values may still not fit, such as an
/// integer that a double would round, and their reader refuses them.
pub(super) fn widen(a: &DataType, b: &DataType) -> Option<DataType> {
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (Null, other) | (other, Null) => Some(other.clone()),
        (List(a), List(b)) => Some(DataType::new_list(widen(a.data_type(), b.data_type())?, true)),
        (Struct(a), Struct(b)) => widen_fields(a, b).map(Struct),
        (Map(..), Map(..)) => {
            let a = key_and_value(a)?;
            let b = key_and_value(b)?;
            Some(map_type(&widen(a.0, b.0)?, &widen(a.1, b.1)?))
        }
        (Date32, time @ Timestamp(_, None)) | (time @ Timestamp(_, None), Date32) => Some(time.clone()),
        _ if with_unit(a, Nanosecond) == with_unit(b, Nanosecond) => Some(with_unit(a, Nanosecond)),
        _ if a.is_integer() && b.is_integer() => widen_integers(a, b).or_else(|| widen_decimals(a, b)),
        // pandas turns a column of integers into doubles in each file in which it has a NULL.
        _ if [a, b].iter().all(|it| it.is_integer() || it.is_floating()) => Some(Float64),
        _ => widen_decimals(a, b),
    }
}

fn widen_fields(a: &Fields, b: &Fields) -> Option<Fields> {
    let mut fields: Vec<Field> = a.iter().map(|field| Field::clone(field)).collect();
    for (field, position) in b.iter().zip(positions(names(b), names(a))) {
        match position {
            Some(at) => fields[at].set_data_type(widen(a[at].data_type(), field.data_type())?),
            None => fields.push(Field::clone(field)),
        }
    }
    Some(fields.into())
}

fn widen_integers(a: &DataType, b: &DataType) -> Option<DataType> {
    let holds = |wide: &DataType, narrow: &DataType| {
        wide == narrow
            || (wide.primitive_width() > narrow.primitive_width()
                && (wide.is_signed_integer() || narrow.is_unsigned_integer()))
    };
    [a.clone(), b.clone(), Int16, Int32, Int64].into_iter().find(|wide| holds(wide, a) && holds(wide, b))
}

fn widen_decimals(a: &DataType, b: &DataType) -> Option<DataType> {
    let a = digits(a)?;
    let b = digits(b)?;
    let scale = a.1.max(b.1);
    let precision = u8::try_from(a.0.max(b.0) + i16::from(scale)).ok()?;
    if precision <= DECIMAL128_MAX_PRECISION {
        return Some(Decimal128(precision, scale));
    }
    (precision <= DECIMAL256_MAX_PRECISION).then_some(Decimal256(precision, scale))
}

/// The digits that an integer or decimal type has before its point, and after it.
fn digits(number: &DataType) -> Option<(i16, i8)> {
    match number {
        Int8 | UInt8 => Some((3, 0)),
        Int16 | UInt16 => Some((5, 0)),
        Int32 | UInt32 => Some((10, 0)),
        Int64 => Some((19, 0)),
        UInt64 => Some((20, 0)),
        Decimal128(all, scale) | Decimal256(all, scale) => Some((i16::from(*all) - i16::from(*scale), *scale)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_widen_only_where_nothing_is_lost() {
        let micros = Timestamp(Microsecond, None);
        let nanos = Timestamp(Nanosecond, None);
        for (a, b, both) in [
            (Int32, Int64, Some(Int64)),
            (UInt8, UInt32, Some(UInt32)),
            (UInt32, Int8, Some(Int64)),
            (UInt64, Int8, Some(Decimal128(20, 0))),
            (Int64, Float32, Some(Float64)),
            (Decimal128(5, 4), Int32, Some(Decimal128(14, 4))),
            (Decimal128(38, 0), Decimal128(38, 2), Some(Decimal256(40, 2))),
            (Date32, micros.clone(), Some(micros.clone())),
            (micros.clone(), nanos.clone(), Some(nanos)),
            (micros, Timestamp(Microsecond, Some("UTC".into())), None),
            (Decimal128(5, 2), Float64, None),
            (Int32, Utf8, None),
            (Boolean, Int8, None),
        ] {
            assert_eq!((widen(&a, &b), widen(&b, &a)), (both.clone(), both), "{a} and {b}");
        }
    }
}
