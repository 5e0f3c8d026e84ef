//! Recording the length of a block that its writer has flushed, but may not have synced.
//!
//! Java's client states a length after `hflush` just as it does after `hsync`. A recorded length is one that a
//! recovery insists on, so a power cut must not be able to take the replicas below it.

use std::time::Duration;

use dfs_net::http::{Http, Peer};
use dfs_net::silence::timeout;
use dfs_types::blocks::{Block, DataNodeInfo};
use dfs_types::calls::namespace::OpenFile;
use dfs_types::calls::replicas::{SyncReplica, url_of};
use dfs_types::calls::writing::Fsync;
use dfs_types::{Error, Result};
use futures::future::join_all;

use super::ClientService;
use crate::blocks::Origin;

/// Well within the two minutes for which a client waits.
const SYNC_TIMEOUT: Duration = Duration::from_secs(20);

impl ClientService {
    /// As [`fsync`](Self::fsync), once the pipeline has put `length` bytes of the last block on disk.
    pub(crate) async fn record_flush(&self, peer: Peer, http: &Http, mut file: OpenFile, length: u64) -> Result<()> {
        self.tokens.qualify_writer(&peer.caller.user, &mut file.writer)?;
        let grown = self
            .leadership
            .read()
            .await?
            .namespace
            .block_being_written(&file)
            .filter(|file_block| file_block.block.length < length);
        let Some(file_block) = grown else { return self.fsync(peer.caller, Fsync { file, last: None }).await };
        let located = self.located_for_writer(&file.path, file_block, Origin { ip: peer.ip, near: None })?;
        let call = SyncReplica { pool: located.pool, block: Block { length, ..located.block } };
        let sync = |node: &DataNodeInfo| {
            let url = url_of(node);
            let caller = &peer.caller;
            let call = &call;
            async move {
                let silent = Error::Internal { reason: "no answer came".to_owned() };
                timeout(SYNC_TIMEOUT, http.call(&url?, caller, call)).await.unwrap_or(Err(silent))
            }
        };
        // One success is enough: the writer replaces any node that fails.
        let outcomes: Vec<Result<()>> = join_all(located.locations.iter().map(sync)).await;
        if !outcomes.contains(&Ok(())) {
            let cause = outcomes.into_iter().find_map(Result::err).map(|error| error.to_string());
            let reason = format!("no DataNode could sync it: {}", cause.as_deref().unwrap_or("none is running"));
            return Err(Error::BlockUnwritable { path: file.path, block: call.block.id, reason });
        }
        self.fsync(peer.caller, Fsync { file, last: Some(call.block) }).await
    }
}
