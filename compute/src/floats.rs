//! Normalises NaN. SQL has one NaN, but a processor also produces one with the sign bit set, as for `inf - inf`, which
//! Arrow treats as distinct and sorts first. So it is replaced wherever numbers are read or computed.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray};
use datafusion::arrow::datatypes::{DataType, Float32Type, Float64Type};

pub(crate) fn with_one_nan(values: ArrayRef) -> ArrayRef {
    match values.data_type() {
        DataType::Float32 => replace::<Float32Type>(values, f32::is_nan, f32::NAN),
        DataType::Float64 => replace::<Float64Type>(values, f64::is_nan, f64::NAN),
        _ => values,
    }
}

fn replace<T: ArrowPrimitiveType>(values: ArrayRef, is_nan: impl Fn(T::Native) -> bool, nan: T::Native) -> ArrayRef {
    let numbers = values.as_primitive::<T>();
    // With no early exit, the search is vectorised.
    match numbers.values().iter().fold(false, |found, &number| found | is_nan(number)) {
        true => Arc::new(numbers.unary::<_, T>(|number| if is_nan(number) { nan } else { number })),
        false => values,
    }
}
