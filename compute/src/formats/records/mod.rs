//! Finds the records of a byte range.
//!
//! A record belongs to the range in which it starts. So a reader skips the end of a record that started earlier,
//! and reads past its own end to finish its last one. Ranges that tile a file then give each record exactly once.

mod quoted;

use std::ops::Range;

use bytes::{Buf, Bytes, BytesMut};
use dfs_client::Traffic;
use dfs_types::DfsPath;
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::csv::Dialect;
use super::text::{Charset, Text, undecodable};
use super::{BadRecord, ByteSource, MAX_RECORD_BYTES, RECORDS_PER_BATCH};
use crate::error::{Result, TaskError, fatal};

/// The first read past a split's end. Those bytes are on another node, so reads start small and then double.
const FIRST_TAIL_BYTES: u64 = 512;
/// Bounds a batch of long records, so that a sort with little memory can hold several batches.
const BATCH_BYTES: usize = 256 << 10;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Consecutive records in `bytes`. A span excludes its line end.
#[derive(Default)]
pub(super) struct Records {
    pub(super) bytes: Bytes,
    /// Where `bytes` starts in the file.
    pub(super) offset: u64,
    pub(super) spans: Vec<Range<usize>>,
    /// The length of the file's byte-order mark, if these were read from its start.
    pub(super) bom_length: u64,
}

impl Records {
    pub(super) fn decode(&self, charset: Charset, bad: &mut Vec<BadRecord>) -> Text {
        let is_utf8 = || Encoding::utf8_valid_up_to(&self.bytes) == self.bytes.len();
        let encoding = match charset {
            // The record reader has already turned the encodings that are not ASCII-compatible into UTF-8.
            Charset::Text(encoding) if encoding.is_ascii_compatible() && !(encoding == UTF_8 && is_utf8()) => encoding,
            _ => return Text { bytes: self.bytes.clone(), spans: self.spans.clone() },
        };
        let mut text = String::with_capacity(self.bytes.len());
        let mut spans = Vec::new();
        for (index, span) in self.spans.iter().enumerate() {
            let start = text.len();
            match encoding.decode_without_bom_handling_and_without_replacement(&self.bytes[span.clone()]) {
                Some(decoded) => text.push_str(&decoded),
                None => bad.push((index, undecodable(encoding))),
            }
            spans.push(start..text.len());
        }
        Text { bytes: text.into(), spans }
    }

    /// Each record's offset in the file. As in Hadoop, a byte-order mark counts as part of the first record.
    pub(super) fn offsets(&self) -> Vec<u64> {
        let starts = self.spans.iter().map(|span| self.offset + span.start as u64);
        starts.map(|start| if start == self.bom_length { 0 } else { start }).collect()
    }
}

/// What ends a record.
#[derive(Debug, Clone, Copy)]
pub(super) enum Framing {
    /// LF, CRLF or CR.
    Lines,
    /// The same, but not inside a quoted field. Records have `width` fields.
    Quoted { dialect: Dialect, width: usize },
}

impl Framing {
    /// The length of the first record in `bytes`, without and with its line end. `None` if more bytes are needed.
    fn measure(self, bytes: &[u8], at_end: bool) -> Option<(usize, usize)> {
        let line_end = match self {
            Self::Lines => memchr::memchr2(b'\n', b'\r', bytes),
            Self::Quoted { dialect, .. } => dialect.unquoted_line_end(bytes),
        };
        let Some(length) = line_end else {
            return (at_end && !bytes.is_empty()).then_some((bytes.len(), bytes.len()));
        };
        match bytes[length..] {
            [b'\r', b'\n', ..] => Some((length, length + 2)),
            [b'\r'] if !at_end => None,
            _ => Some((length, length + 1)),
        }
    }
}

pub(super) struct RecordReader {
    source: Box<dyn ByteSource>,
    path: DfsPath,
    framing: Framing,
    charset: Charset,
    /// For UTF-16 and its like, in which line ends can only be found after decoding. Such a file is one range.
    transcoder: Option<Decoder>,
    pub(super) records_per_batch: usize,
    /// The offset of the first record. Titles and the header come before it.
    pub(super) first_row: u64,
    /// Whether a UTF-16 byte-order mark switches the charset.
    pub(super) detects_utf16: bool,
    range: Range<u64>,
    buffer: BytesMut,
    /// The file offset of `buffer`.
    offset: u64,
    /// The range that is being fetched, less what has arrived.
    requested: Range<u64>,
    at_end: bool,
    aligned: bool,
    /// Whether any line starts in the range.
    has_line: bool,
    bom_length: u64,
}

impl RecordReader {
    pub(super) fn new(source: Box<dyn ByteSource>, path: DfsPath, framing: Framing, charset: Charset) -> Self {
        Self {
            source,
            path,
            framing,
            charset,
            transcoder: None,
            records_per_batch: RECORDS_PER_BATCH,
            first_row: 0,
            detects_utf16: false,
            has_line: false,
            range: 0..0,
            buffer: BytesMut::new(),
            offset: 0,
            requested: 0..0,
            at_end: false,
            aligned: true,
            bom_length: 0,
        }
    }

    /// Seeks to the records that start in `range`. The bytes up to `fetch_to` are requested in one read.
    pub(super) fn start(&mut self, mut range: Range<u64>, fetch_to: u64) {
        if range.start <= self.first_row {
            let has_rows = range.end > self.first_row;
            range = if has_rows { 0..range.end } else { 0..0 };
        }
        // Start one byte early, to see whether a record starts exactly at the range's start.
        self.offset = range.start.saturating_sub(1);
        self.requested = self.offset..fetch_to;
        self.range = range;
        self.buffer.clear();
        self.at_end = false;
        self.aligned = self.range.is_empty();
        self.has_line = false;
        self.transcoder = self.charset.needs_transcoding().map(Encoding::new_decoder);
    }

    pub(super) fn charset(&self) -> Charset {
        self.charset
    }

    pub(super) fn traffic(&self) -> Traffic {
        self.source.traffic()
    }

    pub(super) fn error_at(&self, offset: u64, reason: &str) -> TaskError {
        fatal!("{}, byte {offset}: {reason}", self.path)
    }

    pub(super) async fn next(&mut self) -> Result<Option<Records>> {
        if !self.aligned {
            self.align().await?;
        }
        while self.offset < self.range.end && !(self.at_end && self.buffer.is_empty()) {
            if let Some(records) = self.take_whole_records() {
                return Ok(Some(records));
            }
            if self.buffer.len() > MAX_RECORD_BYTES {
                let hint = if matches!(self.framing, Framing::Lines) { "" } else { ", or a quote is never closed" };
                let reason = format!("the record is longer than {} MiB{hint}", MAX_RECORD_BYTES >> 20);
                return Err(self.error_at(self.offset, &reason));
            }
            self.fill().await?;
        }
        self.check_next_range().await?;
        Ok(None)
    }

    /// Moves on to the first record of the range.
    async fn align(&mut self) -> Result<()> {
        if self.range.start == 0 {
            self.skip_byte_order_mark().await?;
            self.skip_to_first_row().await?;
            self.has_line = true;
        } else {
            self.skip_partial_record().await?;
            self.has_line = self.offset < self.range.end;
            self.skip_quoted_lines().await?;
        }
        self.aligned = true;
        Ok(())
    }

    async fn skip_to_first_row(&mut self) -> Result<()> {
        while self.offset + (self.buffer.len() as u64) < self.first_row && !self.at_end {
            self.discard(self.buffer.len());
            self.fill().await?;
        }
        self.discard((self.first_row.saturating_sub(self.offset) as usize).min(self.buffer.len()));
        Ok(())
    }

    fn take_whole_records(&mut self) -> Option<Records> {
        let mut spans = Vec::new();
        let mut taken = 0;
        while spans.len() < self.records_per_batch
            && taken < BATCH_BYTES
            && self.offset + (taken as u64) < self.range.end
            && let Some((length, with_line_end)) = self.framing.measure(&self.buffer[taken..], self.at_end)
        {
            spans.push(taken..taken + length);
            taken += with_line_end;
        }
        let offset = self.offset;
        self.offset += taken as u64;
        (taken > 0).then(|| Records {
            bytes: self.buffer.split_to(taken).freeze(),
            offset,
            spans,
            bom_length: self.bom_length,
        })
    }

    async fn skip_byte_order_mark(&mut self) -> Result<()> {
        while self.buffer.len() < BYTE_ORDER_MARK.len() && !self.at_end {
            self.fill().await?;
        }
        match Encoding::for_bom(&self.buffer) {
            Some((marked, _)) if marked != UTF_8 && self.detects_utf16 && self.transcoder.is_none() => {
                self.charset = Charset::Text(marked);
                self.start(self.range.clone(), self.requested.end);
                Ok(())
            }
            Some((marked, _)) if marked != UTF_8 && self.charset == Charset::Binary => Ok(()),
            Some((marked, _))
                if self.transcoder.is_none() && ![Charset::Binary, Charset::Text(marked)].contains(&self.charset) =>
            {
                let name = marked.name().to_lowercase();
                Err(self.error_at(0, &format!("the file is marked as {name}; set `encoding: {name}`")))
            }
            Some((_, length)) => {
                self.discard(length);
                self.bom_length = length as u64;
                // The mark is part of the first record, which is ours even if the range ends inside the mark.
                self.range.end = self.range.end.max(self.offset + 1);
                Ok(())
            }
            None => Ok(()),
        }
    }

    async fn skip_partial_record(&mut self) -> Result<()> {
        loop {
            if let Some((_, with_line_end)) = Framing::Lines.measure(&self.buffer, self.at_end) {
                self.discard(with_line_end);
                return Ok(());
            }
            // Keep a trailing CR until the next byte shows whether it is part of a CRLF.
            self.discard(self.buffer.len() - usize::from(self.buffer.ends_with(b"\r")));
            if self.at_end || self.offset + 1 >= self.range.end {
                self.offset = self.range.end;
                return Ok(());
            }
            self.fill().await?;
        }
    }

    fn discard(&mut self, length: usize) {
        self.buffer.advance(length);
        self.offset += length as u64;
    }

    async fn fill(&mut self) -> Result<()> {
        if self.requested.is_empty() {
            self.requested.end = self.requested.start + FIRST_TAIL_BYTES.max(self.buffer.len() as u64);
        }
        let bytes = self.source.read(self.requested.start, self.requested.end).await?;
        self.at_end = bytes.is_empty();
        match &mut self.transcoder {
            None => self.buffer.extend_from_slice(&bytes),
            Some(decoder) => {
                let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
                let mut text = String::with_capacity(room.unwrap_or_default());
                let (result, read) = decoder.decode_to_string_without_replacement(&bytes, &mut text, self.at_end);
                if result != DecoderResult::InputEmpty {
                    let reason = undecodable(decoder.encoding());
                    return Err(self.error_at(self.requested.start + read as u64, &reason));
                }
                self.buffer.extend_from_slice(text.as_bytes());
            }
        }
        self.requested.start += bytes.len() as u64;
        Ok(())
    }
}
