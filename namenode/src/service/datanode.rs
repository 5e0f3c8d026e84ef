//! The calls that DataNodes make, and reports of corrupt replicas.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dfs_net::http::Http;
use dfs_types::calls::Caller;
use dfs_types::calls::datanode::{
    DataNodeCommands, Heartbeat, REPORT_PAGE, Register, Registration, ReportReplicas, ReportReply,
};
use dfs_types::calls::repair::{CommitRecovery, CopyFailed, ReportCorrupt};
use dfs_types::calls::replicas::{CheckReplica, url_of};
use dfs_types::{Error, GenStamp, Result};
use parking_lot::RwLock;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::edit_pipeline::EditPipeline;
use super::leadership::Leadership;
use crate::blocks::Commands;
use crate::config::Config;
use crate::namespace::Change;
use crate::state::State;

/// After this timeout the DataNode keeps reading, and reports what it finds.
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct DataNodeService {
    config: Arc<Config>,
    state: Arc<RwLock<State>>,
    leadership: Arc<Leadership>,
    edits: Arc<EditPipeline>,
    /// Notified after each heartbeat and block report.
    datanode_updates: Arc<Notify>,
}

impl DataNodeService {
    pub(super) fn new(
        config: Arc<Config>,
        state: Arc<RwLock<State>>,
        leadership: Arc<Leadership>,
        edits: Arc<EditPipeline>,
        datanode_updates: Arc<Notify>,
    ) -> Self {
        Self { config, state, leadership, edits, datanode_updates }
    }

    pub(crate) fn register(
        &self,
        from: IpAddr,
        Register { mut info, cluster, usage, version }: Register,
    ) -> Result<Registration> {
        if let Some(theirs) = cluster.filter(|&theirs| theirs != self.leadership.cluster()) {
            let reason =
                format!("this DataNode belongs to cluster {theirs}, but the NameNode to {}", self.leadership.cluster());
            return Err(Error::Forbidden { reason });
        }
        version.check_supports(self.state.read().feature_level(), "this DataNode")?;
        self.leadership.leader_state()?.set_datanode_version(info.id, version);
        // A node that listens on every address does not know by which one it is reached.
        if info.ip.is_unspecified() {
            info.ip = from.to_canonical();
        }
        tracing::info!(node = %info.id, host = info.host, port = info.data_port, "a DataNode registered");
        let State { namespace, blocks, .. } = &mut *self.state.write();
        let session = blocks.register(info, usage, namespace, Instant::now())?;
        let heartbeat_millis = blocks.heartbeat_interval().as_millis() as u64;
        Ok(Registration { cluster: self.leadership.cluster(), pool: self.leadership.pool(), session, heartbeat_millis })
    }

    pub(crate) async fn heartbeat(&self, caller: Caller, call: Heartbeat) -> Result<DataNodeCommands> {
        let term = self.leadership.catch_up().await?;
        let State { namespace, blocks, .. } = &mut *self.state.write();
        let commands = blocks.heartbeat(&call, caller.request, namespace, Instant::now());
        self.datanode_updates.notify_waiters();
        let (cluster, GenStamp(next_stamp)) = (self.leadership.cluster(), namespace.blocks().next_stamp());
        Ok(match commands {
            Some(Commands { delete, copy, recover }) => {
                DataNodeCommands::Execute { cluster, next_stamp, term, delete, copy, recover }
            }
            None => DataNodeCommands::Register,
        })
    }

    pub(crate) async fn report_replicas(&self, caller: Caller, call: ReportReplicas) -> Result<ReportReply> {
        if call.held.len() + call.deleted.len() > REPORT_PAGE {
            return Err(Error::InvalidArgument { reason: format!("a report holds at most {REPORT_PAGE} replicas") });
        }
        // A report that is ahead of the applied log waits for it.
        self.leadership.catch_up().await?;
        let State { namespace, blocks, .. } = &mut *self.state.write();
        let now = Instant::now();
        let reported = blocks.report(&call, caller.request, namespace, now);
        blocks.check_safe_mode(namespace, now);
        self.datanode_updates.notify_waiters();
        Ok(reported)
    }

    pub(crate) fn copy_failed(&self, call: CopyFailed) -> Result<()> {
        let State { namespace, blocks, .. } = &mut *self.state.write();
        blocks.copy_failed(&call, namespace, Instant::now());
        Ok(())
    }

    /// Replica locations come from their reports, which the recovery's primary has waited for.
    pub(crate) async fn commit_recovery(&self, CommitRecovery { block, .. }: CommitRecovery) -> Result<()> {
        {
            let state = self.leadership.read().await?;
            state.refuse_in_safe_mode()?;
            state.blocks.check_recovered(block, &state.namespace)?;
        }
        self.edits.propose_as_superuser(Change::CommitRecovery { block }).await.map(drop)
    }

    /// With authentication, a user's report only makes the DataNode verify its replica. If it were trusted, any user
    /// could have good replicas deleted, or every replica of a block marked corrupt.
    pub(crate) async fn report_corrupt(&self, caller: Caller, http: &Http, call: ReportCorrupt) -> Result<()> {
        self.leadership.catch_up().await?;
        if self.config.authenticates() && self.config.require_superuser(&caller).is_err() {
            return self.verify_at_datanode(&caller, http, call).await;
        }
        let State { namespace, blocks, .. } = &mut *self.state.write();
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
        match timeout(CHECK_TIMEOUT, http.call(&url, caller, &CheckReplica { pool: self.leadership.pool(), block }))
            .await
        {
            Ok(Err(busy @ Error::TryAgain { .. })) => return Err(busy),
            outcome => tracing::debug!(block = %block.id, %node, ?outcome, "asked a DataNode to verify a replica"),
        }
        Ok(())
    }
}
