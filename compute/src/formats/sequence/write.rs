//! Writes two columns as a SequenceFile, which is block-compressed if it is compressed at all.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, RecordBatch};
use datafusion::arrow::compute::{CastOptions, cast, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Float32Type, Float64Type, Int32Type, Int64Type};
use dfs_protocol::vlong::push_vlong;

use super::header::{Header, Packing};
use super::writable::{Class, Value};
use crate::error::{Result, fatal};
use crate::formats::column::Column;
use crate::formats::{Codec, Encoder, MAX_RECORD_BYTES, values};

/// Hadoop's own distance between markers, and size of a block before compression.
const MARKER_EVERY_BYTES: u64 = 100 << 10;
const BLOCK_BYTES: usize = 1_000_000;
/// Leaves room for a full block before it, so that whatever is written can be read.
const MAX_WRITTEN_BYTES: usize = MAX_RECORD_BYTES - 2 * BLOCK_BYTES;

pub(in crate::formats) struct SequenceEncoder {
    header: Header,
    pub(super) classes: [Class; 2],
    buffer: Vec<u8>,
    taken: u64,
    last_marker: u64,
    /// The records that are not in `buffer` yet: the keys' lengths, the keys, the values' lengths and the values.
    sections: [Vec<u8>; 4],
    pending: i64,
}

impl SequenceEncoder {
    pub(in crate::formats) fn new(columns: &[Column], codec: Option<Codec>) -> Self {
        Self::of_classes([0, 1].map(|half| Class::for_type(&columns[half].data_type)), codec)
    }

    pub(super) fn of_classes(classes: [Class; 2], codec: Option<Codec>) -> Self {
        let (header, mut buffer) = (Header::new(classes, codec), Vec::new());
        header.store(&mut buffer);
        Self { header, classes, buffer, taken: 0, last_marker: 0, sections: Default::default(), pending: 0 }
    }

    /// The length of the file so far, which is where a reader must start to find the next record.
    pub(super) fn length(&self) -> u64 {
        self.taken + self.buffer.len() as u64
    }

    pub(super) fn append(&mut self, record: [Value; 2]) -> Result<()> {
        let mut bytes = 0;
        for (value, [lengths, contents]) in record.into_iter().zip(self.sections.as_chunks_mut().0) {
            let start = contents.len();
            value.store(contents);
            push_vlong(lengths, (contents.len() - start) as i64);
            bytes += contents.len() - start;
        }
        if bytes > MAX_WRITTEN_BYTES {
            return Err(fatal!("output: a SequenceFile's record holds at most {} MiB", MAX_WRITTEN_BYTES >> 20));
        }
        self.pending += 1;
        match self.header.packing {
            Packing::Blocks(_) if self.sections.iter().map(Vec::len).sum::<usize>() < BLOCK_BYTES => Ok(()),
            _ => self.flush(),
        }
    }

    fn flush(&mut self) -> Result<()> {
        match self.header.packing {
            _ if self.pending == 0 => {}
            Packing::Blocks(codec) => {
                self.buffer.extend(self.header.marker());
                push_vlong(&mut self.buffer, self.pending);
                for section in &self.sections {
                    Value::Text(&codec.compress(section)?).store(&mut self.buffer);
                }
            }
            _ => {
                if self.length() >= self.last_marker + MARKER_EVERY_BYTES {
                    self.buffer.extend(self.header.marker());
                    self.last_marker = self.length();
                }
                let [_, key, _, value] = &self.sections;
                Value::Int((key.len() + value.len()) as i32).store(&mut self.buffer);
                Value::Int(key.len() as i32).store(&mut self.buffer);
                self.buffer.extend(key);
                self.buffer.extend(value);
            }
        }
        self.sections.iter_mut().for_each(Vec::clear);
        self.pending = 0;
        Ok(())
    }
}

impl Encoder for SequenceEncoder {
    fn encode(&mut self, batch: &RecordBatch) -> Result<()> {
        for_each_record(batch, self.classes, |record| self.append(record))
    }

    fn buffered(&self) -> usize {
        self.buffer.len()
    }

    fn take(&mut self) -> Result<Bytes> {
        self.taken = self.length();
        Ok(std::mem::take(&mut self.buffer).into())
    }

    fn finish(&mut self) -> Result<Bytes> {
        self.flush()?;
        self.take()
    }
}

pub(super) fn for_each_record(
    batch: &RecordBatch,
    classes: [Class; 2],
    mut visit: impl FnMut([Value; 2]) -> Result<()>,
) -> Result<()> {
    let (keys, values) = (storable(batch.column(0), classes[0])?, storable(batch.column(1), classes[1])?);
    (0..batch.num_rows()).try_for_each(|row| visit([value(&keys, row), value(&values, row)]))
}

/// Each value as the `toString` of its class would print it. Not all of it need be UTF-8.
pub(crate) fn writable_text(column: &ArrayRef) -> Result<BinaryViewArray> {
    let class = Class::for_type(column.data_type());
    let stored = match class {
        Class::Text => return Ok(storable(column, class)?.as_binary_view().clone()),
        _ => cast(column, &class.data_type())?,
    };
    let print = |row| {
        let mut text = Vec::new();
        value(&stored, row).print(&mut text);
        text
    };
    Ok((0..stored.len()).map(|row| stored.is_valid(row).then(|| print(row))).collect())
}

/// The column in its class's own type.
fn storable(column: &ArrayRef, class: Class) -> Result<ArrayRef> {
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    match class {
        Class::Text if *column.data_type() == DataType::BinaryView => Ok(column.clone()),
        Class::Text => Ok(Arc::new(values::printed(column)?.to_binary_view())),
        _ if column.null_count() > 0 => {
            Err(fatal!("output: {} cannot hold NULL; replace it with coalesce()", class.java_name()))
        }
        _ => Ok(cast_with_options(column, &class.data_type(), &strictly)?),
    }
}

/// NULL text is written as nothing, as it is in a text file.
fn value(column: &ArrayRef, row: usize) -> Value<'_> {
    match column.data_type() {
        DataType::Boolean => Value::Boolean(column.as_boolean().value(row)),
        DataType::Int32 => Value::Int(column.as_primitive::<Int32Type>().value(row)),
        DataType::Int64 => Value::Long(column.as_primitive::<Int64Type>().value(row)),
        DataType::Float32 => Value::Float(column.as_primitive::<Float32Type>().value(row)),
        DataType::Float64 => Value::Double(column.as_primitive::<Float64Type>().value(row)),
        DataType::Binary => Value::Bytes(column.as_binary::<i32>().value(row)),
        DataType::BinaryView if column.is_null(row) => Value::Text(b""),
        DataType::BinaryView => Value::Text(column.as_binary_view().value(row)),
        _ => Value::Null,
    }
}
