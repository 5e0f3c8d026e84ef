//! Internal functions that preserve a number's value through one of DataFusion's operators.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::{binary, cast_with_options};
use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Float64Type};
use datafusion::common::float_semantics::normalize_floats;
use datafusion::common::format::DEFAULT_CAST_OPTIONS;
use datafusion::error::Result;

use crate::floats::with_one_nan;

/// Replaces every NaN with the canonical one, and -0 with 0 at any depth.
pub(super) fn normalize_float(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(normalize_floats(&with_one_nan(arguments[0].clone())))
}

/// Returns the first argument, or the second where the first is not finite. `round` needs it, since it multiplies
/// before it divides and so can overflow.
pub(super) fn finite_or(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let [rounded, original] = [0, 1].map(|at| arguments[at].as_primitive::<Float64Type>());
    let finite = |rounded: f64, original| if rounded.is_finite() { rounded } else { original };
    Ok(Arc::new(binary::<_, _, _, Float64Type>(rounded, original, finite)?))
}

/// Widens a decimal's scale for an average or an interpolation, within 38 digits. Any other type is returned unchanged.
pub(super) fn with_more_places(given: &DataType) -> DataType {
    const EXTRA_PLACES: u8 = 4;
    match *given {
        DataType::Decimal128(digits, scale) => {
            let extra = EXTRA_PLACES.min(DECIMAL128_MAX_PRECISION.saturating_sub(scale.max(0) as u8) / 2);
            DataType::Decimal128((digits + extra).min(DECIMAL128_MAX_PRECISION), scale + extra as i8)
        }
        _ => given.clone(),
    }
}

pub(super) fn more_places(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(cast_with_options(&arguments[0], &with_more_places(arguments[0].data_type()), &DEFAULT_CAST_OPTIONS)?)
}

/// The type in which a number is negated.
pub(super) fn with_sign(given: &DataType) -> DataType {
    if given.is_unsigned_integer() { DataType::Int64 } else { given.clone() }
}

pub(super) fn signed(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(cast_with_options(&arguments[0], &with_sign(arguments[0].data_type()), &DEFAULT_CAST_OPTIONS)?)
}
