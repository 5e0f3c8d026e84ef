//! Reading a file that is being written. The NameNode knows only how much of its last block was synced, so the
//! DataNodes are asked for the rest.

use std::time::{Duration, Instant};

use dfs_types::blocks::{DataNodeInfo, LocatedBlock};
use dfs_types::calls::datanode::ReplicaState;
use dfs_types::calls::namespace::Locate;
use dfs_types::calls::replicas::{GetReplicaLength, ReplicaLength, url_of};
use dfs_types::files::{FileStatus, LocatedFile};
use dfs_types::{Error, Result};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{sleep, timeout};

use crate::Client;
use crate::datanodes::block_unreadable;
use crate::namespace::contains_offset;

/// During pipeline recovery, or while DataNodes register again, there may briefly be no node to ask.
const RETRY_INTERVAL: Duration = Duration::from_millis(200);

impl Client {
    /// Refreshes the status of an open file, with a length that counts every byte flushed so far. The status of a
    /// closed file is returned unchanged.
    pub async fn flushed(&self, mut file: FileStatus) -> Result<FileStatus> {
        let deadline = Instant::now() + self.timeouts.timeout() / 2;
        while file.open {
            let LocatedFile { status, blocks } = self.locate_range(&file, u64::MAX, 0).await?;
            file = FileStatus { path: file.path, ..status };
            let Some(last_block) = blocks.last() else { break };
            match self.visible_length(last_block).await {
                Ok(visible) => return Ok(FileStatus { length: file.length.max(last_block.offset + visible), ..file }),
                Err(_) if Instant::now() < deadline => sleep(RETRY_INTERVAL).await,
                Err(failures) => return Err(block_unreadable(&file.path, last_block, &failures)),
            }
        }
        Ok(file)
    }

    /// Locates the block that holds `offset`, and some that follow. A block under construction takes its length from
    /// `file`.
    pub(crate) async fn locate_to_read(
        &self,
        file: &FileStatus,
        offset: u64,
        length: u64,
    ) -> Result<Vec<LocatedBlock>> {
        let LocatedFile { status, mut blocks } = self.locate_range(file, offset, length).await?;
        if let [last_block] = &mut blocks[..]
            && offset >= status.length
        {
            last_block.block.length = file.length - last_block.offset;
        }
        if status.truncations != file.truncations || !blocks.first().is_some_and(|first| contains_offset(first, offset))
        {
            let reason = format!("{}: it was truncated while it was being read", file.path);
            return Err(Error::Internal { reason });
        }
        Ok(blocks)
    }

    /// Past the length that the NameNode knows, this returns only the block under construction, if any.
    async fn locate_range(&self, file: &FileStatus, offset: u64, length: u64) -> Result<LocatedFile> {
        self.call(&Locate { path: file.path.clone(), id: Some(file.id), offset, length, near: self.near }).await
    }

    /// Every node of a pipeline has all flushed bytes, so the first reply is enough. A restarted node may have lost
    /// some in a power cut, so its reply is used only if there is no other.
    async fn visible_length(&self, located: &LocatedBlock) -> Result<u64, Vec<String>> {
        let mut replies: FuturesUnordered<_> =
            located.locations.iter().map(|node| self.replica_length(node, located)).collect();
        let mut longest = None;
        let mut failures = Vec::new();
        while let Some(reply) = replies.next().await {
            match reply {
                Ok(Some(replica)) if replica.state != ReplicaState::AwaitingRecovery => return Ok(replica.visible),
                Ok(replica) => longest = longest.max(replica.map(|replica| replica.visible)),
                Err(error) => failures.push(error.to_string()),
            }
        }
        match longest {
            Some(length) => Ok(length),
            // The writer has not reached these nodes yet.
            None if failures.is_empty() && !located.locations.is_empty() => Ok(0),
            None => Err(failures),
        }
    }

    async fn replica_length(&self, node: &DataNodeInfo, located: &LocatedBlock) -> Result<Option<ReplicaLength>> {
        let url = url_of(node)?;
        let caller = self.http().caller(self.user());
        let limit = self.timeouts.timeout() / 2;
        let call = GetReplicaLength { pool: located.pool.clone(), block: located.block, token: located.token.clone() };
        let timed_out = |_| Error::Unreachable { address: url.to_string(), reason: format!("no answer for {limit:?}") };
        timeout(limit, self.http().call(&url, &caller, &call)).await.map_err(timed_out)?
    }
}
