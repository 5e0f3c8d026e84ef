//! Chains a spec's steps into one logical plan. In each step, `input` is a view of the step before.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;
use datafusion::catalog::view::ViewTable;
use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::SessionContext;
use dfs_job_spec::{Format, JobSpec, Output, Shuffle, Step};

use super::command_step::CommandStep;
use super::shuffle_step::{self, ShuffleNode};
use super::source_table::SourceTable;
use super::steps::{INPUT, ParsedStep, StepKind, Steps, asks_for_shuffle};
use super::{output_order, streaming};
use crate::command::Role;
use crate::error::Result;
use crate::source::Table;
use crate::sql::{self, Query};

pub(super) struct Chain {
    /// The plan up to and including each map step.
    pub(super) maps: Vec<(String, LogicalPlan)>,
    pub(super) whole: LogicalPlan,
    /// What the plan scans, by name.
    pub(super) sources: BTreeMap<String, Arc<dyn TableProvider>>,
}

impl Steps {
    pub(super) async fn build_chain(&self, spec: &JobSpec, tables: &BTreeMap<String, Table>) -> Result<Chain> {
        let provider = |(name, table): (&String, &Table)| (name.clone(), Arc::new(SourceTable::new(name, table)) as _);
        let mut scope = Scope { spec, tables: tables.iter().map(provider).collect(), last: None, pairs: false };
        let sources = scope.tables.clone();
        let mut maps = Vec::new();
        for (number, step) in self.map.iter().enumerate() {
            scope.add_step(step, Role::Map, self.may_write_bytes(number, spec)).await?;
            maps.push((step.location.clone(), scope.input()?));
        }
        let mut shuffled = asks_for_shuffle(spec);
        if shuffled {
            scope.shuffle()?;
        }
        for (number, step) in (self.map.len()..).zip(&self.reduce) {
            // The first command needs each key's rows together, unless a query has just put all rows in order.
            if step.is_command() && !shuffled {
                shuffled = true;
                if !output_order::ends_in_order_by(&scope.input()?) {
                    scope.shuffle()?;
                }
            }
            scope.add_step(step, Role::Reduce, self.may_write_bytes(number, spec)).await?;
        }
        Ok(Chain { maps, sources, whole: scope.output().map_err(|error| error.at("output"))? })
    }

    /// Whether the consumer of step `number` accepts bytes that are not UTF-8.
    fn may_write_bytes(&self, number: usize, spec: &JobSpec) -> bool {
        let output = spec.output.clone().unwrap_or_default();
        !self.partitions_before(number + 1, spec)
            && self.iter().nth(number + 1).map_or(takes_bytes(&output), ParsedStep::is_command)
    }
}

fn takes_bytes(output: &Output) -> bool {
    let has_types = matches!(output.format, Format::Jsonl | Format::Parquet);
    !has_types && !output.excel && output.encoding.is_none() && output.partition_by.is_empty()
}

/// What the next step can read.
struct Scope<'a> {
    spec: &'a JobSpec,
    tables: BTreeMap<String, Arc<dyn TableProvider>>,
    last: Option<LogicalPlan>,
    /// The last step's rows are the keys and values of a command's lines.
    pairs: bool,
}

impl Scope<'_> {
    async fn add_step(&mut self, step: &ParsedStep, role: Role, writes_bytes: bool) -> Result<()> {
        let plan = match &step.kind {
            StepKind::Query(query) => self.query(query, step).await.map_err(|error| error.at(&step.location))?,
            StepKind::Command(command) => {
                let command_step =
                    CommandStep { command, location: &step.location, role, reads_pairs: self.pairs, writes_bytes };
                command_step.plan(self.spec, self.input()?, Vec::new())?
            }
        };
        self.pairs = matches!(&step.kind, StepKind::Command(command) if command.columns.is_empty());
        self.advance(plan)
    }

    async fn query(&self, query: &Query, step: &ParsedStep) -> Result<LogicalPlan> {
        let context = SessionContext::new_with_state(sql::session().build());
        for (spelt, name) in &step.tables {
            context.register_table(TableReference::bare(spelt.as_str()), self.tables[name].clone())?;
        }
        let session = context.state();
        let plan = query.plan(&session).await?;
        // Run the analyzer now, so that a type error names the step that has it.
        session.analyzer().execute_and_check(plan.clone(), session.config_options(), |_, _| {})?;
        Ok(plan)
    }

    fn shuffle(&mut self) -> Result<()> {
        let mut node = self.shuffle_of(self.input()?)?;
        if let Some(Step::Command(command)) = &self.spec.combine {
            let location = "combine";
            let role = Role::Combine;
            let command_step = CommandStep { command, location, role, reads_pairs: self.pairs, writes_bytes: false };
            node = self.shuffle_of(command_step.plan(self.spec, self.input()?, node.order())?)?;
        }
        self.advance(node.into_plan())
    }

    fn shuffle_of(&self, input: LogicalPlan) -> Result<ShuffleNode> {
        match (&self.spec.streaming, &self.spec.shuffle) {
            (Some(settings), _) => streaming::shuffle(settings, input).map_err(|error| error.at("streaming")),
            (None, Some(shuffle)) => shuffle_step::node(shuffle, input).map_err(|error| error.at("shuffle")),
            (None, None) => shuffle_step::node(&Shuffle::default(), input),
        }
    }

    /// In plain text output, a command's lines are written unchanged.
    fn output(&self) -> Result<LogicalPlan> {
        let output = self.spec.output.clone().unwrap_or_default();
        let plain = output.format == Format::Text
            && output.delimiter.is_none()
            && !output.header
            && output.partition_by.is_empty();
        let as_type = if takes_bytes(&output) { DataType::BinaryView } else { DataType::Utf8View };
        match &self.spec.streaming {
            Some(settings) if plain => streaming::rejoin(self.input()?, &settings.output_separator, as_type),
            None if plain && self.pairs => streaming::rejoin(self.input()?, "\t", as_type),
            _ => self.input(),
        }
    }

    fn advance(&mut self, plan: LogicalPlan) -> Result<()> {
        self.tables.insert(INPUT.to_owned(), Arc::new(ViewTable::new(sql::shared(plan.clone())?, None)));
        self.last = Some(plan);
        Ok(())
    }

    fn input(&self) -> Result<LogicalPlan> {
        match &self.last {
            Some(plan) => Ok(plan.clone()),
            None => Ok(LogicalPlanBuilder::scan(INPUT, provider_as_source(self.tables[INPUT].clone()), None)?.build()?),
        }
    }
}
