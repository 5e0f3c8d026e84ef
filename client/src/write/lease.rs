//! A writer's lease on its file: renewal, and cleanup when the file cannot be finished.

use std::sync::Arc;
use std::time::Duration;

use dfs_types::calls::namespace::OpenFile;
use dfs_types::calls::writing::{Fsync, RenewLease};
use dfs_types::files::FileStatus;
use dfs_types::{DfsPath, Error, Result};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::Client;

/// Most small files are closed by then, and need no renewal.
const FIRST_RENEWAL_DELAY: Duration = Duration::from_millis(200);
/// Several, so that one late or lost renewal does no harm.
const RENEWALS_PER_LEASE: u32 = 3;

/// Renewed in the background until the last clone is dropped.
#[derive(Debug, Clone)]
pub(super) struct Lease {
    pub(super) client: Client,
    pub(super) file: OpenFile,
    pub(super) block_size: u64,
    pub(super) replication: usize,
    /// The file's path while it is written, which for an atomic write is the draft's.
    current_path: DfsPath,
    _renewal: Arc<JoinSet<()>>,
}

impl Lease {
    pub(super) fn start(client: &Client, file: OpenFile, status: FileStatus) -> Self {
        let mut renewal = JoinSet::new();
        renewal.spawn(renew(client.clone(), RenewLease { writer: file.writer.clone() }));
        Self {
            client: client.clone(),
            file,
            block_size: status.block_size,
            replication: status.replication.into(),
            current_path: status.path,
            _renewal: Arc::new(renewal),
        }
    }

    /// Deletes the file, unless another has replaced it at its path.
    pub(super) async fn delete_file(&self) -> Result<()> {
        if self.is_still_at_path().await? { self.client.delete(&self.current_path, false).await } else { Ok(()) }
    }

    /// Deletes the file, unless this writer has lost the lease: others may have read it or appended to it since.
    pub(super) async fn delete_file_if_held(&self) -> Result<()> {
        match self.check_held().await {
            Ok(()) => self.delete_file().await,
            Err(Error::NotTheWriter { .. } | Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Starts lease recovery, which closes the file with what its DataNodes hold, so the next writer need not wait for
    /// expiry.
    pub(super) async fn release(&self) -> Result<()> {
        self.check_held().await?;
        if self.is_still_at_path().await? {
            self.client.recover_lease(&self.current_path).await?;
        }
        Ok(())
    }

    /// Fails if the file has been closed, or has passed to another writer.
    async fn check_held(&self) -> Result<()> {
        self.client.call(&Fsync { file: self.file.clone(), last: None }).await.map(drop)
    }

    async fn is_still_at_path(&self) -> Result<bool> {
        match self.client.status(&self.current_path).await {
            Ok(status) => Ok(status.id == self.file.id),
            Err(Error::NotFound { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

async fn renew(client: Client, call: RenewLease) {
    let mut delay = FIRST_RENEWAL_DELAY;
    loop {
        sleep(delay).await;
        match client.call(&call).await {
            Ok(lease) => delay = Duration::from_millis(lease.lapses_after_millis) / RENEWALS_PER_LEASE,
            Err(error) => tracing::debug!(writer = %call.writer, %error, "cannot renew a lease"),
        }
    }
}
