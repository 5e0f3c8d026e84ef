//! What a query asks of a source's files. `reader` opens a range of one of them for it.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use dfs_job_spec::BadRecords;
use dfs_types::DfsPath;

use super::Filter;
use super::input::InputFormat;
use crate::error::Result;

/// The columns and the filter with which a query reads a source's files.
pub(crate) struct Scan {
    pub(super) format: Arc<InputFormat>,
    /// Indexes into the format's schema.
    pub(super) projection: Vec<usize>,
    pub(super) schema: SchemaRef,
    /// The columns to decode, as indexes into the format's own, in rising order.
    pub(super) wanted: Vec<usize>,
    pub(super) filter: Filter,
}

impl Scan {
    pub(crate) fn new(format: Arc<InputFormat>, projection: Vec<usize>, filter: Filter) -> Result<Arc<Self>> {
        // Which records are left out must not depend on which columns a query uses.
        let is_wanted = |index: &usize| format.bad_records == BadRecords::Skip || projection.contains(index);
        let wanted = (0..format.columns.len()).filter(is_wanted).collect();
        let schema = Arc::new(format.schema().project(&projection)?);
        Ok(Arc::new(Self { format, projection, schema, wanted, filter }))
    }

    /// Whether a file at this path can hold rows that the query wants.
    pub(crate) fn needs(&self, path: &DfsPath) -> bool {
        self.filter.admits(&self.format, path)
    }

    /// Whether the query does more than count the rows.
    pub(super) fn takes_values(&self) -> bool {
        !self.projection.is_empty()
    }
}
