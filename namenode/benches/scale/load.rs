//! What DataNodes and clients ask of the NameNode. Each load checks that it was really served.

use std::time::Duration;

use anyhow::{Result, ensure};
use dfs_types::blocks::{Block, DEFAULT_REPLICATION, DataNodeInfo};
use dfs_types::calls::datanode::{REPORT_PAGE, Register, Replica, ReplicaState, ReportReplicas, ReportReply};
use dfs_types::calls::namespace::{Complete, Create, List, OpenFile};
use dfs_types::cluster::{BlockHealth, Usage};
use dfs_types::version::ServerVersion;
use dfs_types::{ClientName, DataNodeId, DfsPath};
use futures::{StreamExt, TryStreamExt, stream};
use uuid::Uuid;

use crate::server::Server;

const DATANODES: usize = 100;
const RACKS: usize = 5;
const REPORTING_AT_ONCE: usize = 4;
const WRITERS: usize = 64;

/// Block `n` lies on node `n` and the two before it, which are on other racks.
pub(crate) async fn report_replicas(server: &Server, blocks: &[Block]) -> Result<()> {
    let nodes = stream::iter(0..DATANODES).map(Ok);
    let join = async |node: usize| {
        let share = |replica| blocks.iter().skip((node + replica) % DATANODES).step_by(DATANODES);
        let held = (0..usize::from(DEFAULT_REPLICATION)).flat_map(share);
        join(server, node, held.map(|&block| Replica { block, state: ReplicaState::Finalized }).collect()).await
    };
    nodes.try_for_each_concurrent(REPORTING_AT_ONCE, &join).await
}

async fn join(server: &Server, node: usize, replicas: Vec<Replica>) -> Result<()> {
    let info = DataNodeInfo {
        id: DataNodeId(Uuid::new_v4()),
        host: format!("node-{node}"),
        ip: [127, 0, 0, 1].into(),
        data_port: 10_000 + node as u16,
        http_port: 20_000 + node as u16,
        rack: format!("/rack-{}", node % RACKS),
    };
    let session = server
        .call(&Register { info, cluster: None, usage: Usage::default(), version: ServerVersion::current() })
        .await?
        .session;
    for page in replicas.chunks(REPORT_PAGE).chain([&[][..]]) {
        let report = ReportReplicas { session, held: page.to_vec(), deleted: Vec::new(), more_pages: !page.is_empty() };
        ensure!(server.call(&report).await? == ReportReply::Accepted, "a report was refused");
    }
    Ok(())
}

/// Waits until the NameNode has looked at every block.
pub(crate) async fn until_healthy(server: &Server) -> Result<()> {
    loop {
        let report = server.report().await?;
        if !report.health.surveying {
            ensure!(!report.safe_mode && report.health == BlockHealth::default(), "{:?}", report.health);
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

pub(crate) async fn list(server: &Server, path: DfsPath, expected: u64) -> Result<()> {
    let (mut call, mut listed) = (List { path, after: None }, 0);
    loop {
        let page = server.call(&call).await?;
        listed += page.entries.len() as u64;
        call.after = page.entries.last().map(|entry| entry.path.name().to_owned());
        if page.remaining == 0 {
            ensure!(listed == expected, "{listed} entries were listed, not {expected}");
            return Ok(());
        }
    }
}

/// Makes empty files, which takes two edits each.
pub(crate) async fn edit(server: &Server, edits: u64) -> Result<()> {
    let touch = async |number: u64| {
        let (path, writer) = (format!("/new/{number:020}").parse()?, ClientName(format!("dfs-{}", Uuid::new_v4())));
        let create = Create {
            path,
            writer,
            parents: true,
            overwrite: false,
            temporary: false,
            mode: None,
            replication: None,
            block_size: None,
            inherit: Default::default(),
        };
        let file = OpenFile { id: server.call(&create).await?.id, path: create.path, writer: create.writer };
        server.call(&Complete { file, last: None, rename: None }).await.map(drop)
    };
    stream::iter(0..edits / 2).map(Ok).try_for_each_concurrent(WRITERS, &touch).await
}
