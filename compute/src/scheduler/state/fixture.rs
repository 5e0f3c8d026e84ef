//! Jobs and workers for the state machine's tests.

use dfs_job_spec::JobSpec;
use dfs_types::blocks::DataNodeInfo;

use super::*;
use crate::messages::{Sink, StageSpec};
use crate::scheduler::job_files::JobRecord;
use crate::scheduler::stage::{StagePolicy, StageState};
use crate::scheduler::submission::initial_report;
use crate::scheduler::task::Task;
use crate::shuffle::{PartitionRule, Partitioner};
use crate::source::SourceFile;
use crate::source::splits::tests::file;
use crate::source::splits::{FileRange, Split};

pub(super) const WAIT: Millis = 3000;
pub(super) const DEAD_AFTER: Millis = 60_000;
pub(super) const STRAGGLER_AFTER: Millis = 10_000;
pub(super) const TIMING: Timing =
    Timing { dead_after: DEAD_AFTER, locality_wait: Some(WAIT), straggler_after: STRAGGLER_AFTER };
pub(super) const PLAIN: StagePolicy =
    StagePolicy { deterministic: true, speculate: true, max_failures: 4, row_limit: None };

pub(super) fn worker(node: &DataNodeInfo, slots: usize) -> WorkerInfo {
    let url = format!("http://worker-{}", node.data_port).parse().unwrap();
    WorkerInfo { url, datanode: node.id, rack: node.rack.clone(), slots, memory: 1 }
}

/// A map task with this `policy` for each list of `preferred_nodes`, then `reducers` reduce tasks. The user is `name`
/// up to its first dash.
pub(super) fn job(name: &str, preferred_nodes: Vec<Vec<DataNodeInfo>>, reducers: usize, policy: StagePolicy) -> Job {
    let user = name.split('-').next().unwrap().to_owned();
    let range = FileRange { file: SourceFile::in_cluster(&file("/in", 512, &[(1, &[])]).status), start: 0, end: 1 };
    let map = |nodes| Task {
        split: Some(Split { ranges: vec![range.clone()], nodes }),
        shuffle_inputs: vec![],
        attempts: vec![],
    };
    let reduce = |partition| Task { split: None, shuffle_inputs: vec![(0, partition)], attempts: vec![] };
    let stage = |policy, tasks| {
        let sink = Sink::Shuffle(Partitioner {
            rule: PartitionRule::Hash,
            partitions: reducers,
            keys: vec![],
            data_columns: 0,
        });
        StageState::new(
            StageSpec {
                user: (&user).into(),
                request: None,
                plan: String::new(),
                tables: BTreeMap::new(),
                sink,
                commands: None,
            },
            policy,
            tasks,
        )
    };
    let mut stages = vec![stage(policy, preferred_nodes.into_iter().map(map).collect())];
    if reducers > 0 {
        stages.push(stage(PLAIN, (0..reducers).map(reduce).collect()));
    }
    let id = JobId(name.into());
    let output = "/out".parse().unwrap();
    let record = JobRecord {
        id,
        user: (&user).into(),
        submitted: 0,
        spec: JobSpec::default(),
        text: None,
        output,
        replaces: None,
        partitions: BTreeMap::new(),
        pins: None,
        cache: BTreeMap::new(),
        files: Vec::new(),
        key: None,
    };
    Job::new(initial_report(&record), stages)
}
