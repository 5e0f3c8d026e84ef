//! What a job's submission fixes, so that a restarted scheduler plans the same job: the time, and each table's files.
//!
//! This is stored, in place of the plan, because the next scheduler may be of a newer build.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use dfs_client::{PartRecord, Recorded};
use serde::{Deserialize, Serialize};

use super::{CachedFile, SourceFile};
use crate::error::Result;
use crate::formats::directory::record::PartRecords;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Pins {
    /// What `now()` gives, in nanoseconds since the epoch.
    now: i64,
    /// By table. A table that has none is listed when the job is planned.
    pub(crate) listings: BTreeMap<String, PinnedListing>,
    /// The copies that were made of cached tables. They are stored in the job's record.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) copies: BTreeMap<String, Vec<CachedFile>>,
}

impl Pins {
    /// Fixes only the time.
    pub(crate) fn at(now: DateTime<Utc>) -> Self {
        let now = now.timestamp_nanos_opt().unwrap_or(i64::MAX);
        Self { now, listings: BTreeMap::new(), copies: BTreeMap::new() }
    }

    pub(crate) fn file_count(&self) -> usize {
        self.listings.values().map(|listing| listing.files.len()).sum()
    }

    pub(crate) fn now(&self) -> DateTime<Utc> {
        DateTime::from_timestamp_nanos(self.now)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct PinnedListing {
    /// Whether it was read with `format: auto`, which the planner may choose for a source that names no format.
    pub(crate) auto_format: bool,
    pub(crate) files: Vec<SourceFile>,
    /// The distinct part records.
    records: Vec<PartRecord>,
    /// For each file, the index of its record, and whether the file is unchanged since. Empty if none has one.
    record_of_files: Vec<Option<(usize, bool)>>,
}

impl PinnedListing {
    pub(super) fn new(auto_format: bool, files: Vec<SourceFile>, found: &PartRecords) -> Self {
        let records: Vec<_> = found.distinct().cloned().collect();
        let record_of_files = if records.is_empty() { Vec::new() } else { found.of_files().to_vec() };
        Self { auto_format, files, records, record_of_files }
    }

    pub(crate) fn record(&self, file: usize) -> Option<Recorded> {
        let (index, unchanged) = (*self.record_of_files.get(file)?)?;
        Some(Recorded { record: self.records.get(index)?.clone(), unchanged })
    }

    pub(super) fn part_records(&self) -> Result<PartRecords> {
        let mut records = PartRecords::default();
        (0..self.record_of_files.len()).try_for_each(|file| records.push(self.record(file)))?;
        Ok(records)
    }
}
