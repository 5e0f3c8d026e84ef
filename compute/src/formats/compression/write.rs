//! Streaming compression of an output file.

use std::io::{self, Write};
use std::mem::take;

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;

use super::Codec;
use super::blocks::BlockCodec;
use crate::error::Result;
use crate::formats::Encoder;

pub(super) enum Compressor {
    Gzip(flate2::write::GzEncoder<Vec<u8>>),
    Bzip2(bzip2::write::BzEncoder<Vec<u8>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
    Deflate(flate2::write::ZlibEncoder<Vec<u8>>),
    Blocks { codec: BlockCodec, empty: bool },
}

impl Compressor {
    pub(super) fn new(codec: Codec) -> io::Result<Self> {
        Ok(match codec {
            Codec::Gzip => Self::Gzip(flate2::write::GzEncoder::new(Vec::new(), Default::default())),
            Codec::Bzip2 => Self::Bzip2(bzip2::write::BzEncoder::new(Vec::new(), Default::default())),
            Codec::Zstd => {
                let mut encoder = zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Self::Zstd(encoder)
            }
            Codec::Deflate => Self::Deflate(flate2::write::ZlibEncoder::new(Vec::new(), Default::default())),
            Codec::Snappy => Self::Blocks { codec: BlockCodec::Snappy, empty: true },
            Codec::Lz4 => Self::Blocks { codec: BlockCodec::Lz4, empty: true },
        })
    }

    /// Compresses `bytes`, and returns the output that is ready.
    pub(super) fn push(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip(encoder) => encoder.write_all(bytes).map(|()| take(encoder.get_mut())),
            Self::Bzip2(encoder) => encoder.write_all(bytes).map(|()| take(encoder.get_mut())),
            Self::Zstd(encoder) => encoder.write_all(bytes).map(|()| take(encoder.get_mut())),
            Self::Deflate(encoder) => encoder.write_all(bytes).map(|()| take(encoder.get_mut())),
            Self::Blocks { codec, empty } => {
                *empty &= bytes.is_empty();
                codec.compress(bytes)
            }
        }
    }

    /// Ends the stream, and returns the remaining output.
    pub(super) fn finish(&mut self) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip(encoder) => encoder.try_finish().map(|()| take(encoder.get_mut())),
            Self::Bzip2(encoder) => encoder.try_finish().map(|()| take(encoder.get_mut())),
            Self::Zstd(encoder) => encoder.do_finish().map(|()| take(encoder.get_mut())),
            Self::Deflate(encoder) => encoder.try_finish().map(|()| take(encoder.get_mut())),
            // An empty stream is one group of size 0.
            Self::Blocks { empty, .. } => Ok(if *empty { vec![0; 4] } else { Vec::new() }),
        }
    }
}

/// Compresses the output of another encoder.
pub(in crate::formats) struct Compressed<E> {
    plain: E,
    compressor: Compressor,
}

impl<E: Encoder + 'static> Compressed<E> {
    pub(in crate::formats) fn around(plain: E, codec: Option<Codec>) -> Result<Box<dyn Encoder>> {
        Ok(match codec {
            Some(codec) => Box::new(Self { plain, compressor: Compressor::new(codec)? }),
            None => Box::new(plain),
        })
    }
}

impl<E: Encoder> Encoder for Compressed<E> {
    fn encode(&mut self, batch: &RecordBatch) -> Result<()> {
        self.plain.encode(batch)
    }

    fn buffered(&self) -> usize {
        self.plain.buffered()
    }

    fn take(&mut self) -> Result<Bytes> {
        Ok(self.compressor.push(&self.plain.take()?)?.into())
    }

    fn finish(&mut self) -> Result<Bytes> {
        let mut rest = self.compressor.push(&self.plain.finish()?)?;
        rest.extend(self.compressor.finish()?);
        Ok(rest.into())
    }
}
