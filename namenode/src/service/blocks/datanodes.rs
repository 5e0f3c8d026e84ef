//! The calls that DataNodes make.

use std::net::IpAddr;
use std::time::Instant;

use dfs_protocol::calls::Caller;
use dfs_protocol::calls::datanode::{
    DataNodeCommands, Heartbeat, REPORT_PAGE, Register, Registration, ReportReplicas, ReportReply,
};
use dfs_protocol::calls::repair::{CommitRecovery, CopyFailed};
use dfs_protocol::{Error, Result};

use crate::blocks::Commands;
use crate::namespace::Change;
use crate::service::Service;
use crate::state::State;

impl Service {
    pub(crate) fn register(
        &self,
        from: IpAddr,
        Register { mut info, cluster, usage }: Register,
    ) -> Result<Registration> {
        if let Some(theirs) = cluster.filter(|&theirs| theirs != self.cluster()) {
            let reason = format!("this DataNode belongs to cluster {theirs}, but the NameNode to {}", self.cluster());
            return Err(Error::Forbidden { reason });
        }
        // A node that listens on every address does not know by which one it is reached.
        if info.ip.is_unspecified() {
            info.ip = from.to_canonical();
        }
        tracing::info!(node = %info.id, host = info.host, port = info.data_port, "a DataNode registered");
        let State { namespace, blocks } = &mut *self.state.write();
        let session = blocks.register(info, usage, namespace, Instant::now())?;
        let heartbeat_millis = blocks.heartbeat_interval().as_millis() as u64;
        Ok(Registration { cluster: self.cluster(), pool: self.pool(), session, heartbeat_millis })
    }

    pub(crate) async fn heartbeat(&self, caller: Caller, call: Heartbeat) -> Result<DataNodeCommands> {
        let term = self.catch_up().await?;
        let State { namespace, blocks } = &mut *self.state.write();
        let commands = blocks.heartbeat(&call, caller.request, namespace, Instant::now());
        self.datanode_updates.notify_waiters();
        Ok(match commands {
            Some(Commands { delete, copy, recover }) => {
                DataNodeCommands::Work { cluster: self.cluster(), term, delete, copy, recover }
            }
            None => DataNodeCommands::Register,
        })
    }

    pub(crate) async fn report_replicas(&self, caller: Caller, call: ReportReplicas) -> Result<ReportReply> {
        if call.held.len() + call.deleted.len() > REPORT_PAGE {
            return Err(Error::InvalidArgument { reason: format!("a report holds at most {REPORT_PAGE} replicas") });
        }
        // A report that is ahead of the applied log waits for it.
        self.catch_up().await?;
        let State { namespace, blocks } = &mut *self.state.write();
        let now = Instant::now();
        let reported = blocks.report(&call, caller.request, namespace, now);
        blocks.check_safe_mode(namespace, now);
        self.datanode_updates.notify_waiters();
        Ok(reported)
    }

    pub(crate) fn copy_failed(&self, call: CopyFailed) -> Result<()> {
        let State { namespace, blocks } = &mut *self.state.write();
        blocks.copy_failed(&call, namespace, Instant::now());
        Ok(())
    }

    /// Replica locations come from their reports, which the recovery's primary has waited for.
    pub(crate) async fn commit_recovery(&self, CommitRecovery { block, .. }: CommitRecovery) -> Result<()> {
        {
            let state = self.read().await?;
            state.refuse_in_safe_mode()?;
            state.blocks.check_recovered(block, &state.namespace)?;
        }
        self.propose_as_superuser(Change::CommitRecovery { block }).await.map(drop)
    }
}
