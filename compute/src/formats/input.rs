//! How a source's files are cut into rows: settled once from the spec and the first bytes, then sent to every task.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use dfs_protocol::DfsPath;
use dfs_protocol::jobs::{BadRecords, Extra, Format, Source};
use encoding_rs::UTF_8;
use serde::{Deserialize, Serialize};

use super::column::{Column, Origin, repeated_name};
use super::compression::{Codec, Decompressed};
use super::csv::{CsvOptions, Dialect};
use super::records::{Framing, RecordReader};
use super::text::Charset;
use super::{ByteSource, MAX_COLUMNS, RECORDS_PER_BATCH, one_byte, partitions};
use crate::fault::{Result, fatal};

/// How many times larger rows are as text than compressed.
const USUAL_RATIO: u64 = 4;

/// Its schema is `columns`, then `partitions`, then `extras`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct InputFormat {
    pub(super) layout: Layout,
    /// What the files hold.
    pub(super) columns: Vec<Column>,
    /// Whether the spec named those, so that a file may hold others too.
    pub(super) columns_given: bool,
    /// What the `key=value` directories above the files say.
    pub(super) partitions: Vec<Column>,
    pub(super) extras: Vec<Extra>,
    pub(super) bad_records: BadRecords,
    encoding: Option<String>,
    /// In the first file, if it says how many rows it has.
    #[serde(skip)]
    pub(super) stored_bytes_per_row: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Layout {
    Lines,
    /// Cut at the first of this byte.
    KeyValue(u8),
    Csv(CsvOptions),
    Json,
    Parquet,
    Sequence,
}

impl InputFormat {
    /// The format as far as the spec gives it. The files themselves fill in the rest.
    ///
    /// `keys` are those of the directories above the files. An entry of `columns` may give one its type.
    pub(crate) fn declared(source: &Source, keys: Vec<partitions::Key>) -> Result<Self> {
        let parsed = source.columns.iter().map(|entry| Column::parse(entry));
        let mut columns: Vec<Column> = parsed.collect::<Result<_>>().map_err(|fault| fault.at("columns"))?;
        let partitions = keys.into_iter().map(|key| key.column(&mut columns)).collect::<Result<_>>()?;
        let mut format = Self {
            layout: layout(source, !columns.is_empty())?,
            columns_given: !columns.is_empty(),
            columns,
            partitions,
            extras: source.with.clone(),
            bad_records: source.bad_records,
            encoding: source.encoding.clone(),
            stored_bytes_per_row: None,
        };
        format.check_keys()?;
        format.name_fixed_columns()?;
        format.settle_columns()?;
        Ok(format)
    }

    fn check_keys(&self) -> Result<()> {
        match (&self.layout, self.charset()?) {
            (Layout::Parquet, _) if self.extras.contains(&Extra::Offset) => {
                Err(fatal!("a Parquet row has no `_offset`, since its values lie apart"))
            }
            (Layout::Parquet, _) if self.encoding.is_some() => Err(fatal!("Parquet has no `encoding`")),
            (Layout::Json, Charset::Binary) => Err(fatal!("JSON is text; read it as `format: text` to get its bytes")),
            (Layout::Sequence, Charset::Text(encoding)) if encoding != UTF_8 => {
                Err(fatal!("a SequenceFile's `encoding` is utf-8 or binary"))
            }
            _ => Ok(()),
        }
    }

    fn name_fixed_columns(&mut self) -> Result<()> {
        let (names, origin): (&[&str], _) = match self.layout {
            Layout::Lines => (&["line"], Origin::Spec),
            Layout::KeyValue(_) => (&["key", "value"], Origin::Spec),
            Layout::Sequence => (&["key", "value"], Origin::Text),
            Layout::Csv(_) | Layout::Json | Layout::Parquet => return Ok(()),
        };
        if self.columns.is_empty() {
            let data_type = self.text_type()?;
            self.columns = names.iter().map(|name| Column::new(*name, data_type.clone(), origin)).collect();
        } else if names.len() != self.columns.len() {
            let names = names.join("` and `");
            return Err(fatal!("`columns` must rename `{names}`; for more columns, set `format: csv`"));
        }
        Ok(())
    }

    /// Follows every change to `columns`.
    pub(super) fn settle_columns(&mut self) -> Result<()> {
        if self.columns.len() > MAX_COLUMNS {
            return Err(fatal!("a source has at most {MAX_COLUMNS} columns"));
        }
        let text_type = self.text_type()?;
        for column in self.columns.iter_mut().filter(|column| column.origin == Origin::Text) {
            column.data_type = text_type.clone();
        }
        // Some writers keep a partition's column in its files as well.
        self.partitions.retain(|key| self.columns.iter().all(|column| column.name != key.name));
        match repeated_name(&self.schema()) {
            Some(name) => Err(fatal!("two columns are called `{name}`; name them apart in `columns`")),
            None => Ok(()),
        }
    }

    /// Whether a reader can find a record boundary from the middle of a file that is not compressed.
    pub(crate) fn splittable(&self) -> bool {
        matches!(self.framing(), Framing::Lines) && self.charset().is_ok_and(|set| set.needs_transcoding().is_none())
    }

    /// About how many bytes a file's rows would take as text.
    pub(crate) fn plain_bytes(&self, path: &DfsPath, length: u64) -> u64 {
        let compressed = matches!(self.layout, Layout::Parquet) || Codec::of_file(path).is_some();
        if compressed { length * USUAL_RATIO } else { length }
    }

    /// About how many rows take this many [plain bytes](Self::plain_bytes).
    pub(crate) fn rows_in(&self, plain_bytes: u64) -> f64 {
        const USUAL_VALUE_BYTES: usize = 10;
        let guess = (USUAL_VALUE_BYTES * self.columns.len().max(1)) as f64;
        plain_bytes as f64 / self.stored_bytes_per_row.map_or(guess, |stored| stored * USUAL_RATIO as f64)
    }

    /// How many of a source's bytes are read for some of its columns. Only Parquet can pass over the others.
    pub(crate) fn bytes_of_columns(&self, bytes: u64, wanted: usize) -> u64 {
        match (&self.layout, self.columns.len().max(1)) {
            (Layout::Parquet, all) => bytes / all as u64 * wanted.min(all) as u64,
            _ => bytes,
        }
    }

    /// A block of Parquet holds the rows of several blocks of text, so it is shared among as many tasks.
    pub(crate) fn split_size(&self, block_size: u64) -> Option<u64> {
        const LEAST_BYTES: u64 = 16 << 20;
        Some(block_size / USUAL_RATIO).filter(|&size| matches!(self.layout, Layout::Parquet) && size >= LEAST_BYTES)
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        let extras = self.extras.iter().map(|extra| match extra {
            Extra::File => Field::new("_file", DataType::Utf8View, true),
            Extra::Path => Field::new("_path", DataType::Utf8View, true),
            Extra::Offset => Field::new("_offset", DataType::Int64, true),
        });
        let columns = self.columns.iter().chain(&self.partitions).map(Column::field);
        Arc::new(Schema::new(columns.chain(extras).collect::<Vec<_>>()))
    }

    /// Fewer for a wide source, in which even a short record takes a cell of every column.
    pub(super) fn records_per_batch(&self) -> usize {
        const CELLS_PER_BATCH: usize = 1 << 20;
        RECORDS_PER_BATCH.min(CELLS_PER_BATCH / self.columns.len().max(1))
    }

    pub(super) fn charset(&self) -> Result<Charset> {
        Charset::named(self.encoding.as_deref())
    }

    fn text_type(&self) -> Result<DataType> {
        Ok(if self.charset()? == Charset::Binary { DataType::BinaryView } else { DataType::Utf8View })
    }

    pub(super) fn record_reader(&self, source: Box<dyn ByteSource>, path: &DfsPath) -> Result<RecordReader> {
        let source = Decompressed::around(source, path, Codec::of_file(path))?;
        Ok(RecordReader::new(source, path.clone(), self.framing(), self.charset()?))
    }

    fn framing(&self) -> Framing {
        match &self.layout {
            Layout::Csv(options) if options.multiline => Framing::Quoted(options.dialect),
            _ => Framing::Lines,
        }
    }
}

fn layout(source: &Source, columns_given: bool) -> Result<Layout> {
    let delimiter = source.delimiter.as_deref();
    let csv_keys = [
        ("delimiter", delimiter.is_some() && source.format != Some(Format::KeyValue)),
        ("header", source.header.is_some()),
        ("quote", source.quote.is_some()),
        ("null_value", !source.null_value.is_empty()),
        ("skip", source.skip > 0),
        ("multiline", source.multiline),
    ];
    match (source.format.unwrap_or_default(), csv_keys.iter().find(|(_, given)| *given)) {
        (Format::Csv, _) => {
            let quote = one_byte("quote", source.quote.as_deref(), b'"')?;
            let dialect = Dialect { delimiter: one_byte("delimiter", delimiter, b',')?, quote };
            if dialect.delimiter == quote {
                return Err(fatal!("`delimiter` and `quote` must differ"));
            }
            Ok(Layout::Csv(CsvOptions {
                dialect,
                delimiter_given: delimiter.is_some(),
                header: source.header.unwrap_or(!columns_given),
                columns_given,
                null_value: source.null_value.first().cloned().unwrap_or_default(),
                skip: source.skip,
                multiline: source.multiline,
            }))
        }
        (_, Some((key, _))) => Err(fatal!("`{key}` needs `format: csv`")),
        (Format::KeyValue, None) => Ok(Layout::KeyValue(one_byte("delimiter", delimiter, b'\t')?)),
        (Format::Text | Format::Auto, None) => Ok(Layout::Lines),
        (Format::Jsonl, None) => Ok(Layout::Json),
        (Format::Parquet, None) => Ok(Layout::Parquet),
        (Format::Sequence | Format::MapFile, None) => Ok(Layout::Sequence),
    }
}
