//! Reports that a replica is damaged. Taken on trust, they would let any user have good replicas deleted, or every
//! replica of a block written off.

use std::time::Duration;

use dfs_protocol::calls::Caller;
use dfs_protocol::calls::repair::ReportCorrupt;
use dfs_protocol::http::Http;
use dfs_protocol::transfer::replicas::{CheckReplica, url_of};
use dfs_protocol::{Error, Result};
use tokio::time::timeout;

use crate::service::Service;
use crate::state::State;

/// After this timeout the DataNode keeps reading, and reports what it finds.
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);

impl Service {
    pub(crate) async fn report_corrupt(&self, caller: Caller, http: &Http, call: ReportCorrupt) -> Result<()> {
        self.catch_up().await?;
        if self.authenticates() && self.require_superuser(&caller).is_err() {
            return self.verify_at_datanode(&caller, http, call).await;
        }
        let State { namespace, blocks } = &mut *self.state.write();
        blocks.report_corrupt(&call, namespace);
        Ok(())
    }

    async fn verify_at_datanode(
        &self,
        caller: &Caller,
        http: &Http,
        ReportCorrupt { block, node }: ReportCorrupt,
    ) -> Result<()> {
        let Some(url) = self.state.read().blocks.info(node).map(url_of).transpose()? else { return Ok(()) };
        match timeout(CHECK_TIMEOUT, http.call(&url, caller, &CheckReplica { pool: self.pool(), block })).await {
            Ok(Err(busy @ Error::TryAgain { .. })) => return Err(busy),
            outcome => tracing::debug!(block = %block.id, %node, ?outcome, "asked a DataNode to verify a replica"),
        }
        Ok(())
    }
}
