//! Hadoop's codecs, for whole files and for the pieces inside a SequenceFile.

mod blocks;
mod read;
mod write;
mod zlib;

use std::io::{self, BufRead, Read};

use dfs_job_spec::Compression;
use dfs_types::DfsPath;
pub(super) use read::Decompressed;
use serde::{Deserialize, Serialize};
pub(super) use write::Compressed;

use self::blocks::{BlockCodec, BlockReader};
use self::write::Compressor;
use self::zlib::ZlibReader;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Codec {
    Gzip,
    Bzip2,
    Zstd,
    Deflate,
    Snappy,
    Lz4,
}

impl Codec {
    pub(super) const ALL: [Self; 6] = [Self::Gzip, Self::Bzip2, Self::Zstd, Self::Deflate, Self::Snappy, Self::Lz4];

    pub(super) fn of(compression: Compression) -> Option<Self> {
        match compression {
            Compression::None => None,
            Compression::Gzip => Some(Self::Gzip),
            Compression::Bzip2 => Some(Self::Bzip2),
            Compression::Zstd => Some(Self::Zstd),
            Compression::Deflate => Some(Self::Deflate),
            Compression::Snappy => Some(Self::Snappy),
            Compression::Lz4 => Some(Self::Lz4),
        }
    }

    /// Chooses by the file's suffix alone, as Hadoop does.
    pub(crate) fn of_file(path: &DfsPath) -> Option<Self> {
        Self::of(Compression::by_suffix(path.name()).1)
    }

    /// Reads all the concatenated streams in `input`, and fails if the last is truncated. A read may be retried after
    /// `WouldBlock`.
    fn reader<'a>(self, input: impl BufRead + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(input)?),
            Self::Deflate => Box::new(ZlibReader::new(input)),
            Self::Snappy => Box::new(BlockReader::new(BlockCodec::Snappy, input)),
            Self::Lz4 => Box::new(BlockReader::new(BlockCodec::Lz4, input)),
        })
    }

    pub(super) fn decompress(self, bytes: &[u8], max_bytes: usize) -> io::Result<Vec<u8>> {
        let mut plain = Vec::new();
        if self.reader(bytes)?.take(max_bytes as u64 + 1).read_to_end(&mut plain)? > max_bytes {
            return Err(io::Error::other(format!("it holds more than {} MiB", max_bytes >> 20)));
        }
        Ok(plain)
    }

    pub(super) fn compress(self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let mut compressor = Compressor::new(self)?;
        let mut stream = compressor.push(bytes)?;
        stream.extend(compressor.finish()?);
        Ok(stream)
    }
}
