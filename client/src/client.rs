//! The handle to a cluster.

use std::sync::Arc;
use std::time::Duration;

use dfs_hadoop_wire::transfer::PipelineTimeout;
use dfs_net::http::Http;
use dfs_net::security::{Security, Tls};
use dfs_types::calls::{Call, Caller};
use dfs_types::cluster::ClusterReport;
use dfs_types::security::Identity;
use dfs_types::{ClientName, DataNodeId, DfsPath, Result};
use url::Url;
use uuid::Uuid;

use crate::datanodes::DataNodes;
use crate::leader::NameNodes;
use crate::retry::RetryPolicy;

/// Long enough for a busy disk to sync the end of a block.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);

/// One user's handle to a cluster. Clones are cheap, and share their connections.
#[derive(Debug, Clone)]
pub struct Client {
    shared: Arc<Shared>,
    user: Arc<Identity>,
    pub(crate) near: Option<DataNodeId>,
    pub(crate) timeouts: PipelineTimeout,
}

#[derive(Debug)]
struct Shared {
    namenodes: NameNodes,
    http: Http,
    retry_policy: RetryPolicy,
    datanodes: DataNodes,
}

impl Client {
    /// Creates a client. It connects on first use.
    pub fn new(namenode: Url, user: &str) -> Result<Self> {
        Self::with_namenodes([namenode], user)
    }

    /// For a cluster with several NameNodes. Calls go to whichever leads, and follow it through a failover.
    pub fn with_namenodes(namenodes: impl IntoIterator<Item = Url>, user: &str) -> Result<Self> {
        Self::with_security(namenodes, user, &Security::default())
    }

    /// For a cluster with authentication or TLS. If there is a token, the client is its user, whatever `user` says.
    pub fn with_security(namenodes: impl IntoIterator<Item = Url>, user: &str, security: &Security) -> Result<Self> {
        let namenodes = Vec::from_iter(namenodes);
        let mut security = security.clone();
        if security.tls.is_none() && namenodes.iter().any(|url| url.scheme() == "https") {
            security.tls = Some(Tls::trusting(None)?);
        }
        let user = security.token.as_ref().map_or_else(|| user.into(), |token| token.unverified().user.clone());
        let http = Http::new(&security)?;
        let namenodes = NameNodes::new(namenodes, http.clone(), user.clone())?;
        let shared =
            Shared { namenodes, http, retry_policy: RetryPolicy::default(), datanodes: DataNodes::new(security) };
        Ok(Self {
            shared: Arc::new(shared),
            user: user.into(),
            near: None,
            timeouts: PipelineTimeout::new(DEFAULT_TIMEOUT),
        })
    }

    /// A client that acts as another user, over the same connections. With a token, only an admin's can.
    pub fn as_user(&self, user: impl Into<Identity>) -> Self {
        Self { user: Arc::new(user.into()), ..self.clone() }
    }

    /// A client whose reads and writes prefer one DataNode.
    pub fn near(&self, datanode: DataNodeId) -> Self {
        Self { near: Some(datanode), ..self.clone() }
    }

    /// A client that gives up on a DataNode that is silent for about `timeout` (20 seconds by default), and waits three
    /// times as long for a NameNode to come back. `timeout` is clamped to between 0.1 seconds and ten minutes.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeouts: PipelineTimeout::new(timeout), ..self.clone() }
    }

    pub fn user(&self) -> &str {
        &self.user.name
    }

    pub fn identity(&self) -> &Identity {
        &self.user
    }

    pub fn namenode(&self) -> &Url {
        self.shared.namenodes.first()
    }

    /// The configured NameNodes, followed by those discovered since.
    pub fn namenode_urls(&self) -> Vec<Url> {
        self.shared.namenodes.all()
    }

    /// Reads a path as people type it: absolute, relative to the user's home, or an `hdfs://` URL.
    pub fn resolve(&self, path: &str) -> Result<DfsPath> {
        DfsPath::home(self.user())?.resolve(path)
    }

    /// The cluster's DataNodes and totals.
    pub async fn cluster(&self) -> Result<ClusterReport> {
        self.retry(|| self.at_leader(|leader| async move { self.http().get(&leader, "/api/v1/cluster").await })).await
    }

    /// Calls the NameNode. Every attempt carries the same request id, so the call takes effect at most once.
    #[doc(hidden)]
    pub async fn call<C: Call>(&self, call: &C) -> Result<C::Reply> {
        let caller = self.http().caller(self.identity());
        self.retry(|| self.attempt(&caller, call)).await
    }

    /// Makes one attempt at the leader, for a caller that has its own retry policy.
    #[doc(hidden)]
    pub async fn attempt<C: Call>(&self, caller: &Caller, call: &C) -> Result<C::Reply> {
        self.at_leader(|leader| async move { self.http().call(&leader, caller, call).await }).await
    }

    /// `attempt` may be cancelled and repeated, so it must be idempotent.
    pub(crate) async fn at_leader<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn(Url) -> F) -> Result<T> {
        // Boxed, so that the future of every call above this one stays small.
        Box::pin(self.shared.namenodes.at_leader(attempt)).await
    }

    pub(crate) async fn retry<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        self.shared.retry_policy.retry(self.timeouts.timeout(), attempt).await
    }

    pub(crate) fn known_namenodes(&self) -> &NameNodes {
        &self.shared.namenodes
    }

    #[doc(hidden)]
    pub fn http(&self) -> &Http {
        &self.shared.http
    }

    /// A new lease holder name. Each file gets its own, so its lease expires once its writer is dropped.
    pub(crate) fn new_writer_name(&self) -> ClientName {
        ClientName(format!("dfs-{}-{}", self.user, Uuid::new_v4().simple()))
    }

    pub(crate) fn datanodes(&self) -> &DataNodes {
        &self.shared.datanodes
    }
}
