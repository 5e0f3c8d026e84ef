//! Chooses the format of a source that names none: text if the job can read it as text, and otherwise `auto`.

use std::collections::BTreeMap;

use dfs_client::Client;
use dfs_job_spec::{Format, JobSpec, Step};

use super::steps::INPUT;
use super::{Steps, sources};
use crate::error::{Result, TaskError};
use crate::formats::OutputFormat;
use crate::source::{Pins, Table};

/// Looks up the sources that the steps name. `pins` has the files of those whose version is already fixed.
pub(crate) async fn find_tables(
    client: &Client,
    spec: &JobSpec,
    steps: &Steps,
    pins: &Pins,
) -> Result<BTreeMap<String, Table>> {
    if !pins.listings.is_empty() {
        let was_auto = |name: &str| pins.listings.get(name).is_some_and(|listing| listing.auto_format);
        return sources::find_tables(client, &with_auto(spec, was_auto), steps, pins).await;
    }
    let as_text = sources::find_tables(client, spec, steps, pins).await;
    if steps.sources(spec).iter().all(|named| named.source.format.is_some()) {
        return as_text;
    }
    match &as_text {
        Ok(tables) if can_read(spec, steps, tables).await => return as_text,
        Ok(_) | Err(TaskError::Fatal(_)) => {}
        Err(_) => return as_text,
    }
    let by_name = sources::find_tables(client, &with_auto(spec, |_| true), steps, pins).await;
    match (&as_text, &by_name) {
        _ if !mentions(spec, "line") => return by_name,
        (_, Ok(tables)) if can_read(spec, steps, tables).await => return by_name,
        (Ok(text), Ok(auto)) => {
            for (name, lines) in text {
                let mixed = auto.clone().into_iter().chain([(name.clone(), lines.clone())]).collect();
                if can_read(spec, steps, &mixed).await {
                    return Ok(mixed);
                }
            }
        }
        _ => {}
    }
    // Prefer the text result: a query written for lines has some other error, which "unknown column `line`" would hide.
    as_text.or(by_name)
}

/// The spec, with `format: auto` for the `chosen` among the sources that name no format.
fn with_auto(spec: &JobSpec, chosen: impl Fn(&str) -> bool) -> JobSpec {
    let mut auto = spec.clone();
    let named = auto.tables.iter_mut().chain(&mut auto.cache).map(|(name, source)| (name.as_str(), source));
    for (_, source) in named.chain(auto.input.iter_mut().map(|input| (INPUT, input))).filter(|(name, _)| chosen(name)) {
        source.format.get_or_insert(Format::Auto);
    }
    auto
}

async fn can_read(spec: &JobSpec, steps: &Steps, tables: &BTreeMap<String, Table>) -> bool {
    let Ok(chain) = steps.build_chain(spec, tables).await else { return false };
    OutputFormat::new(&spec.output.clone().unwrap_or_default(), chain.whole.schema().as_arrow()).is_ok()
}

pub(super) fn queries(spec: &JobSpec) -> impl Iterator<Item = &String> {
    let steps = spec.map.iter().chain(&spec.reduce);
    steps.filter_map(|step| if let Step::Sql(sql) = step { Some(sql) } else { None }).chain(&spec.sql)
}

/// Whether some query has this name in it, in any letter case.
pub(super) fn mentions(spec: &JobSpec, name: &str) -> bool {
    let name = name.to_lowercase();
    let is_in_name = |it: char| it.is_alphanumeric() || it == '_';
    queries(spec).map(|sql| sql.to_lowercase()).any(|sql| {
        let stands_alone =
            |at: usize| !sql[..at].ends_with(is_in_name) && !sql[at + name.len()..].starts_with(is_in_name);
        sql.match_indices(&name).any(|(at, _)| stands_alone(at))
    })
}
