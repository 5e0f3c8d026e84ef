//! A job's plan: first with DataFusion's operators, and then as the plain data that the scheduler needs to run it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use dfs_client::Client;
use dfs_job_spec::{Explanation, JobSpec, SplitPiece, SplitPlan, StagePlan};
use dfs_types::blocks::DataNodeInfo;
use serde::{Deserialize, Serialize};

use crate::error::{Result, fatal};
use crate::formats::{InputFormat, OutputFormat};
use crate::plan::{self, Stage, Steps, TaskPlan};
use crate::shuffle::Partitioner;
use crate::source::splits::{FileRange, Split};
use crate::source::{Pins, Table};

/// Bounded because the scheduler scans a job's stages on every event.
const MAX_STAGES: usize = 5_000;
/// Bounded because the scheduler keeps every task until the job ends.
const MAX_TASKS: usize = 2_000_000;

#[derive(Serialize, Deserialize)]
pub(crate) struct PlannedJob {
    pub(crate) stages: Vec<PlannedStage>,
    /// The approximate size of each cached table, as text.
    pub(crate) cached_bytes: BTreeMap<String, u64>,
    pub(crate) pins: Pins,
    pub(crate) format: OutputFormat,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PlannedStage {
    /// Encoded for the workers.
    pub(crate) plan: String,
    pub(crate) tables: BTreeMap<String, Arc<InputFormat>>,
    /// `None` for the last stage, which writes the output.
    pub(crate) partitioner: Option<Partitioner>,
    pub(crate) has_commands: bool,
    /// The lowest `attempts` among the stage's commands.
    pub(crate) attempts: Option<NonZeroU32>,
    pub(crate) deterministic: bool,
    pub(crate) row_limit: Option<u64>,
    pub(crate) tasks: Vec<PlannedTask>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PlannedTask {
    /// The task's file ranges, and their preferred nodes.
    pub(crate) split: Option<(Vec<FileRange>, Vec<DataNodeInfo>)>,
    /// The shuffle inputs, as `(stage, partition)`.
    pub(crate) partitions: Vec<(usize, usize)>,
}

/// A plan that still has its operators, and so never leaves the planner's process.
pub(super) struct PhysicalJobPlan {
    tables: BTreeMap<String, Table>,
    stages: Vec<(Stage, Vec<TaskPlan>)>,
    format: OutputFormat,
    now: DateTime<Utc>,
}

impl PhysicalJobPlan {
    pub(super) async fn new(client: &Client, spec: &JobSpec, pins: &Pins) -> Result<Self> {
        let steps = Steps::parse(spec)?;
        let mut tables = plan::find_tables(client, spec, &steps, pins).await?;
        let stages = plan::stages(spec, &steps, &mut tables, pins.now()).await?;
        let schema = stages.last().expect("every plan has a last stage").plan.schema();
        let format =
            OutputFormat::new(&spec.output.clone().unwrap_or_default(), &schema).map_err(|e| e.at("output"))?;
        let count = |stage: &Stage| stage.plan.properties().output_partitioning().partition_count();
        let tasks: usize = stages.iter().map(count).sum();
        if stages.len() > MAX_STAGES {
            return Err(fatal!("a job has at most {MAX_STAGES} stages, and this has {}; split it", stages.len()));
        } else if tasks > MAX_TASKS {
            return Err(fatal!(
                "a job has at most {MAX_TASKS} tasks, and this has {tasks}; raise `split_size`, or lower `reducers`"
            ));
        }
        let tasks: Vec<_> = stages.iter().map(Stage::tasks).collect();
        Ok(Self { tables, stages: stages.into_iter().zip(tasks).collect(), format, now: pins.now() })
    }

    pub(super) fn finish(self) -> Result<PlannedJob> {
        let stages = self.stages.iter().map(|(stage, tasks)| self.encode(stage, tasks)).collect::<Result<_>>()?;
        let cached = self.tables.iter().filter(|(_, table)| table.cached);
        let cached_bytes = cached.map(|(name, table)| (name.clone(), table.bytes())).collect();
        let mut pins = Pins::at(self.now);
        pins.listings.extend(self.tables.into_iter().map(|(name, table)| (name, table.listing)));
        Ok(PlannedJob { stages, cached_bytes, pins, format: self.format })
    }

    fn encode(&self, stage: &Stage, tasks: &[TaskPlan]) -> Result<PlannedStage> {
        let task = |task: &TaskPlan| PlannedTask {
            split: self.split_of(task).map(|split| (split.ranges.clone(), split.nodes.clone())),
            partitions: task.partitions.clone(),
        };
        let table = |name: &str| (name.to_owned(), self.tables[name].format.clone());
        Ok(PlannedStage {
            plan: plan::encode(&stage.plan)?,
            tables: stage.tables().into_iter().map(table).collect(),
            partitioner: stage.partitioner.clone(),
            has_commands: stage.commands().next().is_some(),
            attempts: stage.commands().filter_map(|command| command.attempts).min(),
            deterministic: stage.is_deterministic()?,
            row_limit: stage.row_limit,
            tasks: tasks.iter().map(task).collect(),
        })
    }

    pub(super) fn explain(&self, spec: &JobSpec) -> Result<Explanation> {
        let explain = |(stage, tasks): &(Stage, Vec<TaskPlan>)| {
            let output = || format!("the output, in {} part{}", tasks.len(), if tasks.len() == 1 { "" } else { "s" });
            let is_map = tasks.iter().any(|task| task.split.is_some() || task.partitions.is_empty());
            let splits = tasks.iter().enumerate().filter_map(|(n, task)| Some(split_plan(n, self.split_of(task)?)));
            Ok(StagePlan {
                kind: if is_map { "map" } else { "reduce" }.to_owned(),
                inputs: tasks.iter().flat_map(|task| &task.partitions).map(|(stage, _)| *stage).collect(),
                tasks: tasks.len(),
                operators: stage.describe_operators()?,
                writes: stage.describe_partitioner().unwrap_or_else(output),
                splits: splits.collect(),
            })
        };
        let stages = self.stages.iter().map(explain).collect::<Result<_>>()?;
        Ok(Explanation { name: spec.shown_name().to_owned(), stages })
    }

    fn split_of(&self, task: &TaskPlan) -> Option<&Split> {
        task.split.as_ref().map(|(table, number)| &self.tables[table].splits[*number])
    }
}

fn split_plan(task: usize, split: &Split) -> SplitPlan {
    let piece = |at: &FileRange| SplitPiece { path: at.file.path.clone(), offset: at.start, length: at.end - at.start };
    SplitPlan {
        task,
        pieces: split.ranges.iter().map(piece).collect(),
        nodes: split.nodes.iter().map(|node| format!("{}:{}", node.host, node.data_port)).collect(),
    }
}
