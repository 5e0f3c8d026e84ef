//! The protocol between `dfs up` and a child that it starts with `--supervised`.
//!
//! The child writes one [`Report`] to standard output. The parent writes nothing, and holds the child's standard input
//! open: the kernel closes it however the parent ends, and that stops the child.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::terminal;

/// Where the server listens, or why it could not start.
pub(crate) type Report = Result<Endpoints, String>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Endpoints {
    pub(crate) url: Url,
    /// Each bound address, keyed by the flag that sets it.
    pub(crate) addresses: BTreeMap<String, SocketAddr>,
}

impl Endpoints {
    pub(super) fn new(url: &Url, addresses: &[(&str, SocketAddr)]) -> Self {
        let addresses = addresses.iter().map(|&(flag, address)| (flag.to_owned(), address)).collect();
        Self { url: url.clone(), addresses }
    }
}

pub(super) fn report(outcome: Result<&Endpoints, &anyhow::Error>) -> anyhow::Result<()> {
    let report: Report = outcome.cloned().map_err(|error| format!("{error:#}"));
    terminal::print_json(&report)
}

pub(super) async fn wait_for_parent_exit() {
    if let Err(error) = tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await {
        tracing::warn!(%error, "stopping, since the parent can no longer be watched");
    }
}
