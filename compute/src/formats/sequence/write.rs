//! Writes two columns as a SequenceFile, which is block-compressed if it is compressed at all.

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use dfs_hadoop_wire::vlong::push_vlong;

use super::header::{CompressionType, Header};
use crate::error::{Result, fatal};
use crate::formats::column::Column;
use crate::formats::{Codec, Encoder, MAX_RECORD_BYTES};
use crate::printing::writable::{Class, Value, storable, value};

/// Hadoop's defaults for the distance between sync markers, and for a block's size before compression.
const MARKER_EVERY_BYTES: u64 = 100 << 10;
const BLOCK_BYTES: usize = 1_000_000;
/// The largest record. It leaves room for a full block before it, so that our reader accepts every block written.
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
        Self::of_classes([0, 1].map(|column_index| Class::for_type(&columns[column_index].data_type)), codec)
    }

    pub(super) fn of_classes(classes: [Class; 2], codec: Option<Codec>) -> Self {
        let header = Header::new(classes, codec);
        let mut buffer = Vec::new();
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
        match self.header.compression {
            CompressionType::Blocks(_) if self.sections.iter().map(Vec::len).sum::<usize>() < BLOCK_BYTES => Ok(()),
            _ => self.flush(),
        }
    }

    fn flush(&mut self) -> Result<()> {
        match self.header.compression {
            _ if self.pending == 0 => {}
            CompressionType::Blocks(codec) => {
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
    let keys = storable(batch.column(0), classes[0])?;
    let values = storable(batch.column(1), classes[1])?;
    (0..batch.num_rows()).try_for_each(|row| visit([value(&keys, row), value(&values, row)]))
}
