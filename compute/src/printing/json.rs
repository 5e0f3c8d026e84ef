//! Values as JSON text.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array, StringViewArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::json::writer::{self, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};

use crate::error::Result;

pub(crate) fn json_text(values: &ArrayRef) -> Result<StringViewArray> {
    let field = Arc::new(Field::new("", values.data_type().clone(), true));
    let options = options();
    let mut encoder = make_encoder(&field, values, &options)?;
    let mut print = |row| {
        let mut json = Vec::new();
        encoder.encode(row, &mut json);
        String::from_utf8_lossy(&json).into_owned()
    };
    Ok((0..values.len()).map(|row| values.is_valid(row).then(|| print(row))).collect())
}

pub(crate) fn options() -> EncoderOptions {
    EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(Floats))
}

/// Encodes NaN and the infinities as strings, which Spark and DuckDB read. JSON has no such numbers, and Arrow would
/// print null.
#[derive(Debug)]
struct Floats;

impl EncoderFactory for Floats {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        static PLAIN: LazyLock<EncoderOptions> = LazyLock::new(EncoderOptions::default);
        if !array.data_type().is_floating() {
            return Ok(None);
        }
        let values = cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone();
        let encoder = FloatEncoder { values, finite: make_encoder(field, array, &PLAIN)? };
        Ok(Some(NullableEncoder::new(Box::new(encoder), array.nulls().cloned())))
    }
}

struct FloatEncoder<'a> {
    values: Float64Array,
    finite: NullableEncoder<'a>,
}

impl writer::Encoder for FloatEncoder<'_> {
    fn encode(&mut self, row: usize, line: &mut Vec<u8>) {
        match self.values.value(row) {
            f64::INFINITY => line.extend(br#""Infinity""#),
            f64::NEG_INFINITY => line.extend(br#""-Infinity""#),
            value if value.is_nan() => line.extend(br#""NaN""#),
            _ => self.finite.encode(row, line),
        }
    }
}
