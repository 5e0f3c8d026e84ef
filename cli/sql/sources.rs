//! Builds the source for a path that a query names as a table.

use std::str::FromStr;

use anyhow::Context;
use dfs_client::jobs::{Source, parse_specs};
use serde_json::{Value, json};

/// A key of a source, and its value.
#[derive(Clone)]
pub(super) struct Setting(String, Value);

impl FromStr for Setting {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (key, value) = text.split_once('=').context("write it as KEY=VALUE")?;
        let value = match key {
            "path" => anyhow::bail!("the query names the paths"),
            "header" | "multiline" => Value::Bool(value.parse()?),
            "skip" => value.parse::<u32>()?.into(),
            "with" => value.split(',').collect(),
            _ => value.into(),
        };
        Ok(Self(key.to_owned(), value))
    }
}

/// The format is `auto`, unless `settings` say otherwise.
pub(super) fn for_path(path: &str, settings: &[Setting]) -> anyhow::Result<Source> {
    let mut source = json!({"path": path, "format": "auto", "null_value": []});
    for Setting(key, value) in settings {
        match source[key].as_array_mut() {
            Some(list) if key == "null_value" => list.push(value.clone()),
            _ => source[key] = value.clone(),
        }
    }
    // Parse it as a spec, so that a misspelt key gets the spec parser's suggestion.
    let specs = parse_specs(&json!({"input": source}).to_string()).context("--source")?;
    specs.into_iter().next().and_then(|spec| spec.input).context("the source is missing")
}
