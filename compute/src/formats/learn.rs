//! Completes a source's format from its first files: the names and types of the columns that the spec leaves out.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::{DataType, Int64Type, SchemaRef};
use dfs_protocol::DfsPath;
use dfs_protocol::jobs::{BadRecords, Extra};

use super::column::{Column, Origin, position};
use super::csv::{CsvOptions, read_preamble};
use super::input::{InputFormat, Layout};
use super::lines::LineDecoder;
use super::reader::{Rows, Scan, SplitReader};
use super::records::RecordReader;
use super::text::Text;
use super::{ByteSource, Filter, json, parquet, sequence, stored_columns, values};
use crate::fault::{Fault, Result, fatal};

/// How much of a source is read to infer types.
const SAMPLE_BYTES: u64 = 1 << 20;

/// A source's files, in the order of their paths.
#[async_trait]
pub(crate) trait Files: Sync {
    fn count(&self) -> usize;

    /// The name that tells a file's compression and its partitions.
    fn path(&self, index: usize) -> &DfsPath;

    fn length(&self, index: usize) -> u64;

    async fn open(&self, index: usize) -> Result<Box<dyn ByteSource>>;

    /// What the job that wrote a file recorded of it.
    fn written(&self, _index: usize) -> Option<&Written> {
        None
    }
}

/// How a job wrote a part of text, CSV or JSON. Nothing about such a file is detected or inferred.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Written {
    /// The columns that the file holds.
    pub(crate) schema: SchemaRef,
    pub(crate) header: bool,
    pub(crate) delimiter: u8,
    /// False for text, which has no quotes, and whose last column takes the rest of the line.
    pub(crate) quoted: bool,
    pub(crate) encoding: Option<String>,
}

/// Completes a format from its files.
pub(crate) async fn learn(format: InputFormat, files: &dyn Files) -> Result<InputFormat> {
    let filled: Vec<usize> = (0..files.count()).filter(|&index| files.length(index) > 0).collect();
    if filled.is_empty() && files.count() > 0 {
        return Ok(Learner::new(format).finish_empty());
    } else if matches!(format.layout, Layout::Parquet | Layout::Sequence) {
        return stored_columns::learn(format, files).await;
    }
    let mut learner = Learner::new(format);
    for index in filled.into_iter().take(100) {
        if !learner.wants_more() {
            break;
        }
        let has_sample = learner.has_sample();
        match learner.read(files.open(index).await?, files.path(index)).await {
            // The query may never read this file, and the task that does will say what is wrong with it.
            Err(Fault::Fatal(_)) if has_sample => {}
            outcome => outcome?,
        }
    }
    learner.finish()
}

pub(crate) struct Learner {
    format: InputFormat,
    /// How many more bytes to sample.
    room: u64,
    /// Each column's values so far, for as long as its type is open.
    text: Vec<Vec<ArrayRef>>,
    json: json::Sample,
}

impl Learner {
    pub(crate) fn new(format: InputFormat) -> Self {
        Self { format, room: SAMPLE_BYTES, text: Vec::new(), json: json::Sample::default() }
    }

    pub(crate) fn wants_more(&self) -> bool {
        let columns = &self.format.columns;
        match self.format.layout {
            Layout::Json => self.room > 0,
            _ if columns.is_empty() => true,
            Layout::Parquet | Layout::Sequence => columns.iter().any(|column| column.origin == Origin::Text),
            _ => self.room > 0 && !self.open_columns().is_empty(),
        }
    }

    pub(crate) async fn read(&mut self, mut source: Box<dyn ByteSource>, path: &DfsPath) -> Result<()> {
        match self.format.layout {
            Layout::Parquet => {
                let (columns, rows) = parquet::outline(&mut *source, path).await?;
                self.format.stored_bytes_per_row = (rows > 0).then(|| source.length() as f64 / rows as f64);
                self.adopt(columns, path)
            }
            Layout::Sequence => {
                let types = sequence::stored_types(source, path, self.format.charset()?).await?;
                for (column, data_type) in self.format.columns.iter_mut().zip(types) {
                    if column.origin == Origin::Text {
                        (column.data_type, column.origin) = (data_type, Origin::File);
                    }
                }
                Ok(())
            }
            Layout::Json => self.sample_json(self.format.record_reader(source, path)?).await,
            _ => {
                let mut records = self.format.record_reader(source, path)?;
                if self.format.columns.is_empty() {
                    self.learn_names(&mut records).await?;
                    self.format.settle_columns().map_err(|fault| fault.at(path.as_str()))?;
                }
                if self.open_columns().is_empty() { Ok(()) } else { self.sample_text(records, path).await }
            }
        }
    }

    /// Whether the files so far gave something to go by, so that a fault in another can be left to its reader.
    pub(crate) fn has_sample(&self) -> bool {
        self.room < SAMPLE_BYTES
    }

    /// For a source whose files all have no bytes. It can be counted or converted, though it names no columns.
    pub(crate) fn finish_empty(mut self) -> InputFormat {
        if self.format.columns.is_empty() {
            self.format.columns.push(Column::untyped("column1"));
        }
        self.format
    }

    pub(crate) fn finish(mut self) -> Result<InputFormat> {
        if matches!(self.format.layout, Layout::Json) {
            self.json.complete(&mut self.format.columns)?;
            self.format.settle_columns()?;
        }
        for (column, pieces) in self.format.columns.iter_mut().zip(&self.text).filter(|(_, text)| !text.is_empty()) {
            let text = concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?;
            values::learn_type(column, text.as_string_view())?;
        }
        match self.format.columns.iter().find(|column| column.origin == Origin::Text) {
            Some(Column { name, .. }) if matches!(self.format.layout, Layout::Parquet) => {
                Err(fatal!("columns: the first files have no `{name}`; check the name, or give its type"))
            }
            _ if self.format.columns.is_empty() => Err(fatal!("no file has columns to go by; give `columns`")),
            _ => Ok(self.format),
        }
    }

    /// The columns whose type is still to be inferred from text.
    fn open_columns(&self) -> Vec<usize> {
        let is_open = |column: &Column| column.origin == Origin::Text && column.data_type == DataType::Utf8View;
        (0..self.format.columns.len()).filter(|&index| is_open(&self.format.columns[index])).collect()
    }

    /// Takes the columns that a file states or, if the spec names some, their types.
    fn adopt(&mut self, stored: Vec<Column>, path: &DfsPath) -> Result<()> {
        for column in self.format.columns.iter_mut().filter(|column| column.origin == Origin::Text) {
            if let Some(index) = position(stored.iter().map(|stored| stored.name.as_str()), &column.name) {
                *column = Column { name: column.name.clone(), ..stored[index].clone() };
            }
        }
        if self.format.columns.is_empty() {
            self.format.columns = stored;
        }
        self.format.settle_columns().map_err(|fault| fault.at(path.as_str()))
    }

    /// Takes the column names from a file's header or, without one, numbers the fields of its first record.
    async fn learn_names(&mut self, records: &mut RecordReader) -> Result<()> {
        let Layout::Csv(options) = &self.format.layout else { return Ok(()) };
        let as_header = CsvOptions { header: true, columns_given: !options.header, ..options.clone() };
        let names = read_preamble(records, &as_header, self.format.charset()?).await?.names.unwrap_or_default();
        let name = |(index, name)| if options.header { name } else { format!("column{}", index + 1) };
        self.format.columns = names.into_iter().enumerate().map(name).map(Column::untyped).collect();
        Ok(())
    }

    async fn sample_text(&mut self, records: RecordReader, path: &DfsPath) -> Result<()> {
        // Each record's offset is read too, as the last column, to tell how much was sampled.
        let (open, mut format) = (self.open_columns(), self.format.clone());
        (format.partitions, format.extras) = (Vec::new(), vec![Extra::Offset]);
        let projection = open.iter().copied().chain([format.columns.len()]).collect();
        let scan = Scan::new(Arc::new(format), projection, Filter::default())?;
        let decoder = LineDecoder::open(scan.clone(), records, 0..self.room).await?;
        let (mut reader, mut sampled, mut kept) = (SplitReader::new(scan, path, Some(Box::new(decoder)))?, 0, 0);
        self.text.resize(self.format.columns.len(), Vec::new());
        while let Some(Rows { batch, .. }) = reader.next().await? {
            for (&index, text) in open.iter().zip(batch.columns()) {
                self.text[index].push(text.clone());
                kept += text.as_string_view().total_bytes_len() as u64;
            }
            let offsets = batch.column(open.len()).as_primitive::<Int64Type>().values();
            sampled = offsets.last().map_or(sampled, |&offset| offset as u64 + 1);
        }
        // The offsets leave out the last record, which may be nearly all of a file.
        self.room = self.room.saturating_sub(kept.max(sampled));
        Ok(())
    }

    async fn sample_json(&mut self, mut reader: RecordReader) -> Result<()> {
        reader.start(0..self.room, self.room);
        while let Some(records) = reader.next().await? {
            let mut bad = Vec::new();
            self.json.add(&Text::decode(&records, self.format.charset()?, &mut bad), &mut bad);
            if let Some((row, reason)) = bad.iter().min_by_key(|(row, _)| row)
                && self.format.bad_records == BadRecords::Fail
            {
                return Err(reader.fault(records.offset + records.spans[*row].start as u64, reason));
            }
            self.room = self.room.saturating_sub(records.bytes.len() as u64);
        }
        Ok(())
    }
}
