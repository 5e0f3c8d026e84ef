//! A Parquet file's footer: its columns, and where its row groups lie.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, new_empty_array};
use datafusion::arrow::datatypes::{DataType, Field, Fields, Schema};
use dfs_types::DfsPath;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy, RowGroupMetaData,
};
use parquet::schema::types::SchemaDescriptor;

use super::leaf::{Leaf, is_decoded_here, with_raw_bytes};
use crate::error::{Result, fatal};
use crate::formats::directory::nested::map_leaves;
use crate::formats::{ByteSource, MAX_RECORD_BYTES};

/// The footer's length and the magic bytes.
const TAIL_BYTES: u64 = 8;

/// A validated footer: every column chunk lies inside the file.
pub(super) struct Footer {
    pub(super) path: DfsPath,
    /// The metadata for the `parquet` crate's decoder.
    pub(super) metadata: ArrowReaderMetadata,
    /// The leaf columns of each top-level column.
    pub(super) leaves: Vec<Vec<Leaf>>,
}

impl Footer {
    pub(super) async fn read(source: &mut dyn ByteSource, path: &DfsPath) -> Result<Self> {
        let end = source.length().saturating_sub(TAIL_BYTES);
        let length = match source.read_range(end..end + TAIL_BYTES).await?[..] {
            [a, b, c, d, b'P', b'A', b'R', b'1'] => u64::from(u32::from_le_bytes([a, b, c, d])),
            [.., b'P', b'A', b'R', b'E'] => return Err(fatal!("{path}: encrypted Parquet cannot be read")),
            _ => return Err(fatal!("{path}: the file is cut short, or is not Parquet; check `format`")),
        };
        if length > end.min(MAX_RECORD_BYTES as u64) {
            return Err(fatal!("{path}: the Parquet footer is damaged, or over {} MiB", MAX_RECORD_BYTES >> 20));
        }
        let bytes = source.read_range(end - length..end).await?;
        let stored = catch_decode_errors(path, || {
            ParquetMetaDataReader::decode_metadata_with_options(&bytes, Some(&options()))
        })?;
        let mut groups = stored.row_groups().iter();
        if !groups.all(|group| group.num_rows() >= 0 && group.columns().iter().all(|chunk| lies_before(chunk, end))) {
            return Err(fatal!("{path}: the Parquet footer is damaged: it names data outside the file"));
        }
        let leaves = catch_decode_errors(path, || leaves(stored.file_metadata()))?;
        Ok(Self { path: path.clone(), leaves, metadata: catch_decode_errors(path, || for_decoding(stored, &bytes))? })
    }

    /// The top-level columns, in the types that the `parquet` crate decodes them to.
    pub(super) fn fields(&self) -> &Fields {
        self.metadata.schema().fields()
    }

    pub(super) fn groups(&self) -> &[RowGroupMetaData] {
        self.metadata.metadata().row_groups()
    }

    pub(super) fn rows(&self) -> i64 {
        self.metadata.metadata().file_metadata().num_rows()
    }

    /// Converts a decoded column to its canonical type and calendar.
    pub(super) fn restore(&self, column: usize, decoded: &ArrayRef) -> Result<ArrayRef> {
        if *decoded.data_type() == DataType::Utf8View {
            return Ok(decoded.clone());
        }
        let mut leaves = self.leaves[column].iter();
        let restored = map_leaves(decoded, &mut |values| {
            leaves.next().ok_or_else(|| fatal!("the Parquet footer is damaged"))?.restore(values)
        });
        restored.map_err(|error| error.at(&format!("{}: `{}`", self.path, self.fields()[column].name())))
    }
}

/// Runs a call of the `parquet` crate, and turns its errors into fatal ones. So too its panics, which some damaged
/// files cause.
pub(super) fn catch_decode_errors<T, E: Display>(path: &DfsPath, step: impl FnOnce() -> Result<T, E>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(step)) {
        Ok(result) => result.map_err(|error| {
            // The crate prefixes the cause with the name of each of its layers.
            let cause = error.to_string();
            fatal!("{path}: cannot be read as Parquet: {}", cause.rsplit("error: ").next().unwrap_or_default())
        }),
        Err(_) => Err(fatal!("{path}: the Parquet data is damaged")),
    }
}

/// Skips the size statistics. They are unused here, and old writers stored something else under that field number.
fn options() -> ParquetMetaDataOptions {
    ParquetMetaDataOptions::new().with_size_stats_policy(ParquetStatisticsPolicy::SkipAll)
}

fn lies_before(chunk: &ColumnChunkMetaData, end: u64) -> bool {
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
    let length = chunk.compressed_size();
    start >= 0 && length >= 0 && start as u64 + length as u64 <= end
}

fn leaves(file: &FileMetaData) -> Result<Vec<Vec<Leaf>>> {
    let stated = parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata());
    let stated = stated.map_err(|error| fatal!("{error}"))?;
    if stated.fields().len() != file.schema().get_fields().len() {
        return Err(fatal!("a column is a struct with no fields"));
    }
    let mut indexes = 0..file.schema_descr().num_columns();
    let leaves_of = |field: &Arc<Field>| {
        let mut leaves = Vec::new();
        map_leaves(&new_empty_array(field.data_type()), &mut |values| {
            leaves.extend(indexes.next().map(|index| Leaf::new(file, index, values.data_type())));
            Ok(values.clone())
        })?;
        Ok(leaves)
    };
    stated.fields().iter().map(leaves_of).collect()
}

fn for_decoding(mut stored: ParquetMetaData, footer: &[u8]) -> Result<ArrowReaderMetadata, ParquetError> {
    let schema = stored.file_metadata().schema_descr_ptr();
    if schema.columns().iter().any(|leaf| is_decoded_here(leaf)) {
        let schema = Arc::new(SchemaDescriptor::new(with_raw_bytes(&schema.root_schema_ptr())?));
        stored = ParquetMetaDataReader::decode_metadata_with_options(footer, Some(&options().with_schema(schema)))?;
    }
    let metadata = Arc::new(with_rows_counted(stored));
    let stated = ArrowReaderMetadata::try_new(metadata.clone(), ArrowReaderOptions::new())?;
    let fields = stated.schema().fields().iter();
    let fields = fields.map(|field| Field::clone(field).with_data_type(decode_type(field.data_type())));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    ArrowReaderMetadata::try_new(metadata, ArrowReaderOptions::new().with_schema(schema))
}

/// Sets the file's row count from its row groups. Some writers leave it at 0, and the crate would then read no rows.
fn with_rows_counted(stored: ParquetMetaData) -> ParquetMetaData {
    let rows = stored.row_groups().iter().fold(0, |rows, group| group.num_rows().saturating_add(rows));
    let file = stored.file_metadata();
    let file = FileMetaData::new(
        file.version(),
        rows,
        file.created_by().map(str::to_owned),
        file.key_value_metadata().cloned(),
        file.schema_descr_ptr(),
        file.column_orders().cloned(),
    );
    ParquetMetaData::new(file, stored.into_builder().take_row_groups())
}

/// The type to decode a column to. Decoding straight to the type that queries use, not the writer's, saves a copy.
fn decode_type(stated: &DataType) -> DataType {
    match stated {
        DataType::Dictionary(_, values) => decode_type(values),
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::LargeBinary | DataType::BinaryView => DataType::Binary,
        other => other.clone(),
    }
}
