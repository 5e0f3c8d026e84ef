//! The start of a SequenceFile: its classes, its compression and its sync bytes.

use bytes::Bytes;

use super::cursor::Cursor;
use super::{SYNC_BYTES, SYNC_ESCAPE};
use crate::error::Result;
use crate::formats::Codec;
use crate::printing::shown;
use crate::printing::writable::{Class, Value};

const MAGIC: &[u8] = b"SEQ";
const VERSION: u8 = 6;
const CODEC_PACKAGE: &str = "org.apache.hadoop.io.compress.";

#[derive(Debug, Clone, Copy)]
pub(super) enum CompressionType {
    Plain,
    /// Each value is compressed.
    Records(Codec),
    /// Runs of records are compressed together.
    Blocks(Codec),
}

pub(super) struct Header {
    /// The Java names of the key's class and the value's.
    pub(super) classes: [String; 2],
    pub(super) compression: CompressionType,
    pub(super) sync: Bytes,
}

/// Whether a file that starts with these bytes is a SequenceFile.
pub(in crate::formats) fn is_magic(start: &[u8]) -> bool {
    matches!(start.strip_prefix(MAGIC), Some([1..=VERSION, ..]))
}

impl Header {
    pub(super) fn new(classes: [Class; 2], codec: Option<Codec>) -> Self {
        let compression = codec.map_or(CompressionType::Plain, CompressionType::Blocks);
        let sync = fastrand::u128(..).to_be_bytes();
        Self { classes: classes.map(Class::java_name), compression, sync: Bytes::copy_from_slice(&sync) }
    }

    pub(super) async fn read(cursor: &mut Cursor) -> Result<Self> {
        let version = match cursor.take(4).await?.strip_prefix(MAGIC) {
            Some(&[version @ 4..=VERSION]) => version,
            Some(&[version]) => {
                return Err(cursor.error_at(3, &format!("SequenceFile version {version} cannot be read")));
            }
            _ => return Err(cursor.error_at(0, "the file is not a SequenceFile; check `format`")),
        };
        let classes = [name(cursor).await?, name(cursor).await?];
        let compression = match cursor.take(2).await?[..] {
            [0, 0] => CompressionType::Plain,
            [1, 0] => CompressionType::Records(codec(cursor, version).await?),
            [1, 1] => CompressionType::Blocks(codec(cursor, version).await?),
            _ => return Err(cursor.error_at(cursor.offset() - 2, "the SequenceFile's header is damaged")),
        };
        let metadata_pairs = if version >= 6 { cursor.int().await? } else { 0 };
        for _ in 0..2 * i64::from(metadata_pairs) {
            cursor.sized().await?;
        }
        Ok(Self { classes, compression, sync: cursor.take(SYNC_BYTES as i64).await? })
    }

    pub(super) fn store(&self, output: &mut Vec<u8>) {
        output.extend(MAGIC.iter().chain([&VERSION]));
        self.classes.iter().for_each(|name| Value::Text(name.as_bytes()).store(output));
        match self.compression {
            CompressionType::Plain => output.extend([0, 0]),
            CompressionType::Records(codec) | CompressionType::Blocks(codec) => {
                output.extend([1, matches!(self.compression, CompressionType::Blocks(_)).into()]);
                Value::Text(format!("{CODEC_PACKAGE}{}", java_name(codec)).as_bytes()).store(output);
            }
        }
        let metadata_pairs = Value::Int(0);
        metadata_pairs.store(output);
        output.extend(&self.sync);
    }

    pub(super) fn marker(&self) -> Vec<u8> {
        [&SYNC_ESCAPE.to_be_bytes()[..], &self.sync].concat()
    }
}

async fn name(cursor: &mut Cursor) -> Result<String> {
    Ok(String::from_utf8_lossy(&cursor.sized().await?).into_owned())
}

async fn codec(cursor: &mut Cursor, version: u8) -> Result<Codec> {
    if version < 5 {
        return Ok(Codec::Deflate);
    }
    let offset = cursor.offset();
    let name = name(cursor).await?;
    let short = name.strip_prefix(CODEC_PACKAGE).unwrap_or(&name).replace("DeflateCodec", java_name(Codec::Deflate));
    let known = Codec::ALL.into_iter().find(|&codec| java_name(codec) == short);
    known.ok_or_else(|| cursor.error_at(offset, &format!("the codec {} cannot be read", shown(&short))))
}

fn java_name(codec: Codec) -> &'static str {
    match codec {
        Codec::Gzip => "GzipCodec",
        Codec::Bzip2 => "BZip2Codec",
        Codec::Zstd => "ZStandardCodec",
        Codec::Deflate => "DefaultCodec",
        Codec::Snappy => "SnappyCodec",
        Codec::Lz4 => "Lz4Codec",
    }
}
