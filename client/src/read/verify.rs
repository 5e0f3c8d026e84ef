//! Verifies one replica by reading it from end to end.

use std::io;

use dfs_types::Result;
use dfs_types::blocks::{DataNodeInfo, LocatedBlock};
use dfs_types::calls::repair::ReportCorrupt;
use dfs_types::files::FileStatus;

use super::BlockSource;
use super::replica::{ChecksumError, ReplicaStream};
use crate::Client;

impl Client {
    /// Verifies the checksums of a block's replica on `node`, and returns the replica's error, if any. Corruption is
    /// reported, so that the replica is replaced. The call itself fails only if that report does.
    pub async fn verify_replica(
        &self,
        file: &FileStatus,
        located: &LocatedBlock,
        node: &DataNodeInfo,
    ) -> Result<Option<io::Error>> {
        let Err(error) = self.read_through(file, located, node).await else { return Ok(None) };
        if error.get_ref().is_some_and(|cause| cause.is::<ChecksumError>()) {
            self.call(&ReportCorrupt { block: located.block, node: node.id }).await?;
        }
        Ok(Some(error))
    }

    async fn read_through(&self, file: &FileStatus, located: &LocatedBlock, node: &DataNodeInfo) -> io::Result<()> {
        let whole = 0..located.block.length;
        let timeout = self.timeouts.for_pipeline(0);
        let mut source = BlockSource { client: self, file, located: located.clone() };
        ReplicaStream::open(&mut source, node, whole, timeout).await?.verify(self.datanodes()).await
    }
}
