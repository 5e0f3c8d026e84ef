//! A spec's steps, parsed and checked as far as can be done without looking at any file.

use std::collections::BTreeSet;

use dfs_protocol::jobs::{Command, JobSpec, Source, Step, suggestion};

use super::streaming;
use crate::fault::{Result, fatal};
use crate::sql::parse::expanded_size;
use crate::sql::{Query, match_name};

pub(super) const INPUT: &str = "input";
/// Each step is planned with all those before it, so the time grows with the square of their number.
const MAX_STEPS: usize = 200;
/// A thousand unions, each of a join, come to 3,000.
const MAX_EXPANDED_SIZE: u64 = 10_000;

pub(crate) struct Steps {
    pub(super) map: Vec<Link>,
    pub(super) reduce: Vec<Link>,
    /// The sources that some step reads.
    read: BTreeSet<String>,
}

pub(super) struct Link {
    /// Where it stands in the spec, such as `map, step 2`.
    pub(super) place: String,
    pub(super) action: Action,
    /// Each table that it names: as it is spelt there, and as the spec spells it.
    pub(super) tables: Vec<(String, String)>,
}

pub(super) enum Action {
    Query(Box<Query>),
    Command(Command),
}

pub(super) struct NamedSource<'a> {
    pub(super) name: &'a str,
    pub(super) place: String,
    pub(super) source: &'a Source,
    pub(super) cached: bool,
    /// Its rows go straight to a command, so they need not be text.
    pub(super) to_command: bool,
}

impl Link {
    pub(super) fn is_command(&self) -> bool {
        matches!(self.action, Action::Command(_))
    }

    fn reads_input(&self) -> bool {
        self.is_command() || self.tables.iter().any(|(_, name)| name == INPUT)
    }
}

impl Steps {
    pub(crate) fn parse(spec: &JobSpec) -> Result<Self> {
        check_outline(spec)?;
        let map = links("map", &spec.map, spec)?;
        let reduce = match &spec.sql {
            Some(sql) => links("sql", &[Step::Sql(sql.clone())], spec)?,
            None => links("reduce", &spec.reduce, spec)?,
        };
        let all: Vec<&Link> = map.iter().chain(&reduce).collect();
        check_size(&all)?;
        let only_sorts = |link: &&&Link| matches!(&link.action, Action::Query(query) if query.only_sorts());
        if let Some(link) = all.iter().rev().skip(1).find(only_sorts) {
            return Err(fatal!(
                "{}: ORDER BY without LIMIT has no effect before the last step; move it there",
                link.place
            ));
        }
        let named = all.iter().flat_map(|link| &link.tables).map(|(_, name)| name.clone());
        let mut read: BTreeSet<String> = named.filter(|name| name != INPUT).collect();
        // Later steps mean the step before by `input`, so only the first can read the source.
        let shuffles_source = map.is_empty() && asks_for_shuffle(spec);
        if shuffles_source || all.first().is_none_or(|first| first.reads_input()) {
            spec.input.as_ref().ok_or_else(|| fatal!("`input` is missing"))?;
            read.insert(INPUT.to_owned());
        }
        Ok(Self { map, reduce, read })
    }

    pub(super) fn sources<'a>(&self, spec: &'a JobSpec) -> Vec<NamedSource<'a>> {
        let to_command = self.links().next().is_some_and(Link::is_command) && !self.partitions_before(0, spec);
        let input = spec.input.iter().map(|source| NamedSource {
            name: INPUT,
            place: INPUT.into(),
            source,
            cached: false,
            to_command,
        });
        let others = [("tables", &spec.tables, false), ("cache", &spec.cache, true)].into_iter();
        let others = others.flat_map(|(key, sources, cached)| {
            sources.iter().map(move |(name, source)| NamedSource {
                name,
                place: format!("{key}.{name}"),
                source,
                cached,
                to_command: false,
            })
        });
        input.chain(others).filter(|named| self.read.contains(named.name)).collect()
    }

    pub(super) fn links(&self) -> impl Iterator<Item = &Link> {
        self.map.iter().chain(&self.reduce)
    }

    /// Whether the SQL of `shuffle.partition` sees the rows just before the link with this number does.
    pub(super) fn partitions_before(&self, link: usize, spec: &JobSpec) -> bool {
        link == self.map.len() && spec.shuffle.as_ref().is_some_and(|shuffle| shuffle.partition.is_some())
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
    spec.streaming.iter().try_for_each(streaming::check).map_err(|fault| fault.at("streaming"))?;
    let mut names = BTreeSet::from([INPUT]);
    match spec.tables.keys().chain(spec.cache.keys()).find(|name| !names.insert(name)) {
        Some(name) => Err(fatal!("two sources are called `{name}`")),
        None => Ok(()),
    }
}

/// Two dozen CTEs or steps that each read the last twice stand for millions of SELECTs.
fn check_size(links: &[&Link]) -> Result<()> {
    let mut size = 1;
    for link in links {
        size = match &link.action {
            Action::Query(query) => expanded_size(query.syntax(), INPUT, size),
            Action::Command(_) => size + 1,
        };
        if size > MAX_EXPANDED_SIZE {
            return Err(fatal!(
                "{}: a job has at most {MAX_EXPANDED_SIZE} SELECTs and tables, where a CTE or a step counts each time \
                 that it is read; write the shared rows with one job, and read them in the next",
                link.place
            ));
        }
    }
    Ok(())
}

fn links(key: &str, steps: &[Step], spec: &JobSpec) -> Result<Vec<Link>> {
    let known = || spec.tables.keys().chain(spec.cache.keys()).map(String::as_str).chain([INPUT]);
    let look_up = |spelt: String| match match_name(&spelt, known()) {
        Some(name) => Ok((spelt, name.to_owned())),
        None => Err(fatal!("unknown table `{spelt}`{}", suggestion(&spelt, known()))),
    };
    let link = |(index, step): (usize, &Step)| {
        let place = if steps.len() == 1 { key.to_owned() } else { format!("{key}, step {}", index + 1) };
        let sql = match step {
            Step::Command(command) => {
                return Ok(Link { place, action: Action::Command(command.clone()), tables: vec![] });
            }
            Step::Sql(sql) => sql,
        };
        let query = Query::parse(sql, spec).map_err(|fault| match fault {
            _ if key != "sql" && looks_like_command(sql) => fatal!("{place}: {fault}; write a command as {{run: ...}}"),
            _ => fault.at(&place),
        })?;
        let tables =
            query.tables()?.into_iter().map(look_up).collect::<Result<_>>().map_err(|fault| fault.at(&place))?;
        Ok(Link { place, action: Action::Query(Box::new(query)), tables })
    };
    steps.iter().enumerate().map(link).collect()
}

fn looks_like_command(text: &str) -> bool {
    !text.split_whitespace().any(|word| word.eq_ignore_ascii_case("select") || word.eq_ignore_ascii_case("from"))
}
