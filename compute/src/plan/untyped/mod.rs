//! Prevents wrong results and obscure errors from columns that are text only because no type was inferred.

mod lineage;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::DataType;
use dfs_job_spec::JobSpec;
use regex::Regex;

use super::Steps;
use super::auto_format::{mentions, queries};
use super::chain::Chain;
use crate::error::{Result, TaskError, fatal};
use crate::formats::{InputFormat, Untyped};
use crate::source::Table;
use crate::sql;

/// Each candidate column costs a failed job one more round of planning.
const MAX_CANDIDATES: usize = 8;

type Tables = BTreeMap<String, Table>;

fn format_mut<'a>(tables: &'a mut Tables, name: &str) -> &'a mut InputFormat {
    Arc::make_mut(&mut tables.get_mut(name).expect("the name is that of a table").format)
}

/// Chains the steps, guards their untyped columns, and records in `tables` what the readers need to know.
pub(super) async fn guarded_chain(steps: &Steps, spec: &JobSpec, tables: &mut Tables) -> Result<Chain> {
    note_wildcards(spec, steps, tables);
    let mut chain = match steps.build_chain(spec, tables).await {
        Ok(chain) => chain,
        Err(error) => plan_with_types(steps, spec, tables, error).await?,
    };
    guard_comparisons(&mut chain, tables)?;
    Ok(chain)
}

/// Refuses to compare numbers or dates as text. If the sample was inconclusive, the readers check at run time.
fn guard_comparisons(chain: &mut Chain, tables: &mut Tables) -> Result<()> {
    let compared = lineage::compared(chain, tables)?;
    if !compared.json_calls.is_empty() {
        chain.whole = sql::refusing_json_numbers(chain.whole.clone(), &compared.json_calls)?;
    }
    for (table, index) in compared.columns {
        if let Some((_, name, Untyped::Mixed { reason, .. })) = tables[&table].format.untyped().find(|it| it.0 == index)
        {
            return Err(fatal!(
                "`{name}` {reason}. To compare it, you can also give its type in `columns`, or CAST it; AS text keeps \
                 the order of text"
            ));
        }
        format_mut(tables, &table).mark_as_ordered(index);
    }
    Ok(())
}

/// Lets JSON readers skip keys that the sample lacked, if the job starts with a query and uses no wildcard.
fn note_wildcards(spec: &JobSpec, steps: &Steps, tables: &mut Tables) {
    static WILDCARD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(select|distinct|all|[,.])\s*\*|\*\s*(from|except|exclude)\b|(^|\()\s*from\b")
            .expect("it is valid")
    });
    let starts_with_query = steps.iter().next().is_some_and(|first| !first.is_command());
    if starts_with_query && !queries(spec).any(|sql| WILDCARD.is_match(sql)) {
        tables.values_mut().for_each(|table| Arc::make_mut(&mut table.format).wants_every_key = false);
    }
}

/// Retries failed planning with a type for each untyped column. If that succeeds, the column was the cause: an empty
/// column simply takes any type, and for any other the error says why no type was inferred.
async fn plan_with_types(steps: &Steps, spec: &JobSpec, tables: &mut Tables, error: TaskError) -> Result<Chain> {
    let mut empty = Vec::new();
    let mut candidates = Vec::new();
    for (table, Table { format, .. }) in &*tables {
        for (index, name, untyped) in format.untyped().filter(|(_, name, _)| mentions(spec, name)) {
            match untyped {
                Untyped::Empty => empty.push((table.clone(), index)),
                Untyped::Mixed { dates, reason } if candidates.len() < MAX_CANDIDATES => {
                    let data_type = if *dates { DataType::Date32 } else { DataType::Float64 };
                    candidates.push((table.clone(), index, data_type, format!("`{name}` {reason}")));
                }
                Untyped::Unproven { .. } if candidates.len() < MAX_CANDIDATES => {
                    let reason =
                        format!("`{name}` is read as text, since the sampled rows did not show it to hold numbers");
                    candidates.push((table.clone(), index, DataType::Float64, reason));
                }
                Untyped::Mixed { .. } | Untyped::Unproven { .. } => {}
            }
        }
    }
    empty.iter().for_each(|(table, index)| format_mut(tables, table).give_type(*index, DataType::Null));
    if !empty.is_empty()
        && let Ok(chain) = steps.build_chain(spec, tables).await
    {
        return Ok(chain);
    }
    for subset in candidates.chunks(1).chain((candidates.len() > 1).then_some(&candidates[..])).collect::<Vec<_>>() {
        let mut typed = tables.clone();
        for (table, index, data_type, _) in subset {
            format_mut(&mut typed, table).give_type(*index, data_type.clone());
        }
        if steps.build_chain(spec, &typed).await.is_ok() {
            let reasons: Vec<&str> = subset.iter().map(|(.., reason)| reason.as_str()).collect();
            return Err(fatal!(
                "{}. To compute with it, you can also give its type in `columns`, or CAST it",
                reasons.join(". ")
            ));
        }
    }
    Err(error)
}
