//! A file's first rows as text, read as a job would read them.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::arrow::array::{Array, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use dfs_job_spec::Source;
use dfs_types::DfsPath;
use schemars::JsonSchema;
use serde::Serialize;

use super::{ByteSource, Files, Filter, InputFormat, Scan, infer_schema};
use crate::error::{Result, fatal};

/// Parquet is fetched a whole row group at a time, and this leaves room for one of the usual size.
const MAX_FETCHED_BYTES: u64 = 256 << 20;
const MAX_SHOWN_COLUMNS: usize = 200;
const MAX_SHOWN_CELLS: usize = 20_000;
const MAX_SHOWN_CHARS: usize = 500;
const MAX_SHOWN_BAD_RECORDS: usize = 5;
/// Bounds the search for a readable row, so that a file with none is not read to its end.
const MAX_EMPTY_BATCHES: usize = 16;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub(crate) struct Preview {
    columns: Vec<Heading>,
    /// How many more columns the file has.
    hidden_columns: usize,
    /// Each value is text, or `null` for NULL. A long one is cut, and ends in `…`.
    rows: Vec<Vec<Option<String>>>,
    /// Whether the file goes on after these.
    more: bool,
    /// The place and cause of the first few records that could not be read.
    bad_records: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Heading {
    name: String,
    #[serde(rename = "type")]
    sql_type: String,
}

impl Preview {
    /// `open` is called several times, since the file is read once for its schema and once for its rows.
    pub(crate) async fn of(
        open: impl Fn() -> Result<Box<dyn ByteSource>> + Sync,
        path: &DfsPath,
        source: &Source,
        limit: usize,
    ) -> Result<Self> {
        let file = OneFile { length: open()?.length(), open, path };
        let declared = InputFormat::declared(source, Vec::new())?;
        if file.length == 0 {
            return Ok(Self::default());
        }
        let format = Arc::new(infer_schema(declared, &file).await?);
        let columns: Vec<_> = format.schema().fields().iter().take(MAX_SHOWN_COLUMNS).map(|f| heading(f)).collect();
        let hidden_columns = format.columns.len() - columns.len();
        let width = columns.len();
        let mut preview = Self { columns, hidden_columns, more: true, ..Self::default() };
        let scan = Scan::new(format, (0..width).collect(), Filter::default())?;
        let mut reader = scan.open(file.open(0).await?, path, 0..u64::MAX).await?;
        let limit = limit.min(MAX_SHOWN_CELLS / width);
        let mut empty_batches = 0;
        while empty_batches < MAX_EMPTY_BATCHES {
            let Some(rows) = reader.next().await? else { return Ok(Self { more: false, ..preview }) };
            empty_batches += usize::from(rows.batch.num_rows() == 0);
            let room = limit - preview.rows.len();
            preview.rows.extend(as_text(&rows.batch.slice(0, room.min(rows.batch.num_rows())))?);
            preview
                .bad_records
                .extend(rows.skipped.into_iter().take(MAX_SHOWN_BAD_RECORDS - preview.bad_records.len()));
            if rows.batch.num_rows() > room {
                break;
            }
        }
        Ok(preview)
    }
}

fn heading(field: &Field) -> Heading {
    let sql_type = match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => "text".to_owned(),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => "binary".to_owned(),
        DataType::Int32 => "int".to_owned(),
        DataType::Int64 => "bigint".to_owned(),
        DataType::Float32 => "float".to_owned(),
        DataType::Float64 => "double".to_owned(),
        DataType::Decimal128(precision, scale) => format!("decimal({precision},{scale})"),
        DataType::Date32 => "date".to_owned(),
        DataType::Timestamp(..) => "timestamp".to_owned(),
        DataType::List(_) | DataType::LargeList(_) => "array".to_owned(),
        DataType::Struct(_) => "struct".to_owned(),
        DataType::Map(..) => "map".to_owned(),
        other => other.to_string().to_lowercase(),
    };
    Heading { name: field.name().clone(), sql_type }
}

fn as_text(batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>> {
    let mut rows = vec![Vec::new(); batch.num_rows()];
    for column in batch.columns() {
        let formatter = ArrayFormatter::try_new(column, &FormatOptions::new())?;
        for (index, row) in rows.iter_mut().enumerate() {
            let text = column.is_valid(index).then(|| formatter.value(index).try_to_string()).transpose()?;
            row.push(text.map(|text| match text.char_indices().nth(MAX_SHOWN_CHARS) {
                Some((cut, _)) => format!("{}…", &text[..cut]),
                None => text,
            }));
        }
    }
    Ok(rows)
}

struct OneFile<'a, F> {
    open: F,
    path: &'a DfsPath,
    length: u64,
}

#[async_trait]
impl<F: Fn() -> Result<Box<dyn ByteSource>> + Sync> Files for OneFile<'_, F> {
    fn count(&self) -> usize {
        1
    }

    fn path(&self, _: usize) -> &DfsPath {
        self.path
    }

    fn length(&self, _: usize) -> u64 {
        self.length
    }

    async fn open(&self, _: usize) -> Result<Box<dyn ByteSource>> {
        Ok(Box::new(LimitedSource { file: (self.open)()?, path: self.path.clone(), left: MAX_FETCHED_BYTES }))
    }
}

/// A file of which only so many bytes may be fetched.
struct LimitedSource {
    file: Box<dyn ByteSource>,
    path: DfsPath,
    left: u64,
}

#[async_trait]
impl ByteSource for LimitedSource {
    async fn read(&mut self, offset: u64, limit: u64) -> Result<Bytes> {
        let bytes = self.file.read(offset, limit).await?;
        self.left = self.left.checked_sub(bytes.len() as u64).ok_or_else(|| {
            let most = MAX_FETCHED_BYTES >> 20;
            fatal!("{}: its first rows take over {most} MiB to read; query it with `dfs sql`", self.path)
        })?;
        Ok(bytes)
    }

    fn length(&self) -> u64 {
        self.file.length()
    }
}
