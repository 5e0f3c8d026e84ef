//! Writes a MapFile: a SequenceFile in key order, and a second one that indexes some of its keys.

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;

use super::SequenceEncoder;
use super::write::for_each_record;
use crate::error::{Result, fatal};
use crate::formats::column::Column;
use crate::formats::{Codec, Encoder};
use crate::printing::shown;
use crate::printing::writable::{Class, Value};

const INDEX_EVERY_RECORDS: u64 = 128;

pub(in crate::formats) struct MapFileEncoder {
    data: SequenceEncoder,
    /// The index stays in memory, compressed, until the end. A MapFile's reader must hold all of it too.
    index: SequenceEncoder,
    records: u64,
    /// The count of records and the length of `data` at the index's last entry.
    last_entry: Option<(u64, u64)>,
    last_key: Vec<u8>,
}

impl MapFileEncoder {
    pub(in crate::formats) fn new(columns: &[Column], codec: Option<Codec>) -> Self {
        let data = SequenceEncoder::new(columns, codec);
        let index = SequenceEncoder::of_classes([data.classes[0], Class::Long], codec.or(Some(Codec::Deflate)));
        Self { data, index, records: 0, last_entry: None, last_key: Vec::new() }
    }

    fn append(&mut self, [key, value]: [Value; 2]) -> Result<()> {
        if let Some(last) = self.data.classes[0].parse(&self.last_key).filter(|last| key < *last) {
            let key = printed(key);
            let last = printed(last);
            return Err(fatal!(
                "output: a MapFile's keys must rise, but {key} follows {last}; put the key in `shuffle.by` or ORDER BY"
            ));
        }
        self.last_key.clear();
        key.store(&mut self.last_key);
        let length = self.data.length();
        // Add at most one entry for each compressed block, since all its records have the same offset.
        if self.last_entry.is_none_or(|(records, at)| self.records >= records + INDEX_EVERY_RECORDS && length > at) {
            self.index.append([key, Value::Long(length as i64)])?;
            self.last_entry = Some((self.records, length));
        }
        self.records += 1;
        self.data.append([key, value])
    }
}

impl Encoder for MapFileEncoder {
    fn encode(&mut self, batch: &RecordBatch) -> Result<()> {
        for_each_record(batch, self.data.classes, |record| self.append(record))
    }

    fn buffered(&self) -> usize {
        self.data.buffered()
    }

    fn take(&mut self) -> Result<Bytes> {
        self.data.take()
    }

    fn finish(&mut self) -> Result<Bytes> {
        self.data.finish()
    }

    fn index(&mut self) -> Result<Option<Bytes>> {
        self.index.finish().map(Some)
    }
}

fn printed(key: Value) -> String {
    let mut text = Vec::new();
    key.print(&mut text);
    shown(&String::from_utf8_lossy(&text))
}
