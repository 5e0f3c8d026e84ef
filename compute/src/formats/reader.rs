//! Reads one range of one file as batches of rows. It adds the columns that come from the path, and handles bad
//! records.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::common::ScalarValue;
use dfs_client::Traffic;
use dfs_job_spec::BadRecords;
use dfs_types::DfsPath;

use super::decoder::{Decoded, Decoder};
use super::lines::LineDecoder;
use super::options::Layout;
use super::parquet::ParquetDecoder;
use super::scan::Scan;
use super::sequence::SequenceDecoder;
use super::{ByteSource, Codec};
use crate::error::{Result, fatal};

pub(crate) struct Rows {
    pub(crate) batch: RecordBatch,
    /// The location and cause of each record that `bad_records: skip` left out.
    pub(crate) skipped: Vec<String>,
}

impl Scan {
    /// Reads the records that start in `range`.
    pub(crate) async fn open(
        self: Arc<Self>,
        source: Box<dyn ByteSource>,
        path: &DfsPath,
        mut range: Range<u64>,
    ) -> Result<SplitReader> {
        if !self.format.splittable() || Codec::of_file(path).is_some() {
            // Read to the end: decompressed or transcoded text may be longer than its file.
            range.end = u64::MAX;
        }
        let decoder: Option<Box<dyn Decoder>> = match self.format.layout {
            _ if source.length() == 0 => None,
            Layout::Parquet => Some(Box::new(ParquetDecoder::open(self.clone(), source, path, range).await?)),
            Layout::Sequence => Some(Box::new(SequenceDecoder::open(self.clone(), source, path, range).await?)),
            _ => Some(Box::new(LineDecoder::open(self.clone(), source, path, range)?)),
        };
        SplitReader::new(self, path, decoder)
    }
}

pub(crate) struct SplitReader {
    scan: Arc<Scan>,
    path: DfsPath,
    /// The values of the partition columns and the extra columns. `None` for `_offset`.
    constants: Vec<Option<ScalarValue>>,
    /// `None` for an empty file, which has no rows in any format.
    decoder: Option<Box<dyn Decoder>>,
}

impl SplitReader {
    pub(super) fn new(scan: Arc<Scan>, path: &DfsPath, decoder: Option<Box<dyn Decoder>>) -> Result<Self> {
        Ok(Self { constants: scan.format.constants(path)?, scan, path: path.clone(), decoder })
    }

    pub(crate) fn traffic(&self) -> Traffic {
        self.decoder.as_ref().map(|decoder| decoder.traffic()).unwrap_or_default()
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Rows>> {
        let Some(decoder) = &mut self.decoder else { return Ok(None) };
        let Some(decoded) = decoder.next().await? else { return Ok(None) };
        let columns = self.scan.projection.iter().map(|&index| self.column(&decoded, index)).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(decoded.offsets.len()));
        let batch = RecordBatch::try_new_with_options(self.scan.schema.clone(), columns, &options)?;
        self.drop_bad_records(batch, decoded).map(Some)
    }

    fn column(&self, decoded: &Decoded, index: usize) -> Result<ArrayRef> {
        if let Ok(position) = self.scan.wanted.binary_search(&index) {
            return Ok(decoded.columns[position].clone());
        }
        Ok(match &self.constants[index - self.scan.format.columns.len()] {
            Some(value) => value.to_array_of_size(decoded.offsets.len())?,
            None => Arc::new(Int64Array::from_iter_values(decoded.offsets.iter().map(|&offset| offset as i64))),
        })
    }

    /// Fails on the first bad record, or drops them all, along with the blank ones.
    fn drop_bad_records(&self, batch: RecordBatch, Decoded { offsets, mut bad, blank, .. }: Decoded) -> Result<Rows> {
        if bad.is_empty() && blank.is_empty() {
            return Ok(Rows { batch, skipped: Vec::new() });
        }
        bad.sort_by_key(|(row, _)| *row);
        bad.dedup_by_key(|(row, _)| *row);
        let unit = if matches!(self.scan.format.layout, Layout::Parquet) { "row" } else { "byte" };
        let mut errors = bad.iter().map(|(row, reason)| fatal!("{}, {unit} {}: {reason}", self.path, offsets[*row]));
        if self.scan.format.bad_records == BadRecords::Fail
            && let Some(error) = errors.next()
        {
            return Err(error);
        }
        let mut keep = vec![true; batch.num_rows()];
        for &row in bad.iter().map(|(row, _)| row).chain(&blank) {
            keep[row] = false;
        }
        let batch = filter_record_batch(&batch, &BooleanArray::from(keep))?;
        Ok(Rows { batch, skipped: errors.map(|error| error.to_string()).collect() })
    }
}
