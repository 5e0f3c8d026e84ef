//! Runs a plan task by task, through the real codec and shuffle, and the same query in one process.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{Int64Array, RecordBatch, StringViewArray};
use datafusion::catalog::MemTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::PlanProperties;
use datafusion::physical_plan::memory::MemoryStream;
use datafusion::prelude::SessionContext;
use dfs_job_spec::{JobId, JobSpec, parse_specs};
use dfs_net::http::{Http, Listen};
use futures::TryStreamExt;

use crate::error::Result;
use crate::formats::InputFormat;
use crate::formats::tests::lines;
use crate::ids::AttemptId;
use crate::operators::fast_path::apply_fast_paths;
use crate::operators::input::{Input, OpenInput, TaskInputs};
use crate::plan::*;
use crate::shuffle::{self, ShuffleFetch, ShuffleStore, range_bounds};
use crate::source::splits::Split;
use crate::source::splits::tests::file;
use crate::source::{PinnedListing, SourceFile, Table};
use crate::sql;

/// `input` and `b` are split, `c` is cached, and `none` is empty. All have these columns.
const SOURCES: &str = "
input: &source {path: /x, format: csv, columns: 'id bigint, k bigint, s text'}
tables: {b: *source, none: *source}
cache: {c: *source}
";

/// Each table's rows, split by split.
pub(super) type Data = BTreeMap<String, Vec<RecordBatch>>;

pub(super) fn spec(rest: &str) -> JobSpec {
    parse_specs(&format!("{SOURCES}{rest}")).unwrap().remove(0)
}

fn format() -> Arc<InputFormat> {
    Arc::new(InputFormat::declared(&spec("").input.unwrap(), Vec::new()).unwrap())
}

/// Ids are unique. Keys and texts repeat, and are sometimes NULL. With every third seed, half the rows share one key.
pub(super) fn data(seed: u64, splits: usize) -> Data {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut next_id = 0;
    let mut batch = |most_rows: i64| {
        let rows = random.i64(most_rows / 3..=most_rows);
        let ids = Int64Array::from_iter_values(next_id..next_id + rows);
        next_id += rows;
        let key = |_| if seed % 3 == 2 && random.bool() { 7 } else { random.i64(-1..14) };
        let keys: Int64Array = (0..rows).map(key).map(|key| (key >= 0).then_some(key)).collect();
        let texts = [None, Some("a"), Some("é"), Some("a text too long to be inline")];
        let texts: StringViewArray = (0..rows).map(|_| texts[random.usize(..4)]).collect();
        RecordBatch::try_new(format().schema(), vec![Arc::new(ids), Arc::new(keys), Arc::new(texts)]).unwrap()
    };
    let shapes = [("input", splits, 60 / splits as i64 + 2), ("b", 2, 7), ("c", 1, 9), ("none", 1, 0)];
    shapes.map(|(name, splits, rows)| (name.to_owned(), (0..splits).map(|_| batch(rows)).collect())).into()
}

pub(super) async fn plan(spec: &JobSpec, data: &Data) -> Result<Vec<Stage>> {
    let table = |(name, batches): (&String, &Vec<RecordBatch>)| {
        let splits = vec![Split::default(); batches.len()];
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        let mut listing = PinnedListing::default();
        listing.files.push(SourceFile::in_cluster(&file("/x", 512, &[(30 * rows as u64, &[1])]).status));
        (name.clone(), Table { format: format(), listing, cached: name == "c", splits })
    };
    stages(spec, &Steps::parse(spec)?, &mut data.iter().map(table).collect(), chrono::Utc::now()).await
}

struct FromMemory {
    shuffle: shuffle::Reader,
    data: Data,
    split: usize,
    fetches: BTreeMap<usize, ShuffleFetch>,
}

impl OpenInput for FromMemory {
    fn open(
        &self,
        input: &Input,
        shape: &PlanProperties,
        context: &TaskContext,
    ) -> datafusion::error::Result<SendableRecordBatchStream> {
        let schema = shape.eq_properties.schema().clone();
        Ok(match input {
            Input::Table { name, columns, cached, .. } => {
                let batch = self.data[name][if *cached { 0 } else { self.split }].project(columns)?;
                Box::pin(MemoryStream::try_new(vec![batch], schema, None)?)
            }
            Input::Stage { stage, partitioner } => {
                self.shuffle.read(&self.fetches[stage], partitioner, schema, shape.output_ordering(), context)
            }
        })
    }
}

#[derive(Clone, Copy)]
pub(super) enum FastPaths {
    On,
    Off,
}

/// The rows of each part, as workers would give them.
pub(super) async fn run(spec: &JobSpec, data: &Data) -> Result<Vec<Vec<String>>> {
    run_with(FastPaths::On, spec, data).await
}

/// The rows of each part. Every task decodes its own plan, as if each ran on another worker, and picks each join's
/// algorithm at random.
pub(super) async fn run_with(fast_paths: FastPaths, spec: &JobSpec, data: &Data) -> Result<Vec<Vec<String>>> {
    let stages = plan(spec, data).await?;
    let dir = tempfile::tempdir()?;
    let listener = Listen::any_port().bind().await?;
    // Half the producers are fetched over HTTP. The rest count as local, under an address that nothing serves.
    let urls = [listener.url().clone(), "http://127.0.0.1:0".parse().unwrap()];
    let store = ShuffleStore::new(urls[1].clone());
    let reader =
        shuffle::Reader { http: Http::new(&Default::default())?, local: store.clone(), scratch: dir.path().into() };
    let server = tokio::spawn(listener.serve(store.routes(), async |_| Ok(())));
    let id = |stage, task| AttemptId { job: JobId("job".into()), stage, task, attempt: 0 };
    let mut bounds = Vec::new();
    let mut parts = Vec::new();
    let mut random = fastrand::Rng::with_seed(stages.len() as u64);
    for (number, stage) in stages.iter().enumerate() {
        let encoded = encode(&stage.plan)?;
        let mut samples = Vec::new();
        for (task, TaskPlan { split, partitions: reads }) in stage.tasks().into_iter().enumerate() {
            let fetch = |(input, partition): (usize, usize)| {
                let producers =
                    (0..stages[input].tasks().len()).map(|task| (id(input, task), urls[task % 2].clone())).collect();
                (
                    input,
                    ShuffleFetch {
                        range: stages[input]
                            .partitioner
                            .as_ref()
                            .unwrap()
                            .partition_range(partition, Vec::as_slice(&bounds[input])),
                        producers,
                        partition_bytes_bound: random.u64(..1000),
                    },
                )
            };
            let (split, fetches): (_, BTreeMap<_, _>) =
                (split.unwrap_or_default().1, reads.into_iter().map(fetch).collect());
            let shuffle = reader.clone();
            let data = data.clone();
            let inputs = TaskInputs(Box::new(FromMemory { shuffle, data, split, fetches: fetches.clone() }));
            // Small batches put segment boundaries inside even these few rows.
            let context =
                sql::task_context(sql::config().with_batch_size(7).with_extension(Arc::new(inputs)), Arc::default());
            let decoded = decode(&encoded, &fetches, |_| random.bool())?;
            let rows = match fast_paths {
                FastPaths::On => apply_fast_paths(decoded)?.execute(task, context)?,
                FastPaths::Off => decoded.execute(task, context)?,
            };
            match &stage.partitioner {
                None => parts.push(lines(&rows.try_collect::<Vec<_>>().await?)),
                Some(partitioner) => {
                    let (output, metrics) = shuffle::write(rows, partitioner, dir.path()).await?;
                    store.insert(id(number, task), output);
                    samples.extend(metrics.samples);
                }
            }
        }
        bounds.push(range_bounds(samples, stage.partitioner.as_ref().map_or(1, |partitioner| partitioner.partitions)));
    }
    server.abort();
    Ok(parts)
}

pub(super) async fn in_one_process(query: &str, data: &Data) -> Vec<String> {
    let context = SessionContext::new_with_state(sql::session().build());
    for (name, batches) in data {
        let table = MemTable::try_new(format().schema(), vec![batches.clone()]).unwrap();
        context.register_table(name.as_str(), Arc::new(table)).unwrap();
    }
    lines(&context.sql(query).await.unwrap().collect().await.unwrap())
}

/// Checks one query. Row order counts if it ends in `-- ordered`.
pub(super) async fn compare(query: &str, seed: u64, splits: usize, reducers: usize) {
    let case = format!("{query} (seed {seed}, {splits} splits, {reducers} reducers)");
    let data = data(seed, splits);
    let spec = spec(&format!("reducers: {reducers}\nsql: |\n  {query}"));
    let parts = run(&spec, &data).await.unwrap_or_else(|error| panic!("{case}: {error}"));
    assert_eq!(parts.len(), reducers, "{case}");
    let (mut ours, mut theirs) = (parts.concat(), in_one_process(query, &data).await);
    if !query.ends_with("-- ordered") {
        ours.sort();
        theirs.sort();
    }
    assert_eq!(ours, theirs, "{case}");
}
