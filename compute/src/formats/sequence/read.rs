//! Reads the records in a range of a SequenceFile, with any type of compression.

use std::ops::Range;

use bytes::{Buf, Bytes};
use dfs_client::Traffic;
use dfs_hadoop_wire::vlong::take_vlong;
use dfs_types::DfsPath;

use super::cursor::Cursor;
use super::header::{CompressionType, Header};
use super::{SYNC_BYTES, SYNC_ESCAPE};
use crate::error::{Result, TaskError};
use crate::formats::{ByteSource, Codec, MAX_RECORD_BYTES, RECORDS_PER_BATCH};
use crate::printing::shown;
use crate::printing::writable::Class;

/// Bounds the bytes in a batch of large records.
const BATCH_BYTES: usize = 4 << 20;

pub(super) struct Record {
    /// The offset of the record, or of the compressed block that holds it.
    pub(super) offset: u64,
    /// The key and the value, as their classes wrote them.
    pub(super) key_and_value: [Bytes; 2],
}

pub(in crate::formats) struct SequenceReader {
    cursor: Cursor,
    header: Header,
    pub(super) classes: [Class; 2],
    end: u64,
    done: bool,
    block: Block,
}

/// The unread part of a compressed block.
#[derive(Default)]
struct Block {
    offset: u64,
    records: i64,
    /// The keys' lengths, the keys, the values' lengths and the values.
    sections: [Bytes; 4],
}

impl SequenceReader {
    pub(in crate::formats) async fn open(
        source: Box<dyn ByteSource>,
        path: &DfsPath,
        range: Range<u64>,
    ) -> Result<Self> {
        let mut cursor = Cursor::new(source, path);
        let header = Header::read(&mut cursor).await?;
        let first_marker = cursor.offset();
        cursor.skip_to(range.start, range.end);
        let found = if range.start <= first_marker {
            first_marker < range.end
        } else {
            cursor.find(&header.marker(), range.end).await?
        };
        let classes = header.classes.each_ref().map(|name| Class::named(name));
        Ok(Self { cursor, header, classes, end: range.end, done: !found, block: Block::default() })
    }

    pub(super) fn traffic(&self) -> Traffic {
        self.cursor.traffic()
    }

    /// Fails if a class is not one of Hadoop's own, since its values could only be returned as raw bytes.
    pub(super) fn require_known_classes(&self) -> Result<()> {
        let Some(column_index) = self.classes.iter().position(|&class| class == Class::Opaque) else { return Ok(()) };
        let name = shown(&self.header.classes[column_index]);
        Err(self.cursor.error_at(4, &format!("the class {name} is unknown; `encoding: binary` gives its bytes")))
    }

    /// The next records as Hadoop prints them: key, tab, value.
    pub(in crate::formats) async fn next_lines(&mut self) -> Result<Bytes> {
        let mut lines = Vec::new();
        for record in self.next_batch().await? {
            for (column_index, end) in [(0, b'\t'), (1, b'\n')] {
                let value = self.classes[column_index].parse(&record.key_and_value[column_index]);
                value
                    .ok_or_else(|| self.cursor.error_at(record.offset, &self.malformed(column_index)))?
                    .print(&mut lines);
                lines.push(end);
            }
        }
        Ok(lines.into())
    }

    pub(super) fn malformed(&self, column_index: usize) -> String {
        format!("the {} is no {}", ["key", "value"][column_index], self.header.classes[column_index])
    }

    /// The next records. The batch is empty at the end of the range.
    pub(super) async fn next_batch(&mut self) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        let mut bytes = 0;
        while records.len() < RECORDS_PER_BATCH
            && bytes < BATCH_BYTES
            && let Some(record) = self.next().await?
        {
            bytes += record.key_and_value.iter().map(Bytes::len).sum::<usize>();
            records.push(record);
        }
        Ok(records)
    }

    async fn next(&mut self) -> Result<Option<Record>> {
        while self.block.records == 0 {
            if self.block.sections.iter().any(|section| !section.is_empty()) {
                return Err(self.damaged(self.block.offset));
            } else if self.done || self.cursor.at_end() {
                return Ok(None);
            }
            let offset = self.cursor.offset();
            match (self.cursor.int().await?, self.header.compression) {
                (SYNC_ESCAPE, compression) => self.pass_marker(offset, compression).await?,
                (length, CompressionType::Plain) => return self.read_record(offset, length, None).await.map(Some),
                (length, CompressionType::Records(codec)) => {
                    return self.read_record(offset, length, Some(codec)).await.map(Some);
                }
                (_, CompressionType::Blocks(_)) => return Err(self.damaged(offset)),
            }
        }
        self.block.take_record().map(Some).ok_or_else(|| self.damaged(self.block.offset))
    }

    /// Reads a sync marker. The next range's first marker is checked too, since its reader would skip a damaged one.
    async fn pass_marker(&mut self, offset: u64, compression: CompressionType) -> Result<()> {
        if self.cursor.take(SYNC_BYTES as i64).await? != self.header.sync {
            return Err(self.damaged(offset));
        }
        self.done = offset >= self.end;
        if let (CompressionType::Blocks(codec), false) = (compression, self.done) {
            self.block = Block { offset, records: self.cursor.vlong().await?, sections: Default::default() };
            for index in 0..self.block.sections.len() {
                let section = self.cursor.sized().await?;
                self.block.sections[index] = self.decompress(offset, codec, &section)?;
            }
        }
        Ok(())
    }

    async fn read_record(&mut self, offset: u64, length: i32, codec: Option<Codec>) -> Result<Record> {
        let key_length = self.cursor.int().await?;
        if !(0..=length).contains(&key_length) {
            return Err(self.damaged(offset));
        }
        let mut value = self.cursor.take(length.into()).await?;
        let key = value.split_to(key_length as usize);
        if let Some(codec) = codec {
            value = self.decompress(offset, codec, &value)?;
        }
        Ok(Record { offset, key_and_value: [key, value] })
    }

    fn decompress(&self, offset: u64, codec: Codec, bytes: &[u8]) -> Result<Bytes> {
        if bytes.is_empty() {
            return Ok(Bytes::new());
        }
        let plain = codec.decompress(bytes, MAX_RECORD_BYTES).map(Bytes::from);
        plain
            .map_err(|error| self.cursor.error_at(offset, &format!("what starts here cannot be decompressed: {error}")))
    }

    fn damaged(&self, offset: u64) -> TaskError {
        self.cursor.error_at(offset, "the SequenceFile is damaged")
    }
}

impl Block {
    fn take_record(&mut self) -> Option<Record> {
        let [key_lengths, keys, value_lengths, values] = &mut self.sections;
        self.records = self.records.checked_sub(1)?;
        Some(Record {
            offset: self.offset,
            key_and_value: [take_sized(key_lengths, keys)?, take_sized(value_lengths, values)?],
        })
    }
}

fn take_sized(lengths: &mut Bytes, contents: &mut Bytes) -> Option<Bytes> {
    let mut rest = &lengths[..];
    let length = usize::try_from(take_vlong(&mut rest)?).ok().filter(|&length| length <= contents.len())?;
    lengths.advance(lengths.len() - rest.len());
    Some(contents.split_to(length))
}
