//! Truncate, concat and lease recovery, which change a file without writing data.

use dfs_types::calls::writing::{Concat, RecoverLease, Truncate};
use dfs_types::{DfsPath, Result};

use crate::{Client, Closure};

impl Client {
    /// Shortens a file. A cut inside a block leaves it [open](crate::FileStatus::open) until the DataNodes are done.
    pub async fn truncate(&self, path: &DfsPath, length: u64) -> Result<Closure> {
        self.call(&Truncate { path: path.clone(), length, writer: self.new_writer_name() }).await
    }

    /// Moves the blocks of `sources`, in order, to the end of `target`, and deletes the sources, all in one step.
    pub async fn concat(&self, target: &DfsPath, sources: &[DfsPath]) -> Result<()> {
        self.call(&Concat { target: target.clone(), sources: sources.to_vec() }).await
    }

    /// Takes an open file from its writer, dead or alive, and closes it with every byte that was flushed.
    pub async fn recover_lease(&self, path: &DfsPath) -> Result<Closure> {
        self.call(&RecoverLease { path: path.clone() }).await
    }
}
