//! HDFS's two file checksums. The usual one, the MD5 of each block's MD5 of its chunks' CRCs, depends on where the
//! blocks end. The composite CRC does not.

use std::io;

use dfs_hadoop_wire::transfer::messages::{BlockChecksumOptions, BlockChecksumType, ChecksumBlock, OperationHeader};
use dfs_hadoop_wire::transfer::{Request, checksums, malformed};
use dfs_types::blocks::{CHUNK_BYTES, DataNodeInfo, LocatedBlock};
use dfs_types::files::FileStatus;
use dfs_types::{Error, Result};
use futures::{StreamExt, TryStreamExt, stream};
use md5::{Digest, Md5};

use crate::Client;
use crate::datanodes::{block_unreadable, time_to_read};
use crate::read::BlockSource;

/// Each block in flight keeps a DataNode's disk busy.
const MAX_CONCURRENT_BLOCKS: usize = 4;
/// Hadoop digests the whole of a buffer that starts at this size and doubles, unused zeros included.
const MIN_BUFFER_BYTES: usize = 32;

/// What `hdfs dfs -checksum` gives for the same bytes in the same blocks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileChecksum {
    /// Zero for an empty file.
    bytes_per_crc: u32,
    /// The number of CRCs in the first block, or zero unless the file has several blocks.
    crcs_per_block: u64,
    md5: [u8; 16],
}

impl FileChecksum {
    /// Such as `MD5-of-2048MD5-of-512CRC32C`.
    pub fn algorithm(&self) -> String {
        let crc = if self.bytes_per_crc == 0 { "CRC32" } else { "CRC32C" };
        format!("MD5-of-{}MD5-of-{}{crc}", self.crcs_per_block, self.bytes_per_crc)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [&self.bytes_per_crc.to_be_bytes()[..], &self.crcs_per_block.to_be_bytes(), &self.md5].concat()
    }
}

/// A block's checksum, as a DataNode computed it.
struct BlockDigest<const N: usize> {
    length: u64,
    digest: [u8; N],
}

impl Client {
    /// The checksum of a file, up to the length in `file`. The DataNodes verify the data locally, and send none of it.
    pub async fn checksum(&self, file: &FileStatus) -> Result<FileChecksum> {
        let blocks = self.block_digests::<16>(file, BlockChecksumType::Md5OfCrcs).await?;
        let crcs_per_block = if blocks.len() > 1 { blocks[0].length.div_ceil(CHUNK_BYTES as u64) } else { 0 };
        let mut digests: Vec<u8> = blocks.iter().flat_map(|block| block.digest).collect();
        digests.resize(digests.len().next_power_of_two().max(MIN_BUFFER_BYTES), 0);
        let bytes_per_crc = if file.length == 0 { 0 } else { CHUNK_BYTES as u32 };
        Ok(FileChecksum { bytes_per_crc, crcs_per_block, md5: Md5::digest(digests).into() })
    }

    /// Like [`checksum`](Self::checksum), but gives the CRC32C of the file's bytes, which is the same whatever its
    /// block size. HDFS calls it `COMPOSITE-CRC32C`.
    pub async fn composite_crc(&self, file: &FileStatus) -> Result<u32> {
        let blocks = self.block_digests(file, BlockChecksumType::CompositeCrc).await?;
        let join = |crc, block: &BlockDigest<_>| checksums::combine(crc, block.digest, block.length as usize);
        Ok(u32::from_be_bytes(blocks.iter().fold(checksums::of(&[]), join)))
    }

    async fn block_digests<const N: usize>(
        &self,
        file: &FileStatus,
        kind: BlockChecksumType,
    ) -> Result<Vec<BlockDigest<N>>> {
        if file.is_dir() {
            return Err(Error::IsADirectory { path: file.path.clone() });
        }
        let digests = stream::iter(self.locate(file).await?).map(|located| self.block_digest(file, located, kind));
        digests.buffered(MAX_CONCURRENT_BLOCKS).try_collect().await
    }

    async fn block_digest<const N: usize>(
        &self,
        file: &FileStatus,
        mut located: LocatedBlock,
        kind: BlockChecksumType,
    ) -> Result<BlockDigest<N>> {
        located.block.length = located.block.length.min(file.length - located.offset);
        located.locations.sort_by_key(|node| self.datanodes().is_suspect(node.id));
        let mut source = BlockSource { client: self, file, located: located.clone() };
        let mut failures = Vec::new();
        for node in &located.locations {
            match replica_digest(&mut source, node, kind).await {
                Ok(digest) => return Ok(BlockDigest { length: located.block.length, digest }),
                Err(error) => failures.push(self.datanodes().record_failure(node, &error)),
            }
        }
        Err(block_unreadable(&file.path, &located, &failures))
    }
}

async fn replica_digest<const N: usize>(
    source: &mut BlockSource<'_>,
    node: &DataNodeInfo,
    kind: BlockChecksumType,
) -> io::Result<[u8; N]> {
    let options = Some(BlockChecksumOptions { kind: Some(kind.into()), stripe_length: None });
    let request = |header: OperationHeader| Request::Checksum(ChecksumBlock { header: header.base, options });
    let limit = source.client.timeouts.timeout() + time_to_read(source.located.block);
    let (_, response) = source.send(node, limit, request).await?;
    let digest = response.digest.and_then(|digest| digest.bytes.try_into().ok());
    digest.ok_or_else(|| malformed("its answer holds no digest of the kind that was asked for"))
}
