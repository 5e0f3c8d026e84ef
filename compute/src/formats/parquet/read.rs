//! Decodes the row groups of a range, one at a time, and fits their columns to the source's by name.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, new_null_array};
use datafusion::arrow::datatypes::Schema;
use dfs_client::Traffic;
use dfs_protocol::DfsPath;
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::file::metadata::RowGroupMetaData;

use super::footer::{decoding, read_footer};
use super::statistics::RowGroups;
use crate::fault::{Result, fatal};
use crate::formats::column::position;
use crate::formats::reader::{Decoded, Decoder, Scan};
use crate::formats::{ByteSource, InputFormat, shown, values};

/// The wanted columns of a row group are held in memory, as they are stored, while it is read.
const MAX_ROW_GROUP_BYTES: u64 = 1 << 30;

pub(in crate::formats) struct ParquetDecoder {
    scan: Arc<Scan>,
    source: Box<dyn ByteSource>,
    path: DfsPath,
    footer: ArrowReaderMetadata,
    /// Where the file keeps each of the source's columns, if it has it.
    positions: Vec<Option<usize>>,
    /// The file's columns that are decoded, in rising order.
    decoded: Vec<usize>,
    /// The row groups still to read, each with the number of its first row.
    groups: std::vec::IntoIter<(usize, u64)>,
    group: Option<ParquetPushDecoder>,
    next_row: u64,
}

#[async_trait]
impl Decoder for ParquetDecoder {
    async fn next(&mut self) -> Result<Option<Decoded>> {
        loop {
            let step = self.group.as_mut().map(|group| decoding(&self.path, || group.try_decode())).transpose()?;
            match step {
                Some(DecodeResult::Data(batch)) => return self.fit(&batch).map(Some),
                Some(DecodeResult::NeedsData(ranges)) => self.fetch(ranges).await?,
                Some(DecodeResult::Finished) | None => match self.groups.next() {
                    Some((index, first_row)) => (self.group, self.next_row) = (Some(self.start(index)?), first_row),
                    None => return Ok(None),
                },
            }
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
        let footer = read_footer(&mut *source, path).await?;
        let positions = positions(&scan.format, footer.schema()).map_err(|fault| fault.at(path.as_str()))?;
        let mut decoded: Vec<usize> = scan.wanted.iter().filter_map(|&index| positions[index]).collect();
        decoded.sort_unstable();
        decoded.dedup();

        let statistics = RowGroups { footer: &footer, columns: &scan.format.columns, positions: &positions };
        let admitted = decoding(path, || Ok::<_, String>(scan.filter.admits_groups(&statistics)))?;
        let (mut groups, mut first_row) = (Vec::new(), 1u64);
        for (index, group) in footer.metadata().row_groups().iter().enumerate() {
            groups.extend((admitted[index] && range.contains(&middle(group))).then_some((index, first_row)));
            first_row = first_row.saturating_add(group.num_rows() as u64);
        }
        let (path, groups) = (path.clone(), groups.into_iter());
        Ok(Self { scan, source, path, footer, positions, decoded, groups, group: None, next_row: 0 })
    }

    fn start(&self, group: usize) -> Result<ParquetPushDecoder> {
        let columns = ProjectionMask::roots(self.footer.parquet_schema(), self.decoded.iter().copied());
        let builder = ParquetPushDecoderBuilder::new_with_metadata(self.footer.clone()).with_row_groups(vec![group]);
        decoding(&self.path, || {
            builder.with_projection(columns).with_batch_size(self.scan.format.records_per_batch()).build()
        })
    }

    /// Column chunks that touch are fetched in one read.
    async fn fetch(&mut self, mut ranges: Vec<Range<u64>>) -> Result<()> {
        if ranges.iter().map(|range| range.end - range.start).sum::<u64>() > MAX_ROW_GROUP_BYTES {
            return Err(fatal!("{}: the columns read from one row group are over 1 GiB", self.path));
        }
        ranges.sort_by_key(|range| range.start);
        let group = self.group.as_mut().expect("only a row group asks for bytes");
        for run in ranges.chunk_by(|before, after| before.end == after.start) {
            let whole = run[0].start..run[run.len() - 1].end;
            let bytes = self.source.read_range(whole.clone()).await?;
            decoding(&self.path, || group.push_range(whole, bytes))?;
        }
        Ok(())
    }

    fn fit(&mut self, batch: &RecordBatch) -> Result<Decoded> {
        let (rows, mut bad) = (batch.num_rows(), Vec::new());
        let column = |&index: &usize| {
            let column = &self.scan.format.columns[index];
            match self.positions[index].and_then(|position| self.decoded.binary_search(&position).ok()) {
                Some(place) => values::conform(batch.column(place).clone(), column, &mut bad),
                None => Ok(new_null_array(&column.data_type, rows)),
            }
        };
        let columns = self.scan.wanted.iter().map(column).collect::<Result<_>>();
        let columns = columns.map_err(|fault| fault.at(self.path.as_str()))?;
        let first_row = self.next_row;
        self.next_row = first_row.saturating_add(rows as u64);
        Ok(Decoded {
            columns,
            places: (0..rows as u64).map(|row| first_row.wrapping_add(row)).collect(),
            bad,
            blank: Vec::new(),
        })
    }
}

/// Files may differ in their columns only where the user has said which to read.
fn positions(format: &InputFormat, stored: &Schema) -> Result<Vec<Option<usize>>> {
    let names = || stored.fields().iter().map(|field| field.name().as_str());
    let positions: Vec<_> = format.columns.iter().map(|column| position(names(), &column.name)).collect();
    let found = positions.iter().flatten().count();
    let all_match = found == positions.len() && found == names().len();
    if all_match || (format.columns_given && found > 0) {
        return Ok(positions);
    }
    let expected: Vec<&str> = format.columns.iter().map(|column| column.name.as_str()).collect();
    let (found, expected) = (shown(&names().collect::<Vec<_>>().join(",")), shown(&expected.join(",")));
    Err(fatal!("the columns are {found}, not {expected}; list those to read in `columns`"))
}

fn middle(group: &RowGroupMetaData) -> u64 {
    let chunks = || group.columns().iter().map(|chunk| chunk.byte_range());
    let start = chunks().map(|(start, _)| start).min().unwrap_or_default();
    start.midpoint(chunks().map(|(start, length)| start + length).max().unwrap_or_default())
}
