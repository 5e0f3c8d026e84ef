//! The trait that each input format implements.

use async_trait::async_trait;
use datafusion::arrow::array::ArrayRef;
use dfs_client::Traffic;

use super::BadRecord;
use crate::error::Result;

/// Reads the records of one format.
#[async_trait]
pub(super) trait Decoder: Send {
    async fn next(&mut self) -> Result<Option<Decoded>>;

    fn traffic(&self) -> Traffic;
}

pub(super) struct Decoded {
    /// The columns that the decoder was asked for, with a value for every record, even a bad or blank one.
    pub(super) columns: Vec<ArrayRef>,
    /// Each record's offset or, in Parquet, its number.
    pub(super) offsets: Vec<u64>,
    pub(super) bad: Vec<BadRecord>,
    pub(super) blank: Vec<usize>,
}
