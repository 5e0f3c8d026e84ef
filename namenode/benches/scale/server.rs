//! The NameNode under test, in a process of its own so that its memory can be told apart.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use dfs_namenode::{Config, NameNode};
use dfs_net::http::Http;
use dfs_types::DfsPath;
use dfs_types::calls::Call;
use dfs_types::calls::namespace::GetStatus;
use dfs_types::cluster::ClusterReport;
use dfs_types::files::FileStatus;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};
use url::Url;

/// Makes this program the NameNode of a directory.
pub(crate) const DIR_VARIABLE: &str = "DFS_BENCH_SERVE";
pub(crate) const USER: &str = "bench";

pub(crate) fn config(dir: &Path) -> Config {
    let mut config = Config::new(dir);
    config.superuser = USER.to_owned();
    // The synthetic DataNodes send no heartbeats.
    config.dead_after = Duration::from_hours(24);
    config
}

/// Prints the address, and serves until the parent is gone.
pub(crate) async fn serve(dir: &Path) -> Result<()> {
    let (node, mut parent) = (NameNode::start(config(dir)).await?, tokio::io::stdin());
    println!("{}", node.url());
    tokio::select! {
        stopped = node.run() => Ok(stopped?),
        _ = parent.read_u8() => Ok(()),
    }
}

pub(crate) struct Server {
    process: Child,
    url: Url,
    http: Http,
}

impl Server {
    pub(crate) async fn start(dir: &Path) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        let mut process = command.env(DIR_VARIABLE, dir).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(process.stdout.take().expect("it is piped")).lines();
        let url = lines.next_line().await?.context("the NameNode did not start")?.parse()?;
        Ok(Self { process, url, http: Http::new(&Default::default())? })
    }

    pub(crate) fn url(&self) -> &Url {
        &self.url
    }

    pub(crate) async fn call<C: Call>(&self, call: &C) -> Result<C::Reply> {
        Ok(self.http.call(&self.url, &self.http.caller(USER), call).await?)
    }

    pub(crate) async fn status(&self, path: DfsPath) -> Result<FileStatus> {
        self.call(&GetStatus { path }).await
    }

    pub(crate) async fn report(&self) -> Result<ClusterReport> {
        Ok(self.http.get(&self.url, "/api/v1/cluster").await?)
    }

    pub(crate) async fn resident_bytes(&self) -> Result<u64> {
        let pid = self.process.id().context("the NameNode has ended")?.to_string();
        let kibibytes = Command::new("ps").args(["-o", "rss=", "-p", &pid]).output().await?.stdout;
        Ok(str::from_utf8(&kibibytes)?.trim().parse::<u64>()? << 10)
    }

    pub(crate) async fn kill(mut self) -> Result<()> {
        Ok(self.process.kill().await?)
    }
}
