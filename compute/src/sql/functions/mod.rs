//! The functions that we add to DataFusion's, or put in their place.

mod aggregates;
mod arithmetic;
mod cast;
mod json;
mod numbers;
mod text;
mod time;
mod words;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature, Volatility,
};

pub(super) use self::aggregates::aggregates;
pub(crate) use self::aggregates::{IgnoreNulls, WindowAggregate};
pub(super) use self::arithmetic::Arithmetic;
pub(super) use self::cast::cast_text;
pub(super) use self::time::patterns::has_zone;
pub(super) use self::time::zones::timezone;

pub(super) fn all() -> impl Iterator<Item = Arc<ScalarUDF>> {
    let replacements = time::parse::all().chain([time::zones::timezone()]);
    added().into_iter().chain(replacements).chain(arithmetic::all()).chain(internal()).map(Arc::new)
}

fn added() -> [ScalarUDF; 5] {
    use DataType::{Int64, Utf8View as Text};
    [
        define("words", &[&[Text]], DataType::new_list(Text, true), words::words),
        // Wider than Java's int, so that `abs` of the lowest hash does not overflow.
        define("hash_code", &[&[Text]], Int64, text::hash_code),
        define("regexp_extract", &[&[Text, Text], &[Text, Text, Int64]], Text, text::regexp_extract),
        define("json_extract", &[&[Text, Text]], Text, json::extract).with_aliases(["get_json_object"]),
        define_for_any(
            "writable_text",
            1,
            |_| DataType::BinaryView,
            |it| Ok(Arc::new(crate::printing::writable::writable_text(&it[0])?)),
        ),
    ]
}

/// The functions that only the planner and the analyzer's rules call.
fn internal() -> [ScalarUDF; 16] {
    use DataType::{Duration, Int64, Interval, Utf8, Utf8View};
    let interval = Interval(IntervalUnit::MonthDayNano);
    [
        cast::function(),
        define_for_any("calendar_trunc", 2, DataType::clone, time::calendar::calendar_trunc),
        define_for_any("days_and_time", 1, |_| Interval(IntervalUnit::MonthDayNano), time::calendar::days_and_time),
        define_for_any("finite_or", 2, DataType::clone, numbers::finite_or),
        define_for_any("json_text", 1, |_| Utf8View, |it| Ok(Arc::new(crate::printing::json::json_text(&it[0])?))),
        define_for_any("one_nan", 1, DataType::clone, |it| Ok(crate::floats::with_one_nan(it[0].clone()))),
        define_for_any("labelled", 2, DataType::clone, |it| Ok(it[0].clone())),
        define_for_any("signed", 1, numbers::with_sign, numbers::signed),
        define("json_extract_ordered", &[&[Utf8View, Utf8View]], Utf8View, json::extract_ordered),
        define("negate", &[&[Int64]], Int64, arithmetic::negate),
        define("strftime_format", &[&[Utf8View]], Utf8, time::patterns::strftime_format),
        define("interval_length", &[&[interval]], Duration(TimeUnit::Microsecond), time::interval_length),
        define_for_any("epoch_nanoseconds", 1, |_| time::NANOSECONDS, time::epoch_nanoseconds),
        define_for_any("epoch_seconds", 1, |_| Int64, time::epoch_seconds),
        define_for_any("normalize_float", 1, DataType::clone, numbers::normalize_float),
        define_for_any("more_places", 1, numbers::with_more_places, numbers::more_places),
    ]
}

/// A function's implementation. It gets one array for each argument, in the types of one of its signatures.
type Body = fn(&[ArrayRef]) -> Result<ArrayRef>;

fn define(name: &'static str, forms: &[&[DataType]], returns: DataType, body: Body) -> ScalarUDF {
    let forms = forms.iter().map(|form| TypeSignature::Exact(form.to_vec())).collect();
    Function {
        name,
        signature: Signature::one_of(forms, Volatility::Immutable),
        returns: Returns::Always(returns),
        body,
    }
    .into()
}

/// Defines a function with a fixed number of arguments of any type. `returns` maps the first argument's type to the
/// result's.
fn define_for_any(name: &'static str, arguments: usize, returns: fn(&DataType) -> DataType, body: Body) -> ScalarUDF {
    Function {
        name,
        signature: Signature::any(arguments, Volatility::Immutable),
        returns: Returns::ByArgument(returns),
        body,
    }
    .into()
}

#[derive(Debug)]
enum Returns {
    Always(DataType),
    ByArgument(fn(&DataType) -> DataType),
}

/// A scalar function. Equality and hashing use only its name.
#[derive(Debug)]
struct Function {
    name: &'static str,
    signature: Signature,
    returns: Returns,
    body: Body,
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(match &self.returns {
            Returns::Always(data_type) => data_type.clone(),
            Returns::ByArgument(of) => of(&arguments[0]),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let columns = call.args.into_iter().map(|argument| argument.into_array(call.number_rows));
        (self.body)(&columns.collect::<Result<Vec<_>>>()?).map(ColumnarValue::Array)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// Caches the last compiled pattern, format or path. The argument may differ from row to row, but rarely does.
struct Compiled<'a, T> {
    compile: fn(&'a str) -> Result<T>,
    last: Option<(&'a str, T)>,
}

impl<'a, T> Compiled<'a, T> {
    fn new(compile: fn(&'a str) -> Result<T>) -> Self {
        Self { compile, last: None }
    }

    fn get(&mut self, source: &'a str) -> Result<&mut T> {
        if self.last.as_ref().is_none_or(|(last, _)| *last != source) {
            self.last = Some((source, (self.compile)(source)?));
        }
        Ok(&mut self.last.as_mut().expect("it was just set").1)
    }
}

#[cfg(test)]
mod tests;
