//! Decodes the row groups of a range, one at a time, and fits their columns to the source's by name.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use dfs_client::Traffic;
use dfs_types::DfsPath;
use parquet::file::metadata::RowGroupMetaData;

use super::footer::{Footer, catch_decode_errors};
use super::row_group::RowGroup;
use super::statistics::RowGroups;
use crate::error::Result;
use crate::formats::column::positions;
use crate::formats::decoder::{Decoded, Decoder};
use crate::formats::directory::conform::conform;
use crate::formats::directory::nested::names;
use crate::formats::scan::Scan;
use crate::formats::{ByteSource, partitions};

pub(in crate::formats) struct ParquetDecoder {
    scan: Arc<Scan>,
    source: Box<dyn ByteSource>,
    footer: Footer,
    /// For each of the source's columns, its index in the file, if the file has it.
    positions: Vec<Option<usize>>,
    /// The file's columns that are decoded, in rising order.
    decoded: Vec<usize>,
    /// The row groups still to read, each with the number of its first row.
    groups: std::vec::IntoIter<(usize, u64)>,
    group: Option<RowGroup>,
    next_row: u64,
}

#[async_trait]
impl Decoder for ParquetDecoder {
    async fn next(&mut self) -> Result<Option<Decoded>> {
        loop {
            if let Some(group) = &mut self.group
                && let Some(batch) = group.next(&self.footer, &mut *self.source).await?
            {
                return self.fit(&batch).map(Some);
            }
            let Some((index, first_row)) = self.groups.next() else { return Ok(None) };
            let group = RowGroup::open(&self.footer, index, &self.decoded, self.scan.format.records_per_batch())?;
            self.group = Some(group);
            self.next_row = first_row;
        }
    }

    fn traffic(&self) -> Traffic {
        self.source.traffic()
    }
}

impl ParquetDecoder {
    pub(in crate::formats) async fn open(
        scan: Arc<Scan>,
        mut source: Box<dyn ByteSource>,
        path: &DfsPath,
        range: Range<u64>,
    ) -> Result<Self> {
        let footer = Footer::read(&mut *source, path).await?;
        let columns = &scan.format.columns;
        let positions = positions(columns.iter().map(|column| column.name.as_str()), names(footer.fields()));
        let mut decoded: Vec<usize> = scan.wanted.iter().filter_map(|&index| positions[index]).collect();
        decoded.sort_unstable();

        let statistics = RowGroups { footer: &footer, columns, positions: &positions };
        let admitted = catch_decode_errors(path, || Ok::<_, String>(scan.filter.admits_groups(&statistics)))?;
        let mut groups = Vec::new();
        let mut first_row = 1u64;
        for (index, group) in footer.groups().iter().enumerate() {
            if admitted[index] && range.contains(&middle(group)) {
                groups.push((index, first_row));
            }
            first_row = first_row.saturating_add(group.num_rows() as u64);
        }
        Ok(Self { scan, source, footer, positions, decoded, groups: groups.into_iter(), group: None, next_row: 0 })
    }

    fn fit(&mut self, batch: &RecordBatch) -> Result<Decoded> {
        let rows = batch.num_rows();
        let mut bad = Vec::new();
        let column = |&index: &usize| {
            let column = &self.scan.format.columns[index];
            let Some(position) = self.positions[index] else {
                // A column that this file lacks comes from its `key=value` directories, or else is NULL.
                return Ok(partitions::value(column, &self.footer.path)?.to_array_of_size(rows)?);
            };
            let decoded = batch.column(self.decoded.partition_point(|&other| other < position));
            let values = self.footer.restore(position, decoded)?;
            conform(values, column, &mut bad).map_err(|error| error.at(self.footer.path.as_str()))
        };
        let columns = self.scan.wanted.iter().map(column).collect::<Result<_>>()?;
        let first_row = self.next_row;
        self.next_row = first_row.saturating_add(rows as u64);
        Ok(Decoded {
            columns,
            offsets: (0..rows as u64).map(|row| first_row.wrapping_add(row)).collect(),
            bad,
            blank: Vec::new(),
        })
    }
}

fn middle(group: &RowGroupMetaData) -> u64 {
    let chunks = || group.columns().iter().map(|chunk| chunk.byte_range());
    let start = chunks().map(|(start, _)| start).min().unwrap_or_default();
    start.midpoint(chunks().map(|(start, length)| start + length).max().unwrap_or_default())
}
