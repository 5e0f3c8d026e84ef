//! One server of a cluster, as `cluster.json` describes it.

use std::net::SocketAddr;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use tokio::net::TcpSocket;
use walkdir::WalkDir;

#[derive(Clone, Deserialize)]
pub(crate) struct Process {
    pub(crate) role: String,
    pub(crate) name: String,
    pub(crate) pid: u32,
    pub(crate) dir: PathBuf,
    pub(crate) command: Vec<String>,
}

impl Process {
    /// The address of its HTTP server.
    pub(crate) fn url(&self) -> String {
        let scheme = if self.command.iter().any(|word| word == "--tls-cert") { "https" } else { "http" };
        format!("{scheme}://{}", self.command.iter().skip_while(|word| *word != "--listen").nth(1).unwrap())
    }

    /// Where it listens, with HTTP first.
    pub(crate) fn addresses(&self) -> Vec<SocketAddr> {
        let value = |flag| self.command.iter().skip_while(|word| *word != flag).nth(1)?.parse().ok();
        ["--listen", "--data-listen", "--rpc-listen"].into_iter().filter_map(value).collect()
    }

    /// Keeps a dead process's ports from being assigned to another test's cluster. They still refuse connections.
    pub(super) fn reserve_ports(&self) -> Vec<TcpSocket> {
        let reserve = |address| {
            let socket = TcpSocket::new_v4()?;
            socket.set_reuseaddr(true).and_then(|()| socket.bind(address)).map(|()| socket)
        };
        self.addresses().into_iter().filter_map(|address| reserve(address).ok()).collect()
    }

    /// Every `blk_<id>` file that it holds.
    pub(crate) fn replicas(&self) -> Vec<PathBuf> {
        let is_replica = |path: &PathBuf| {
            path.extension().is_none() && path.file_name().unwrap().to_str().unwrap().starts_with("blk_")
        };
        WalkDir::new(&self.dir).into_iter().flatten().map(|entry| entry.into_path()).filter(is_replica).collect()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid.cast_signed()).unwrap(), signal).unwrap();
    }

    /// A process that has ended counts as gone even if nobody has reaped it yet.
    pub(crate) fn is_running(&self) -> bool {
        let ps = std::process::Command::new("ps").args(["-o", "stat=", "-p", &self.pid.to_string()]).output().unwrap();
        // A zombie that still has other threads (`l`) still holds its files and locks.
        let state = String::from_utf8_lossy(&ps.stdout);
        ps.status.success() && (!state.trim().starts_with('Z') || state.contains('l'))
    }
}
