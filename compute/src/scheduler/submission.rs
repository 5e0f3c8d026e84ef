//! From a spec to a job that is ready to run, or to an explanation of it. Nothing is written until every check passed.

use std::collections::BTreeMap;

use dfs_client::Client;
use dfs_protocol::jobs::{
    Counters, Explanation, JobReport, JobSpec, JobState, SplitPiece, SplitPlan, StagePlan, StageReport,
};
use dfs_protocol::{DfsPath, Trace};

use super::cache_copies;
use super::job::Job;
use super::job_files::Record;
use super::stage::{Nature, StageRun};
use super::task::{Task, stage_report};
use crate::fault::{Result, fatal};
use crate::formats::OutputFormat;
use crate::messages::{CachedFile, CommandSetup, Sink, StageSpec, TableSpec};
use crate::plan::{self, Stage, Steps, Table, TaskPlan};

/// A hashed table takes several times the memory of its file, and must leave room for the rest of the task.
const MEMORY_PER_CACHED_BYTE: u64 = 4;
const DEFAULT_ATTEMPTS: usize = 4;

pub(super) struct Planned {
    tables: BTreeMap<String, Table>,
    stages: Vec<Stage>,
    format: OutputFormat,
}

impl Planned {
    /// `cache` holds the versions of cached tables that an earlier submission settled.
    pub(super) async fn new(
        client: &Client,
        spec: &JobSpec,
        cache: &BTreeMap<String, Vec<CachedFile>>,
    ) -> Result<Self> {
        let steps = Steps::parse(spec)?;
        let mut tables = plan::find_tables(client, spec, &steps, cache).await?;
        let stages = plan::stages(spec, &steps, &mut tables).await?;
        let schema = stages.last().expect("every plan has a last stage").plan.schema();
        let format =
            OutputFormat::new(&spec.output.clone().unwrap_or_default(), &schema).map_err(|e| e.at("output"))?;
        Ok(Self { tables, stages, format })
    }

    pub(super) fn check_cache_fits(&self, memory: u64) -> Result<()> {
        let cached = || self.tables.iter().filter(|(_, table)| table.cached);
        let (total, room) = (cached().map(|(_, table)| table.bytes()).sum::<u64>(), memory / MEMORY_PER_CACHED_BYTE);
        match cached().max_by_key(|(_, table)| table.bytes()) {
            Some((name, _)) if total > room => Err(fatal!(
                "cache.{name}: {total} bytes are cached, and the smallest worker has memory for {room}; move it to `tables`"
            )),
            _ => Ok(()),
        }
    }

    pub(super) async fn settle_cache(
        &self,
        submitter: &Client,
        scheduler: &Client,
    ) -> Result<BTreeMap<String, Vec<CachedFile>>> {
        let mut cache: BTreeMap<String, Vec<CachedFile>> = BTreeMap::new();
        for (name, table) in self.tables.iter().filter(|(_, table)| table.cached) {
            let copies = cache.entry(name.clone()).or_default();
            for file in &table.files {
                copies.push(cache_copies::settle(submitter, scheduler, file).await?);
            }
        }
        Ok(cache)
    }

    pub(super) fn job(&self, record: &Record, attempts_dir: &DfsPath) -> Result<Job> {
        let table = |name: &str| {
            (
                name.to_owned(),
                TableSpec { format: self.tables[name].format.clone(), cached: record.cache.get(name).cloned() },
            )
        };
        let run = |stage: &Stage| {
            let part = || Sink::Part { dir: attempts_dir.clone(), format: self.format.clone() };
            let spec = StageSpec {
                user: record.user.clone(),
                request: Trace::current().map(|trace| trace.id),
                plan: plan::encode(&stage.plan)?,
                tables: stage.tables().into_iter().map(table).collect(),
                sink: stage.routing.clone().map_or_else(part, Sink::Shuffle),
                commands: stage.commands().next().map(|_| self.command_setup(record)),
            };
            let (repeatable, speculate) = (stage.is_repeatable()?, record.spec.speculate.unwrap_or(true));
            let attempts = stage.commands().filter_map(|command| command.attempts).min();
            let most_failures = attempts.map_or(DEFAULT_ATTEMPTS, |attempts| attempts.get() as usize);
            let nature = Nature { repeatable, speculate, most_failures, enough_rows: stage.enough_rows };
            Ok(StageRun::new(spec, nature, self.tasks(stage)))
        };
        Ok(Job::new(heading(record), self.stages.iter().map(run).collect::<Result<_>>()?))
    }

    fn command_setup(&self, Record { spec, files, .. }: &Record) -> CommandSetup {
        let reducers = if let [_, .., last] = &self.stages[..] { last.tasks().len() } else { 0 };
        let settings = ["mapreduce_job_reduces", "mapred_reduce_tasks"].map(|name| (name.into(), reducers.to_string()));
        let params = spec.params.iter().map(|(name, value)| (name.clone(), value.to_string()));
        CommandSetup { variables: params.chain(settings).collect(), files: files.clone() }
    }

    pub(super) fn explain(&self, spec: &JobSpec) -> Explanation {
        let explain = |stage: &Stage| {
            let tasks = self.tasks(stage);
            let output = || format!("the output, in {} part{}", tasks.len(), if tasks.len() == 1 { "" } else { "s" });
            let StageReport { kind, inputs, .. } = stage_report(&tasks);
            StagePlan {
                kind,
                inputs,
                tasks: tasks.len(),
                operators: stage.describe_operators(),
                writes: stage.describe_routing().unwrap_or_else(output),
                splits: tasks.iter().enumerate().filter_map(split_plan).collect(),
            }
        };
        Explanation { name: name(spec), stages: self.stages.iter().map(explain).collect() }
    }

    fn tasks(&self, stage: &Stage) -> Vec<Task> {
        let task = |TaskPlan { split, parts }| {
            let split = split.map(|(table, number)| self.tables[&table].splits[number].clone());
            Task { split, parts, attempts: Vec::new() }
        };
        stage.tasks().into_iter().map(task).collect()
    }
}

fn split_plan((number, task): (usize, &Task)) -> Option<SplitPlan> {
    let split = task.split.as_ref()?;
    let pieces = split.ranges.iter();
    Some(SplitPlan {
        task: number,
        pieces: pieces
            .map(|at| SplitPiece { path: at.path.clone(), offset: at.start, length: at.end - at.start })
            .collect(),
        nodes: split.nodes.iter().map(|node| format!("{}:{}", node.host, node.data_port)).collect(),
    })
}

fn name(spec: &JobSpec) -> String {
    spec.name.clone().unwrap_or_else(|| "job".to_owned())
}

/// The report of a job that has done nothing yet.
pub(super) fn heading(record: &Record) -> JobReport {
    JobReport {
        id: record.id.clone(),
        name: name(&record.spec),
        user: record.user.name.clone(),
        state: JobState::Running,
        error: None,
        output: record.output.clone(),
        submitted: record.submitted,
        finished: None,
        stages: Vec::new(),
        counters: Counters::default(),
        bad_record_samples: Vec::new(),
    }
}
