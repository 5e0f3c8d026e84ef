//! Planners: the scheduler's child processes, in which specs are parsed and planned.
//!
//! A short query can take any amount of time, memory or stack to plan, and only a process can be stopped wherever it
//! is. So the scheduler itself never looks into a query. `pool` gives requests their turns, `process` watches one child
//! and kills it at a limit, `child` is what runs in there, and `planned` is the plain data that comes back.
//!
//! Each message is a line of JSON on the child's standard input or output.

mod child;
mod planned;
mod pool;
mod process;

use std::collections::BTreeMap;

pub use child::run_planner;
use dfs_protocol::TraceId;
use dfs_protocol::jobs::JobSpec;
use dfs_protocol::security::Identity;
pub(crate) use planned::{PlannedJob, PlannedStage, PlannedTask};
pub(crate) use pool::PlannerPool;
pub use process::PlanningLimits;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::messages::CachedFile;

#[derive(Serialize, Deserialize)]
struct Request {
    work: Work,
    /// Whose rights the files are read with.
    user: Identity,
    /// The leader first.
    namenodes: Vec<Url>,
    /// Lasts minutes. A planner is never given the secret.
    token: Option<String>,
    trace: TraceId,
}

/// The answer to each is a `Result` of the type that it names.
#[derive(Serialize, Deserialize)]
enum Work {
    /// Gives a `JobSpec`.
    Parse(String),
    /// Gives an `Explanation`.
    Explain(JobSpec),
    /// Gives a [`PlannedJob`]. It comes with the versions of cached tables that an earlier submission settled.
    Plan(JobSpec, BTreeMap<String, Vec<CachedFile>>),
}
