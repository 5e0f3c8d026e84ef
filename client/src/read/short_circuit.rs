//! Short-circuit reads: reading a replica's files directly, when its DataNode is local and we may open them.
//!
//! They never block on a disk: the DataNode has just opened the files, so the path lookups are cached, and only data in
//! the page cache is read. On any error the range is read from the DataNode, which detects and reports the problem.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use dfs_hadoop_wire::transfer::messages::{ReadBlock, ShortCircuitFiles};
use dfs_hadoop_wire::transfer::{Request, checksums};
use dfs_types::BlockId;
use dfs_types::blocks::{Block, CHUNK_BYTES, DataNodeInfo};

use super::BlockSource;
use super::replica::{chunk_start, finish_read, read_last_packet, send_read_status};
use crate::datanodes::{Connection, with_timeout};

/// For a shorter read, requesting the paths costs more than it saves.
const MIN_BYTES: u64 = 64 << 10;
const MAX_READ_BYTES: u64 = 1 << 20;

/// The open files of the most recently read block, if they could be opened.
#[derive(Debug, Default)]
pub(super) struct ShortCircuitCache {
    block: Option<BlockId>,
    replica: Option<ShortCircuitReplica>,
}

#[derive(Debug)]
struct ShortCircuitReplica {
    data: File,
    checksums: File,
    checksums_start: u64,
    /// It holds the generation stamp, so the DataNode renames it before it changes the replica.
    checksums_path: PathBuf,
    /// Used to report the bytes read to the DataNode.
    connection: Connection,
}

impl ShortCircuitCache {
    /// Returns a verified prefix of `wanted`, or `None` to fall back to the socket. An error means that the DataNode
    /// failed.
    pub(super) async fn read(
        &mut self,
        source: &mut BlockSource<'_>,
        node: &DataNodeInfo,
        wanted: Range<u64>,
        timeout: Duration,
        received: &mut u64,
    ) -> io::Result<Option<Bytes>> {
        let block = source.located.block;
        if self.block != Some(block.id) {
            if wanted.end - wanted.start < MIN_BYTES {
                return Ok(None);
            }
            *self = Self { replica: ShortCircuitReplica::request(source, node, timeout).await?, block: Some(block.id) };
        }
        // Take the replica, so that cancelling this future drops the connection instead of leaving a half-sent message.
        let Some(mut replica) = self.replica.take() else { return Ok(None) };
        let chunks = whole_chunks(&wanted, block);
        let read = async {
            let data = replica.read_verified(chunks.clone())?;
            with_timeout(timeout, send_read_status(&mut replica.connection, Some(data.len() as u64)))
                .await
                .map(|()| data)
        };
        match read.await {
            Ok(data) => {
                self.replica = Some(replica);
                *received += data.len() as u64;
                Ok(Some(data.slice((wanted.start - chunks.start) as usize..)))
            }
            Err(error) => {
                tracing::debug!(block = %block.id, %error, "a short-circuit read failed");
                // The files are still good after a page cache miss.
                if error.kind() == ErrorKind::WouldBlock {
                    self.replica = Some(replica);
                }
                Ok(None)
            }
        }
    }
}

impl ShortCircuitReplica {
    async fn request(source: &mut BlockSource<'_>, node: &DataNodeInfo, timeout: Duration) -> io::Result<Option<Self>> {
        let request = |header| Request::Read(ReadBlock { header, short_circuit: Some(true), ..ReadBlock::default() });
        let (mut connection, response) = source.send(node, timeout, request).await?;
        let opened = response.short_circuit_files.and_then(|paths| {
            let files = open(&paths).inspect_err(|error| tracing::debug!(%error, "cannot open a replica's files"));
            files.ok().zip(Some(paths))
        });
        let Some(([data, checksums], paths)) = opened else {
            with_timeout(timeout, finish_read(&mut connection)).await?;
            source.client.datanodes().keep_idle(node.id, connection);
            return Ok(None);
        };
        with_timeout(timeout, read_last_packet(&mut connection)).await?;
        let checksums_path = OsStr::from_bytes(&paths.checksums).into();
        Ok(Some(Self { data, checksums, checksums_start: paths.checksums_start, checksums_path, connection }))
    }

    fn read_verified(&self, chunks: Range<u64>) -> io::Result<Bytes> {
        let data = read_cached(&self.data, chunks.start, (chunks.end - chunks.start) as usize)?;
        let sums_at = self.checksums_start + checksums::len_for(chunks.start as usize) as u64;
        let sums = read_cached(&self.checksums, sums_at, checksums::len_for(data.len()))?;
        if checksums::valid_len(&data, &sums) < data.len() {
            return Err(io::Error::new(ErrorKind::InvalidData, "it fails its checksum"));
        }
        // After a truncation and an append, the open files would hold other bytes, with checksums to match.
        self.checksums_path.metadata()?;
        Ok(data.into())
    }
}

fn whole_chunks(wanted: &Range<u64>, block: Block) -> Range<u64> {
    let start = chunk_start(wanted.start);
    start..wanted.end.next_multiple_of(CHUNK_BYTES as u64).min(block.length).min(start + MAX_READ_BYTES)
}

fn open(paths: &ShortCircuitFiles) -> io::Result<[File; 2]> {
    let data = File::open(OsStr::from_bytes(&paths.data))?;
    let metadata = data.metadata()?;
    // In another container, the same path may name another cluster's block.
    if (metadata.dev(), metadata.ino()) != (paths.device, paths.inode) {
        return Err(io::Error::other("the path names another file here"));
    }
    Ok([data, File::open(OsStr::from_bytes(&paths.checksums))?])
}

/// Fails with [`ErrorKind::WouldBlock`] unless the whole range is in the page cache.
#[cfg(target_os = "linux")]
fn read_cached(file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    let read =
        rustix::io::preadv2(file, &mut [io::IoSliceMut::new(&mut bytes)], offset, rustix::io::ReadWriteFlags::NOWAIT)?;
    if read == length { Ok(bytes) } else { Err(ErrorKind::WouldBlock.into()) }
}

#[cfg(not(target_os = "linux"))]
fn read_cached(_: &File, _: u64, _: usize) -> io::Result<Vec<u8>> {
    Err(ErrorKind::Unsupported.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_names_another_file_here_is_not_read() {
        let path = std::env::current_exe().unwrap();
        let metadata = path.metadata().unwrap();
        let name = path.as_os_str().as_bytes().to_vec();
        let paths = ShortCircuitFiles {
            data: name.clone(),
            checksums: name,
            checksums_start: 0,
            device: metadata.dev(),
            inode: metadata.ino(),
        };
        assert!(open(&paths).is_ok());
        assert!(open(&ShortCircuitFiles { inode: paths.inode + 1, ..paths }).is_err());
    }
}
