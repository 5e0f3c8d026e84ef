//! The ids of workers and task attempts.

use std::fmt;

use dfs_job_spec::JobId;
use serde::{Deserialize, Serialize};

/// Names one registration of a worker. Drawn at random, so that no scheduler takes another's worker for its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct WorkerId(pub(crate) u64);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct AttemptId {
    pub(crate) job: JobId,
    pub(crate) stage: usize,
    pub(crate) task: usize,
    pub(crate) attempt: usize,
}

impl AttemptId {
    /// The name of the attempt's output and log files, which is unique within its job.
    pub(crate) fn file_name(&self) -> String {
        format!("{}-{}-{}", self.stage, self.task, self.attempt)
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "attempt {} at task {} of stage {}", self.attempt, self.task, self.stage)
    }
}
