//! One batch on disk and on the wire: its length and CRC32C, then an Arrow IPC stream.

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::ipc::reader::StreamDecoder;
use datafusion::arrow::ipc::writer::StreamWriter;
use tokio::io::{self, AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use crate::error::{Result, fatal};

const HEADER_BYTES: usize = 8;
const MAX_SEGMENT_BYTES: usize = 1 << 30;

/// The approximate encoded size of the rows, not counting buffer space that belongs to other rows.
pub(super) fn size_of_rows(batch: &RecordBatch) -> Result<usize> {
    let size = |column: &ArrayRef| match column.data_type() {
        DataType::Utf8View => Ok(column.len() * size_of::<u128>() + column.as_string_view().total_buffer_bytes_used()),
        DataType::BinaryView => {
            Ok(column.len() * size_of::<u128>() + column.as_binary_view().total_buffer_bytes_used())
        }
        // Nested columns count as 0: each slice of a list would carry its neighbours' text, so splitting would not
        // help.
        nested if nested.is_nested() => Ok(0),
        _ => column.to_data().get_slice_memory_size(),
    };
    Ok(batch.columns().iter().map(size).sum::<Result<usize, _>>()?)
}

pub(super) fn encode(batch: &RecordBatch) -> Result<Vec<u8>> {
    // A view keeps alive the whole buffer that it points into, and IPC would send all of it.
    let compact = |column: &ArrayRef| match column.data_type() {
        DataType::Utf8View => Arc::new(column.as_string_view().gc()) as ArrayRef,
        DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
        _ => column.clone(),
    };
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    let batch =
        RecordBatch::try_new_with_options(batch.schema(), batch.columns().iter().map(compact).collect(), &options)?;
    let mut writer = StreamWriter::try_new(vec![0; HEADER_BYTES], &batch.schema())?;
    writer.write(&batch)?;
    let mut bytes = writer.into_inner()?;
    let (header, body) = bytes.split_at_mut(HEADER_BYTES);
    if body.len() > MAX_SEGMENT_BYTES {
        return Err(fatal!(
            "{} rows take more than {} MiB, which is too much to shuffle",
            batch.num_rows(),
            MAX_SEGMENT_BYTES >> 20
        ));
    }
    header[..4].copy_from_slice(&(body.len() as u32).to_be_bytes());
    header[4..].copy_from_slice(&crc32c::crc32c(body).to_be_bytes());
    Ok(bytes)
}

/// A segment whose checksum matches.
pub(super) struct Verified {
    checksum: u32,
    body: Vec<u8>,
}

/// The next segment, or `None` where the input ends between two. Damage has the kind [`io::ErrorKind::InvalidData`].
pub(super) async fn read(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Verified>> {
    if input.fill_buf().await?.is_empty() {
        return Ok(None);
    }
    let (length, checksum) = (input.read_u32().await? as usize, input.read_u32().await?);
    if length > MAX_SEGMENT_BYTES {
        return Err(damaged());
    }
    let mut body = vec![0; length];
    match input.read_exact(&mut body).await {
        // The input has ended in good order, so the length was wrong.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(damaged()),
        Err(error) => Err(error),
        Ok(_) if crc32c::crc32c(&body) != checksum => Err(damaged()),
        Ok(_) => Ok(Some(Verified { checksum, body })),
    }
}

impl Verified {
    pub(super) fn write_to(&self, output: &mut impl Write) -> io::Result<()> {
        output.write_all([self.body.len() as u32, self.checksum].map(u32::to_be_bytes).as_flattened())?;
        output.write_all(&self.body)
    }

    pub(super) fn decode(self) -> io::Result<RecordBatch> {
        let batch = StreamDecoder::new().decode(&mut Buffer::from_vec(self.body)).map_err(io::Error::other)?;
        batch.ok_or_else(damaged)
    }
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it is damaged")
}
