//! Prints a stored file as readable text, as `hadoop fs -text` does.

use bytes::Bytes;
use dfs_client::FileReader;
use dfs_types::{DfsPath, Error};
use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::compression::Decompressed;
use super::sequence::{SequenceReader, is_magic};
use super::{ByteSource, ClusterFile, Codec};
use crate::error::Result;

/// Prints a SequenceFile as lines of key, tab and value, and decompresses a file that has a codec's suffix or starts
/// as gzip does. Any other file comes as it is.
pub fn as_text(file: FileReader) -> impl Stream<Item = dfs_types::Result<Bytes>> + Send + Unpin + 'static {
    let path = file.status().path.clone();
    let pieces = pieces(Box::new(ClusterFile::whole(file)), path);
    pieces.map_err(|error| Error::Internal { reason: error.to_string() })
}

pub(super) fn pieces(source: Box<dyn ByteSource>, path: DfsPath) -> impl Stream<Item = Result<Bytes>> + Send + Unpin {
    let opened = stream::once(async move { Printer::open(source, &path).await });
    opened.map_ok(|printer| stream::try_unfold(printer, Printer::next)).try_flatten().boxed()
}

enum Printer {
    Records(Box<SequenceReader>),
    /// The source, and the offset of its next read.
    Bytes(Box<dyn ByteSource>, u64),
}

impl Printer {
    async fn open(mut source: Box<dyn ByteSource>, path: &DfsPath) -> Result<Self> {
        let start = source.read_range(0..4).await?;
        if is_magic(&start) {
            return Ok(Self::Records(Box::new(SequenceReader::open(source, path, 0..u64::MAX).await?)));
        }
        let codec = if start.starts_with(b"\x1F\x8B") { Some(Codec::Gzip) } else { Codec::of_file(path) };
        Ok(Self::Bytes(Decompressed::around(source, path, codec)?, 0))
    }

    async fn next(mut self) -> Result<Option<(Bytes, Self)>> {
        let piece = match &mut self {
            Self::Records(reader) => reader.next_lines().await?,
            Self::Bytes(source, offset) => {
                source.read(*offset, u64::MAX).await.inspect(|piece| *offset += piece.len() as u64)?
            }
        };
        Ok((!piece.is_empty()).then_some((piece, self)))
    }
}
