//! The first lines of a file, which the planner samples to infer its layout and types.

use std::ops::Range;

use bytes::BytesMut;

use super::records::{RecordReader, Records};
use super::text::Charset;
use crate::error::Result;

/// How much of the first file is read.
pub(super) const MAX_HEAD_BYTES: u64 = 1 << 20;
/// The fewest lines to sample, however long they are, so that there is a row below the header.
const MIN_LINES: usize = 3;

pub(super) struct Head {
    pub(super) lines: Records,
    /// The spec's encoding, or else the one that the file's byte-order mark gives.
    pub(super) charset: Charset,
    /// Whether the sample reaches the end of the file.
    pub(super) is_whole: bool,
}

impl Head {
    pub(super) fn unread(charset: Charset, length: u64) -> Self {
        Self { lines: Records::default(), charset, is_whole: length == 0 }
    }

    /// Reads the lines that start in `range` after the first `skip`, and at least a few.
    pub(super) async fn read(reader: &mut RecordReader, range: Range<u64>, mut skip: usize) -> Result<Self> {
        let mut lines = Records::default();
        let mut bytes = BytesMut::new();
        let wanted = range.end - range.start;
        reader.start(range.start..u64::MAX, range.end);
        let mut is_whole = true;
        while let Some(batch) = reader.next().await? {
            let skipped = skip.min(batch.spans.len());
            let start = batch.spans.get(skipped).map_or(batch.bytes.len(), |first| first.start);
            skip -= skipped;
            if bytes.is_empty() {
                lines.offset = batch.offset + start as u64;
                lines.bom_length = batch.bom_length;
            }
            let moved = |span: &Range<usize>| span.start - start + bytes.len()..span.end - start + bytes.len();
            lines.spans.extend(batch.spans[skipped..].iter().map(moved));
            bytes.extend_from_slice(&batch.bytes[start..]);
            if bytes.len() as u64 > wanted && lines.spans.len() >= MIN_LINES {
                is_whole = false;
                break;
            }
        }
        Ok(Self { lines: Records { bytes: bytes.freeze(), ..lines }, charset: reader.charset(), is_whole })
    }
}
