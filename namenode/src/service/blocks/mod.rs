//! The calls about DataNodes and the replicas on them, and the clock that drives repair.

mod admin;
mod corrupt_reports;
mod datanodes;

use std::convert::Infallible;
use std::time::{Duration, Instant};

use dfs_protocol::cluster::ClusterReport;
use dfs_protocol::{BlockId, Result};
use futures::future::try_join_all;
use tokio::time::sleep;

use super::{Service, now_millis};
use crate::namespace::Change;
use crate::state::State;

const TICKS_PER_HEARTBEAT: u32 = 10;
/// Between two batches of a redundancy scan, so that other calls get the lock.
const BATCH_DELAY: Duration = Duration::from_millis(1);
/// How many recoveries are retried in one tick. Their edits share a sync.
const MAX_CONCURRENT_RETRIES: usize = 256;

impl Service {
    pub(crate) async fn cluster_report(&self) -> Result<ClusterReport> {
        let state = self.read().await?;
        Ok(ClusterReport {
            id: self.cluster(),
            safe_mode: state.safe_mode().is_some(),
            safe_mode_reason: state.safe_mode(),
            health: state.blocks.health(),
            files: state.namespace.file_count(),
            directories: state.namespace.directory_count(),
            blocks: state.namespace.block_count(),
            datanodes: state.blocks.datanodes(&state.namespace, Instant::now()),
            scheduler: state.namespace.scheduler().cloned(),
        })
    }

    /// Detects dead nodes, and checks the redundancy of dirty blocks.
    pub(super) async fn monitor_blocks(&self) -> Infallible {
        let tick = self.tick();
        loop {
            let has_more = {
                let State { namespace, blocks } = &mut *self.state.write();
                blocks.tick(namespace, now_millis(), Instant::now())
            };
            sleep(if has_more { BATCH_DELAY } else { tick }).await;
        }
    }

    /// Separate from [`monitor_blocks`](Self::monitor_blocks), which must not wait for the log.
    pub(super) async fn retry_recoveries(&self) -> Infallible {
        let tick = self.tick();
        loop {
            let stalled = {
                let State { namespace, blocks } = &*self.state.read();
                blocks.stalled_recoveries(namespace, Instant::now())
            };
            let retry = |block: BlockId| self.propose_as_superuser(Change::RetryRecovery { block });
            if let Err(error) = try_join_all(stalled.into_iter().take(MAX_CONCURRENT_RETRIES).map(retry)).await {
                tracing::warn!(%error, "cannot retry a block's recovery");
                sleep(tick * TICKS_PER_HEARTBEAT).await;
            }
            sleep(tick).await;
        }
    }

    fn tick(&self) -> Duration {
        self.state.read().blocks.heartbeat_interval() / TICKS_PER_HEARTBEAT
    }
}
