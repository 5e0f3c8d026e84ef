//! `json_extract`: the value at a path such as `$.user.tags[0]`, as text.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, StringViewArray};
use datafusion::common::{exec_datafusion_err, exec_err};
use datafusion::error::Result;
use serde_json::value::RawValue;

use super::Compiled;

enum Step<'a> {
    Field(&'a str),
    Element(usize),
}

/// NULL where the text is not JSON, or has nothing or `null` at the path.
pub(super) fn extract(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    extract_each(arguments, |_, _| Ok(()))
}

/// `json_extract` for values that the query orders as text. It fails on a number, since 9 would sort after 10.
pub(super) fn extract_ordered(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    extract_each(arguments, |value, path| match value.starts_with(|it: char| it == '-' || it.is_ascii_digit()) {
        true => exec_err!(
            "json_extract gives the number {value} at `{path}` as text; to compare it, CAST it to a number, or AS text"
        ),
        false => Ok(()),
    })
}

/// `check` sees each value as it was written, and its path.
fn extract_each(arguments: &[ArrayRef], check: fn(&str, &str) -> Result<()>) -> Result<ArrayRef> {
    let mut paths = Compiled::new(|path| {
        steps(path).ok_or_else(|| exec_datafusion_err!("json_extract: `{path}` is not a path like `$.a[0][\"b c\"]`"))
    });
    let values = arguments[0].as_string_view().iter().zip(arguments[1].as_string_view()).map(|row| match row {
        (Some(json), Some(path)) if let Some(value) = value_at(json, paths.get(path)?) => {
            check(value, path).map(|()| as_text(value))
        }
        _ => Ok(None),
    });
    Ok(Arc::new(values.collect::<Result<StringViewArray>>()?))
}

fn steps(path: &str) -> Option<Vec<Step<'_>>> {
    let mut rest = path.strip_prefix('$')?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let step;
        (step, rest) = first_step(rest)?;
        steps.push(step);
    }
    Some(steps)
}

fn first_step(path: &str) -> Option<(Step<'_>, &str)> {
    if let Some(path) = path.strip_prefix('.') {
        let (name, rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
        return (!matches!(name, "" | "*")).then_some((Step::Field(name), rest));
    }
    let quoted = |open, close| path.strip_prefix(open)?.split_once(close);
    if let Some((name, rest)) = quoted("[\"", "\"]").or_else(|| quoted("['", "']")) {
        return Some((Step::Field(name), rest));
    }
    let (index, rest) = quoted("[", "]")?;
    Some((Step::Element(index.parse().ok()?), rest))
}

fn value_at<'a>(json: &'a str, path: &[Step]) -> Option<&'a str> {
    let mut json = json;
    for step in path {
        json = match *step {
            Step::Field(name) => serde_json::from_str::<BTreeMap<String, &RawValue>>(json).ok()?.remove(name)?.get(),
            Step::Element(index) => serde_json::from_str::<Vec<&RawValue>>(json).ok()?.get(index).copied()?.get(),
        };
    }
    Some(serde_json::from_str::<&RawValue>(json).ok()?.get())
}

/// A string loses its quotes. Anything else stays as it was written, so that no number is rounded.
fn as_text(value: &str) -> Option<Cow<'_, str>> {
    match value {
        "null" => None,
        text if text.starts_with('"') => serde_json::from_str(text).ok().map(Cow::Owned),
        other => Some(Cow::Borrowed(other)),
    }
}
