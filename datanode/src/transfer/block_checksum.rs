//! `BLOCK_CHECKSUM`. Hadoop digests the stored checksums without reading the data. We verify the data first, so a
//! matching checksum also shows that the file is readable.

use dfs_hadoop_wire::transfer::checksums::{self, CHECKSUM_BYTES};
use dfs_hadoop_wire::transfer::messages::{
    BlockChecksum, BlockChecksumType, Checksum, ChecksumBlock, Response, Status,
};
use dfs_types::blocks::CHUNK_BYTES;
use md5::{Digest, Md5};

use super::{TransferError, requested_block};
use crate::Node;
use crate::store::{CHUNK, VERIFY_BUFFER_BYTES};

enum Digester {
    Md5OfCrcs(Md5),
    CompositeCrc([u8; CHECKSUM_BYTES]),
}

pub(super) fn compute(node: &Node, request: &ChecksumBlock) -> Result<Response, TransferError> {
    let block = requested_block(node, &request.header)?;
    let mut digester = Digester::for_request(request)?;
    // Counts as a write, because its buffer is as large as a writer's.
    let _permit = node.traffic.acquire_write_permit()?;
    let replica = node.store.read(block.id, block.stamp, 0)?;
    replica.check_min_length(block.length)?;
    let mut data = Vec::new();
    let mut sums = Vec::new();
    for offset in (0..block.length).step_by(VERIFY_BUFFER_BYTES) {
        let wanted = (block.length - offset).min(VERIFY_BUFFER_BYTES as u64);
        data.resize(wanted.next_multiple_of(CHUNK).min(replica.length() - offset) as usize, 0);
        sums.clear();
        node.store.read_verified(&replica, offset, &mut data, &mut sums)?;
        digester.update(&data[..wanted as usize], &sums);
    }
    let digest = BlockChecksum {
        chunk_bytes: Checksum::CRC32C.chunk_bytes,
        chunks: replica.length().div_ceil(CHUNK),
        bytes: digester.finish(),
        checksum_kind: Some(Checksum::CRC32C.kind),
        options: request.options,
    };
    Ok(Response { digest: Some(digest), ..Response::default() })
}

impl Digester {
    fn for_request(request: &ChecksumBlock) -> Result<Self, TransferError> {
        let options = request.options.unwrap_or_default();
        if options.stripe_length() > 0 {
            return Err(TransferError::new(Status::ErrorUnsupported, "there are no striped blocks to digest"));
        }
        match options.kind.map(BlockChecksumType::try_from) {
            None | Some(Ok(BlockChecksumType::Md5OfCrcs)) => Ok(Self::Md5OfCrcs(Md5::new())),
            Some(Ok(BlockChecksumType::CompositeCrc)) => Ok(Self::CompositeCrc(checksums::of(&[]))),
            Some(Err(kind)) => {
                Err(TransferError::new(Status::ErrorUnsupported, format!("there is no digest {}", kind.0)))
            }
        }
    }

    /// The last of `sums` may cover more than `data` does.
    fn update(&mut self, data: &[u8], sums: &[u8]) {
        match self {
            Self::CompositeCrc(crc) => *crc = checksums::extend(*crc, data),
            Self::Md5OfCrcs(md5) => {
                let (chunks, rest) = data.as_chunks::<CHUNK_BYTES>();
                md5.update(&sums[..chunks.len() * CHECKSUM_BYTES]);
                if !rest.is_empty() {
                    md5.update(checksums::of(rest));
                }
            }
        }
    }

    fn finish(self) -> Vec<u8> {
        match self {
            Self::Md5OfCrcs(md5) => md5.finalize().to_vec(),
            Self::CompositeCrc(crc) => crc.to_vec(),
        }
    }
}
