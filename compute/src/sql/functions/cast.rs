//! `CAST` of text. It ignores the spaces around a value, and its error names the column.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, IntervalMonthDayNanoArray, StringViewArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::cast_utils::{
    self, IntervalParseConfig, parse_interval_month_day_nano_config,
};
use datafusion::arrow::datatypes::{DataType, IntervalUnit};
use datafusion::common::{ScalarValue, exec_err};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};

use crate::printing::shown;
use crate::type_names::type_name;

pub(super) fn function() -> ScalarUDF {
    CastText(Signature::any(3, Volatility::Immutable)).into()
}

/// `TRY_CAST` has no `name`, since it never fails.
pub(in crate::sql) fn cast_text(text: Expr, to: &DataType, name: Option<String>) -> Result<Expr> {
    Ok(function().call(vec![text, lit(ScalarValue::try_from(to)?), lit(ScalarValue::Utf8(name))]))
}

/// Takes the text, a NULL of the type to cast to, and the name for messages.
#[derive(Debug, PartialEq, Eq, Hash)]
struct CastText(Signature);

impl ScalarUDFImpl for CastText {
    fn name(&self) -> &str {
        "cast_text"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[1].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let text = call.args[0].to_array(call.number_rows)?;
        let to = call.return_type();
        let values = parse(&text, to)?;
        if values.null_count() == text.null_count() {
            return Ok(ColumnarValue::Array(values));
        }
        let text = cast(&text, &DataType::Utf8View)?;
        let trimmed: StringViewArray = text.as_string_view().iter().map(|value| value.map(str::trim)).collect();
        let values = parse(&trimmed, to)?;
        match (&call.args[2], (0..text.len()).find(|&row| text.is_valid(row) && values.is_null(row))) {
            (ColumnarValue::Scalar(ScalarValue::Utf8(Some(name))), Some(row)) => {
                let value = shown(text.as_string_view().value(row));
                let to = type_name(to);
                exec_err!("{value} in {name} cannot be cast to {to}; TRY_CAST gives NULL for such a value")
            }
            _ => Ok(ColumnarValue::Array(values)),
        }
    }
}

/// Returns NULL for text that does not parse. An interval with no unit is in seconds, where Arrow would assume months.
fn parse(text: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    if *to != DataType::Interval(IntervalUnit::MonthDayNano) {
        return Ok(cast(text, to)?);
    }
    let in_seconds = || IntervalParseConfig::new(cast_utils::IntervalUnit::Second);
    let interval = |text: Option<&str>| parse_interval_month_day_nano_config(text?, in_seconds()).ok();
    let text = cast(text, &DataType::Utf8View)?;
    Ok(Arc::new(text.as_string_view().iter().map(interval).collect::<IntervalMonthDayNanoArray>()))
}
