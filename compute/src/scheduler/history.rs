//! An index of ended jobs' reports, by id. It is rebuilt from their files at every start.

use dfs_job_spec::{JobId, JobReport};
use dfs_types::{Error, Result};

use crate::index::Index;

/// Clones share one index.
#[derive(Clone)]
pub(super) struct History(Index);

impl History {
    pub(super) fn new(index: Index) -> Self {
        Self(index)
    }

    pub(super) fn insert(&self, report: &JobReport) -> Result<()> {
        let json = serde_json::to_vec(report).map_err(index_error)?;
        self.0.insert(&report.id.0, json).map_err(index_error)
    }

    pub(super) fn get(&self, id: &JobId) -> Result<Option<JobReport>> {
        self.0.get(&id.0).transpose().map(parse).transpose()
    }

    pub(super) fn remove(&self, id: &JobId) -> Result<()> {
        self.0.remove(&id.0).map_err(index_error)
    }

    /// The jobs that ended before `cutoff`, and those that are not among the newest `max_jobs`.
    pub(super) fn expired(&self, cutoff: u64, max_jobs: usize) -> Result<Vec<JobId>> {
        let mut expired = Vec::new();
        for (newer, report) in self.newest_first().enumerate() {
            let report = report?;
            if newer >= max_jobs || report.finished < Some(cutoff) {
                expired.push(report.id);
            }
        }
        Ok(expired)
    }

    pub(super) fn newest(&self, limit: usize, wanted: impl Fn(&JobReport) -> bool) -> Result<Vec<JobReport>> {
        let reports = self.newest_first();
        reports.filter(|report| report.as_ref().map_or(true, &wanted)).take(limit).collect()
    }

    fn newest_first(&self) -> impl Iterator<Item = Result<JobReport>> {
        self.0.entries().rev().map(|entry| parse(entry.map(|(_, report)| report)))
    }
}

fn parse(value: sled::Result<sled::IVec>) -> Result<JobReport> {
    serde_json::from_slice(&value.map_err(index_error)?).map_err(index_error)
}

fn index_error(error: impl std::fmt::Display) -> Error {
    Error::Internal { reason: format!("the job history's index failed, and a restart rebuilds it: {error}") }
}
