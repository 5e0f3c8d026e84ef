//! `BLOCK_CHECKSUM`. Hadoop digests the stored checksums unseen. Here the data is verified first, so a checksum that
//! matches also shows that the file can be read.

use dfs_protocol::blocks::CHUNK_BYTES;
use dfs_protocol::transfer::checksums::{self, CHECKSUM_BYTES};
use dfs_protocol::transfer::messages::{BlockDigest, Checksum, ChecksumBlock, DigestKind, Response, Status};
use md5::{Digest, Md5};

use super::{Refusal, named_block};
use crate::Node;
use crate::store::{CHUNK, STEP_BYTES};

enum Digester {
    Md5OfCrcs(Md5),
    WholeCrc([u8; CHECKSUM_BYTES]),
}

pub(super) fn answer(node: &Node, request: &ChecksumBlock) -> Result<Response, Refusal> {
    let block = named_block(node, &request.header)?;
    let mut digester = Digester::for_request(request)?;
    // Its buffer is as large as a writer's.
    let _permit = node.traffic.admit_write()?;
    let replica = node.store.read(block.id, block.stamp, 0)?;
    replica.check_reaches(block.length)?;
    let mut data = Vec::new();
    let mut sums = Vec::new();
    for offset in (0..block.length).step_by(STEP_BYTES) {
        let wanted = (block.length - offset).min(STEP_BYTES as u64);
        data.resize(wanted.next_multiple_of(CHUNK).min(replica.length() - offset) as usize, 0);
        sums.clear();
        node.store.read_verified(&replica, offset, &mut data, &mut sums)?;
        digester.update(&data[..wanted as usize], &sums);
    }
    let digest = BlockDigest {
        chunk_bytes: Checksum::CRC32C.chunk_bytes,
        chunks: replica.length().div_ceil(CHUNK),
        bytes: digester.finish(),
        checksum_kind: Some(Checksum::CRC32C.kind),
        options: request.options,
    };
    Ok(Response { digest: Some(digest), ..Response::default() })
}

impl Digester {
    fn for_request(request: &ChecksumBlock) -> Result<Self, Refusal> {
        let options = request.options.unwrap_or_default();
        if options.stripe_length() > 0 {
            return Err(Refusal::new(Status::ErrorUnsupported, "there are no striped blocks to digest"));
        }
        match options.kind.map(DigestKind::try_from) {
            None | Some(Ok(DigestKind::Md5OfCrcs)) => Ok(Self::Md5OfCrcs(Md5::new())),
            Some(Ok(DigestKind::WholeCrc)) => Ok(Self::WholeCrc(checksums::of(&[]))),
            Some(Err(kind)) => Err(Refusal::new(Status::ErrorUnsupported, format!("there is no digest {}", kind.0))),
        }
    }

    /// The last of `sums` may cover more than `data` does.
    fn update(&mut self, data: &[u8], sums: &[u8]) {
        match self {
            Self::WholeCrc(crc) => *crc = checksums::extended(*crc, data),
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
            Self::WholeCrc(crc) => crc.to_vec(),
        }
    }
}
