//! Hadoop's block framing for Snappy and LZ4, which differs from both projects' own frame formats.
//!
//! A stream is a series of groups. A group is its plain size, then chunks until they add up to that. A chunk is its
//! compressed size and one raw block. Sizes are four bytes, big-endian.

use std::io::{self, BufRead, Cursor, Read};

use crate::formats::MAX_RECORD_BYTES;

/// Once compressed, a chunk must fit Hadoop's buffer of 256 KiB.
const CHUNK_BYTES: usize = 192 << 10;
/// The largest ratio of a block's decompressed size to its compressed size, in either codec.
const MAX_GROWTH: usize = 256;

#[derive(Clone, Copy)]
pub(super) enum BlockCodec {
    Snappy,
    Lz4,
}

impl BlockCodec {
    pub(super) fn compress(self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let mut groups = Vec::new();
        for chunk in bytes.chunks(CHUNK_BYTES) {
            let block = match self {
                Self::Snappy => snap::raw::Encoder::new().compress_vec(chunk)?,
                Self::Lz4 => lz4_flex::block::compress(chunk),
            };
            groups.extend([chunk.len(), block.len()].into_iter().flat_map(|size| (size as u32).to_be_bytes()));
            groups.extend(block);
        }
        Ok(groups)
    }

    fn decompress(self, block: &[u8], max_bytes: usize) -> io::Result<Vec<u8>> {
        let mut plain = vec![0; max_bytes.min(block.len() * MAX_GROWTH).min(MAX_RECORD_BYTES)];
        let length = match self {
            Self::Snappy => snap::raw::Decoder::new().decompress(block, &mut plain)?,
            Self::Lz4 => lz4_flex::block::decompress_into(block, &mut plain).map_err(io::Error::other)?,
        };
        plain.truncate(length);
        Ok(plain)
    }
}

pub(super) struct BlockReader<R> {
    codec: BlockCodec,
    input: R,
    /// The bytes read so far of the next size field, and of its block if it has one.
    pending: Vec<u8>,
    /// The decompressed bytes that remain in the current group.
    remaining: usize,
    plain: Cursor<Vec<u8>>,
}

impl<R: BufRead> BlockReader<R> {
    pub(super) fn new(codec: BlockCodec, input: R) -> Self {
        Self { codec, input, pending: Vec::new(), remaining: 0, plain: Cursor::default() }
    }

    /// Reads one group size or one chunk.
    fn advance(&mut self) -> io::Result<()> {
        self.fill_pending(4)?;
        let size = self.pending[..4].iter().fold(0, |size, &byte| size << 8 | usize::from(byte));
        if self.remaining == 0 {
            self.remaining = size;
        } else if size > MAX_RECORD_BYTES {
            return Err(io::Error::other("it is not in Hadoop's framing"));
        } else {
            self.fill_pending(4 + size)?;
            self.plain = Cursor::new(self.codec.decompress(&self.pending[4..], self.remaining)?);
            self.remaining -= self.plain.get_ref().len();
        }
        self.pending.clear();
        Ok(())
    }

    fn fill_pending(&mut self, length: usize) -> io::Result<()> {
        let missing = length.saturating_sub(self.pending.len());
        if self.input.by_ref().take(missing as u64).read_to_end(&mut self.pending)? < missing {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(())
    }
}

impl<R: BufRead> Read for BlockReader<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while self.plain.fill_buf()?.is_empty() {
            if self.remaining == 0 && self.pending.is_empty() && self.input.fill_buf()?.is_empty() {
                return Ok(0);
            }
            self.advance()?;
        }
        self.plain.read(output)
    }
}
