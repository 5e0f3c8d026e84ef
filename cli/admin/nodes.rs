//! Resolves the hosts, addresses and ids by which operators name DataNodes.

use anyhow::{bail, ensure};
use dfs_client::{DataNodeId, DataNodeReport};

/// The length of the id prefix that `dfs admin report` shows.
const SHORT_ID_LEN: usize = 8;

#[derive(clap::Args)]
pub(super) struct NodeNames {
    /// A DataNode's HOST, HOST:PORT or id, as `dfs admin report` shows them
    #[arg(required = true, value_name = "NODE")]
    nodes: Vec<String>,
}

impl NodeNames {
    /// Fails unless every name matches exactly one node.
    pub(super) fn resolve(&self, known: &[DataNodeReport]) -> anyhow::Result<Vec<DataNodeId>> {
        self.nodes.iter().map(|name| find(name, known)).collect()
    }
}

fn find(name: &str, known: &[DataNodeReport]) -> anyhow::Result<DataNodeId> {
    // A full id needs no lookup, so it can name a node that has not registered since the NameNode started.
    if let Ok(id) = name.parse() {
        return Ok(DataNodeId(id));
    }
    let mut matches: Vec<_> = known.iter().filter(|node| matches_name(node, name)).collect();
    // A machine whose disks were replaced is listed under its old id too.
    if matches.iter().any(|node| node.live) {
        matches.retain(|node| node.live);
    }
    let Some(first) = matches.first() else { bail!("{name}: no such DataNode; `dfs admin report` lists them") };
    let choices = || matches.iter().map(|node| format!("{} ({})", address(node), short_id(node))).collect::<Vec<_>>();
    ensure!(matches.len() == 1, "{name}: could be any of {}", choices().join(", "));
    Ok(first.info.id)
}

fn matches_name(DataNodeReport { info, .. }: &DataNodeReport, name: &str) -> bool {
    let name =
        name.trim_start_matches("http://").trim_start_matches("https://").trim_end_matches('/').to_ascii_lowercase();
    let is_at = |host: &str| {
        name == host || [info.http_port, info.data_port].iter().any(|port| name == format!("{host}:{port}"))
    };
    is_at(&info.host.to_ascii_lowercase())
        || is_at(&info.ip.to_string())
        || (name.len() >= SHORT_ID_LEN && info.id.to_string().starts_with(&name))
}

pub(super) fn address(node: &DataNodeReport) -> String {
    format!("{}:{}", node.info.host, node.info.http_port)
}

pub(super) fn short_id(node: &DataNodeReport) -> String {
    node.info.id.to_string()[..SHORT_ID_LEN].to_owned()
}
