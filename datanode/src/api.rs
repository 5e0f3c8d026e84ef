//! A DataNode's HTTP routes.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use dfs_hadoop_wire::block_token::{BlockAccess, BlockTokenIdentifier};
use dfs_net::api::Api;
use dfs_net::http::CallRoutes;
use dfs_types::calls::replicas::{
    CheckReplica, FinalizeReplicaRecovery, GetReplicaLength, InitReplicaRecovery, ReplicaLength, SyncReplica,
};
use dfs_types::cluster::DataNodeReport;
use dfs_types::{Error, Result};

use crate::store::Store;
use crate::{Node, metrics};

/// How long the reply to `FinalizeReplicaRecovery` waits for the replica to be reported, so that the report reaches the
/// NameNode before the recovery ends.
const REPORT_TIMEOUT: Duration = Duration::from_secs(5);
/// Any user can report any replica as corrupt, and must not be able to keep the disks busy that way.
pub(crate) const MAX_CONCURRENT_CHECKS: usize = 2;

pub(crate) fn routes(node: Arc<Node>) -> Router {
    Api::default()
        .get("/api/v1/datanode", "This DataNode's addresses, space and traffic", report)
        .into_router()
        .route("/healthz", get(metrics::health))
        .route("/metrics", get(metrics::metrics))
        .call(|node, _, call| replica_length(node, call))
        .call(|node, _, call| check_replica(node, call))
        .call(|node, _, SyncReplica { pool, block }| in_pool(node, pool, move |store| store.sync(block)))
        .call(|node, _, InitReplicaRecovery { pool, block, recovery }| {
            in_pool(node, pool, move |store| store.init_recovery(block, recovery))
        })
        .call(|node, _, FinalizeReplicaRecovery { pool, block, despite_damage }| {
            in_pool(node, pool, move |store| {
                let seq = store.finalize_recovery(block, despite_damage)?;
                store.pending_reports().wait_for_report(seq, REPORT_TIMEOUT);
                Ok(())
            })
        })
        .with_state(node)
}

async fn report(State(node): State<Arc<Node>>) -> Json<DataNodeReport> {
    Json(DataNodeReport {
        info: node.info.clone(),
        live: true,
        stale: false,
        duty: Default::default(),
        blocks_to_hand_over: 0,
        unplaceable_blocks: 0,
        usage: node.usage().await,
    })
}

async fn replica_length(
    node: Arc<Node>,
    GetReplicaLength { pool, block, token }: GetReplicaLength,
) -> Result<Option<ReplicaLength>> {
    if let Some(secret) = &node.security().secret {
        BlockTokenIdentifier::verify(&token, secret)?.check(&pool, block.id, BlockAccess::Read)?;
    }
    in_pool(node, pool, move |store| store.replica_length(block)).await
}

async fn check_replica(node: Arc<Node>, CheckReplica { pool, block }: CheckReplica) -> Result<()> {
    let busy =
        |_| Error::TryAgain { reason: format!("the DataNode is checking {MAX_CONCURRENT_CHECKS} other replicas") };
    let permit = node.check_permits.clone().try_acquire_owned().map_err(busy)?;
    in_pool(node, pool, move |store| {
        // Verification continues if the caller disconnects, so the closure owns the permit.
        let _permit = permit;
        store.verify(block)
    })
    .await
}

async fn in_pool<T: Send + 'static>(
    node: Arc<Node>,
    pool: String,
    work: impl FnOnce(&Store) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = node.with_store(move |store| store.check_pool(&pool).and_then(|()| work(store))).await;
    outcome.map_err(|error| Error::Internal { reason: error.to_string() })
}
