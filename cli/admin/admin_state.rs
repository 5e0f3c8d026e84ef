//! `dfs admin decommission`, `maintenance` and `recommission`.

use std::time::{Duration, SystemTime};

use anyhow::{Context, bail, ensure};
use dfs_client::{Client, ClusterReport, DataNodeId, DataNodeReport, Duty};
use tokio::time::sleep;

use super::nodes::{NodeNames, address};
use super::report::state;
use super::{POLL_INTERVAL, ProgressLog};
use crate::terminal::print;
use crate::units::parse_timeout;

#[derive(clap::Args)]
pub(super) struct Decommission {
    #[command(flatten)]
    args: TakeOutOfService,
}

impl Decommission {
    pub(super) async fn run(self, client: &Client) -> anyhow::Result<()> {
        self.args.run(client, Duty::Decommission).await
    }
}

#[derive(clap::Args)]
pub(super) struct Maintenance {
    /// How long they may stay away before their replicas are made again
    #[arg(long = "for", value_name = "DURATION", default_value = "1h", value_parser = parse_timeout)]
    duration: Duration,
    #[command(flatten)]
    args: TakeOutOfService,
}

impl Maintenance {
    pub(super) async fn run(self, client: &Client) -> anyhow::Result<()> {
        let until = SystemTime::UNIX_EPOCH.elapsed()?.saturating_add(self.duration);
        self.args.run(client, Duty::Maintenance { until: until.as_millis().try_into().unwrap_or(u64::MAX) }).await
    }
}

#[derive(clap::Args)]
pub(super) struct Recommission {
    #[command(flatten)]
    nodes: NodeNames,
}

impl Recommission {
    pub(super) async fn run(self, client: &Client) -> anyhow::Result<()> {
        let nodes = set_admin_state(client, &self.nodes, Duty::InService).await?;
        print_states(&client.cluster().await?, &nodes)
    }
}

#[derive(clap::Args)]
struct TakeOutOfService {
    /// Return at once; `dfs admin report` shows when they can be switched off
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    nodes: NodeNames,
}

impl TakeOutOfService {
    async fn run(self, client: &Client, admin_state: Duty) -> anyhow::Result<()> {
        let nodes = set_admin_state(client, &self.nodes, admin_state).await?;
        let mut progress_log = ProgressLog::default();
        if self.no_wait {
            return print_states(&client.cluster().await?, &nodes);
        }
        loop {
            let cluster = client.cluster().await?;
            let Some(pending) = pending_work(&cluster, &nodes, admin_state)? else {
                return print_states(&cluster, &nodes);
            };
            progress_log.update(pending);
            sleep(POLL_INTERVAL).await;
        }
    }
}

/// Resolves every name first, so that an unknown name changes nothing.
async fn set_admin_state(client: &Client, names: &NodeNames, admin_state: Duty) -> anyhow::Result<Vec<DataNodeId>> {
    let nodes = names.resolve(&client.cluster().await?.datanodes)?;
    for &node in &nodes {
        client.set_duty(node, admin_state).await?;
    }
    Ok(nodes)
}

/// Describes what must still happen before the nodes can be switched off. Fails if waiting would not help.
fn pending_work(cluster: &ClusterReport, nodes: &[DataNodeId], admin_state: Duty) -> anyhow::Result<Option<String>> {
    // After a restart, the NameNode's counts are incomplete until its redundancy scan ends.
    if cluster.health.surveying {
        let reason = cluster.safe_mode_reason.as_ref().map(|reason| format!(" Safe mode is on: {reason}"));
        return Ok(Some(format!("Looking for the blocks to hand over.{}", reason.unwrap_or_default())));
    }
    let mut blocks = 0;
    for node in nodes.iter().map(|&id| find_report(cluster, id)) {
        match node {
            Ok(node) => blocks += blocks_left(cluster, node, admin_state).with_context(|| address(node))?,
            Err(id) => ensure_no_missing_blocks(cluster).context(id)?,
        }
    }
    if blocks == 0 {
        return Ok(None);
    }
    Ok(Some(match &cluster.safe_mode_reason {
        Some(reason) => format!("Blocks to hand over: {blocks}. None is copied in safe mode: {reason}"),
        None => format!("Blocks to hand over, or still being written: {blocks}"),
    }))
}

fn blocks_left(cluster: &ClusterReport, node: &DataNodeReport, admin_state: Duty) -> anyhow::Result<u64> {
    ensure!(node.duty == admin_state, "is now {}, so the wait is over", state(node));
    let blocks = node.blocks_to_hand_over;
    if !node.live {
        ensure_no_missing_blocks(cluster)?;
    }
    if blocks > 0 && node.unplaceable_blocks == blocks && cluster.health.copies_under_way == 0 {
        bail!(
            "must stay on, since no other DataNode can take {blocks} of its blocks; add a DataNode, free some space, \
             lower the replication with `dfs setrep`, or undo this with `dfs admin recommission`"
        );
    }
    Ok(blocks)
}

/// A dead node's replicas cannot be copied, and may be the last ones of a missing block.
fn ensure_no_missing_blocks(cluster: &ClusterReport) -> anyhow::Result<()> {
    let missing = cluster.health.missing_blocks;
    ensure!(missing == 0, "is down, and may hold some of the blocks that are missing ({missing}); keep its disks");
    Ok(())
}

fn find_report(cluster: &ClusterReport, id: DataNodeId) -> Result<&DataNodeReport, DataNodeId> {
    cluster.datanodes.iter().find(|node| node.info.id == id).ok_or(id)
}

fn print_states(cluster: &ClusterReport, nodes: &[DataNodeId]) -> anyhow::Result<()> {
    for &id in nodes {
        match find_report(cluster, id) {
            Ok(node) => print(format_args!("{} is {}", address(node), state(node)))?,
            Err(id) => print(format_args!("{id} has not been heard from since the NameNode started"))?,
        }
    }
    Ok(())
}
