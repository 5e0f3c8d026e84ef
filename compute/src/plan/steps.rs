//! A spec's steps, parsed and checked as far as can be done without looking at any file.

use std::collections::BTreeSet;

use dfs_job_spec::{Command, JobSpec, Step, suggestion};

use super::streaming;
use crate::error::{Result, fatal};
use crate::source::NamedSource;
use crate::sql::parse::expanded_size;
use crate::sql::{Query, match_name};

pub(super) const INPUT: &str = "input";
/// Each step is planned with all those before it, so the time grows with the square of their number.
const MAX_STEPS: usize = 200;
/// For scale: a thousand unions, each of a join, come to 3,000.
const MAX_EXPANDED_SIZE: u64 = 10_000;

pub(crate) struct Steps {
    pub(super) map: Vec<ParsedStep>,
    pub(super) reduce: Vec<ParsedStep>,
    /// The sources that some step reads.
    read: BTreeSet<String>,
}

pub(super) struct ParsedStep {
    /// The step's location in the spec, such as `map, step 2`.
    pub(super) location: String,
    pub(super) kind: StepKind,
    /// Each table that the step names: as the step spells it, and as the spec does.
    pub(super) tables: Vec<(String, String)>,
}

pub(super) enum StepKind {
    Query(Box<Query>),
    Command(Command),
}

impl ParsedStep {
    pub(super) fn is_command(&self) -> bool {
        matches!(self.kind, StepKind::Command(_))
    }

    fn reads_input(&self) -> bool {
        self.is_command() || self.tables.iter().any(|(_, name)| name == INPUT)
    }
}

impl Steps {
    pub(crate) fn parse(spec: &JobSpec) -> Result<Self> {
        check_outline(spec)?;
        let map = parse_steps("map", &spec.map, spec)?;
        let reduce = match &spec.sql {
            Some(sql) => parse_steps("sql", &[Step::Sql(sql.clone())], spec)?,
            None => parse_steps("reduce", &spec.reduce, spec)?,
        };
        let all: Vec<&ParsedStep> = map.iter().chain(&reduce).collect();
        check_size(&all)?;
        let only_sorts = |step: &&&ParsedStep| matches!(&step.kind, StepKind::Query(query) if query.only_sorts());
        if let Some(step) = all.iter().rev().skip(1).find(only_sorts) {
            return Err(fatal!(
                "{}: ORDER BY without LIMIT has no effect before the last step; move it there",
                step.location
            ));
        }
        let named = all.iter().flat_map(|step| &step.tables).map(|(_, name)| name.clone());
        let mut read: BTreeSet<String> = named.filter(|name| name != INPUT).collect();
        // In later steps `input` means the previous step, so only the first can read the source.
        let shuffles_source = map.is_empty() && asks_for_shuffle(spec);
        if shuffles_source || all.first().is_none_or(|first| first.reads_input()) {
            spec.input.as_ref().ok_or_else(|| fatal!("`input` is missing"))?;
            read.insert(INPUT.to_owned());
        }
        Ok(Self { map, reduce, read })
    }

    pub(super) fn sources<'a>(&self, spec: &'a JobSpec) -> Vec<NamedSource<'a>> {
        let feeds_command = self.iter().next().is_some_and(ParsedStep::is_command) && !self.partitions_before(0, spec);
        let input = spec.input.iter().map(|source| NamedSource {
            name: INPUT,
            location: INPUT.into(),
            source,
            cached: false,
            feeds_command,
        });
        let others = [("tables", &spec.tables, false), ("cache", &spec.cache, true)].into_iter();
        let others = others.flat_map(|(key, sources, cached)| {
            sources.iter().map(move |(name, source)| NamedSource {
                name,
                location: format!("{key}.{name}"),
                source,
                cached,
                feeds_command: false,
            })
        });
        input.chain(others).filter(|named| self.read.contains(named.name)).collect()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &ParsedStep> {
        self.map.iter().chain(&self.reduce)
    }

    /// Whether the `shuffle.partition` expression reads the rows just before step `index` does.
    pub(super) fn partitions_before(&self, index: usize, spec: &JobSpec) -> bool {
        index == self.map.len() && spec.shuffle.as_ref().is_some_and(|shuffle| shuffle.partition.is_some())
    }
}

/// Whether rows are shuffled right after `map`, whatever `reduce` needs.
pub(super) fn asks_for_shuffle(spec: &JobSpec) -> bool {
    spec.shuffle.is_some() || spec.combine.is_some() || (spec.streaming.is_some() && spec.reducers != Some(0))
}

fn check_outline(spec: &JobSpec) -> Result<()> {
    if spec.map.len() + spec.reduce.len() > MAX_STEPS {
        return Err(fatal!("a job has at most {MAX_STEPS} steps; split it into several"));
    } else if spec.sql.is_some() && !(spec.map.is_empty() && spec.reduce.is_empty() && spec.combine.is_none()) {
        return Err(fatal!("`sql` stands instead of `map`, `combine` and `reduce`, not beside them"));
    } else if matches!(spec.combine, Some(Step::Sql(_))) {
        return Err(fatal!("combine: write it as {{run: COMMAND}}; SQL aggregates are combined without being asked"));
    } else if spec.streaming.is_some() && spec.shuffle.is_some() {
        return Err(fatal!("`streaming` has its own `partition` and `sort`, instead of `shuffle`"));
    }
    spec.streaming.iter().try_for_each(streaming::check).map_err(|error| error.at("streaming"))?;
    let mut names = BTreeSet::from([INPUT]);
    match spec.tables.keys().chain(spec.cache.keys()).find(|name| !names.insert(name)) {
        Some(name) => Err(fatal!("two sources are called `{name}`")),
        None => Ok(()),
    }
}

/// Limits the expanded size: two dozen CTEs or steps that each read the previous one twice expand to millions of
/// SELECTs.
fn check_size(steps: &[&ParsedStep]) -> Result<()> {
    let mut size = 1;
    for step in steps {
        size = match &step.kind {
            StepKind::Query(query) => expanded_size(query.syntax(), INPUT, size),
            StepKind::Command(_) => size + 1,
        };
        if size > MAX_EXPANDED_SIZE {
            return Err(fatal!(
                "{}: a job has at most {MAX_EXPANDED_SIZE} SELECTs and tables, where a CTE or a step counts each time \
                 that it is read; write the shared rows with one job, and read them in the next",
                step.location
            ));
        }
    }
    Ok(())
}

fn parse_steps(key: &str, steps: &[Step], spec: &JobSpec) -> Result<Vec<ParsedStep>> {
    let known = || spec.tables.keys().chain(spec.cache.keys()).map(String::as_str).chain([INPUT]);
    let look_up = |spelt: String| match match_name(&spelt, known()) {
        Some(name) => Ok((spelt, name.to_owned())),
        None => Err(fatal!("unknown table `{spelt}`{}", suggestion(&spelt, known()))),
    };
    let parse_step = |(index, step): (usize, &Step)| {
        let location = if steps.len() == 1 { key.to_owned() } else { format!("{key}, step {}", index + 1) };
        let sql = match step {
            Step::Command(command) => {
                return Ok(ParsedStep { location, kind: StepKind::Command(command.clone()), tables: vec![] });
            }
            Step::Sql(sql) => sql,
        };
        let query = Query::parse(sql, spec).map_err(|error| match error {
            _ if key != "sql" && looks_like_command(sql) => {
                fatal!("{location}: {error}; write a command as {{run: ...}}")
            }
            _ => error.at(&location),
        })?;
        let tables =
            query.tables()?.into_iter().map(look_up).collect::<Result<_>>().map_err(|error| error.at(&location))?;
        Ok(ParsedStep { location, kind: StepKind::Query(Box::new(query)), tables })
    };
    steps.iter().enumerate().map(parse_step).collect()
}

fn looks_like_command(text: &str) -> bool {
    !text.split_whitespace().any(|word| word.eq_ignore_ascii_case("select") || word.eq_ignore_ascii_case("from"))
}
