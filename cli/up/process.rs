//! The child processes of a local cluster: starting them, watching for their exit, and killing them.

use std::env;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, anyhow};
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::logging::LogFormat;
use crate::roles::private_dir::create_private_file;
use crate::roles::supervision::{Endpoints, Report};

/// Variables that children do not inherit: each is specific to one server, is passed as a flag, or is a user's
/// credential.
const NOT_INHERITED: [&str; 19] = [
    "DFS_ADVERTISE",
    "DFS_COMMAND_USER",
    "DFS_DATANODE",
    "DFS_DATA_LISTEN",
    "DFS_DIR",
    "DFS_INIT",
    "DFS_INSECURE",
    "DFS_LISTEN",
    "DFS_NAMENODE",
    "DFS_PEERS",
    "DFS_RACK",
    "DFS_RPC_LISTEN",
    "DFS_SECRET_FILE",
    "DFS_SERVER_USERS",
    "DFS_TLS_CA",
    "DFS_TLS_CERT",
    "DFS_TLS_KEY",
    "DFS_TOKEN",
    "DFS_TOKEN_FILE",
];

/// Where the children's logs go.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Logs {
    /// To our own standard error.
    Inherited(LogFormat),
    /// To `NAME.log` in the cluster's directory.
    Files,
}

/// A server to start.
pub(super) struct ProcessSpec {
    role: &'static str,
    name: String,
    flags: Vec<String>,
    /// Flags for the first start only, which the restart command omits.
    first_start_flags: Vec<String>,
}

impl ProcessSpec {
    pub(super) fn new(role: &'static str, name: impl Into<String>) -> Self {
        Self { role, name: name.into(), flags: Vec::new(), first_start_flags: Vec::new() }
    }

    pub(super) fn flag(mut self, flag: &str, value: impl ToString) -> Self {
        self.flags.extend([flag.to_owned(), value.to_string()]);
        self
    }

    pub(super) fn flag_if_set(self, flag: &str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.flag(flag, value),
            None => self,
        }
    }

    pub(super) fn switch(mut self, flag: &str, is_on: bool) -> Self {
        self.flags.extend(is_on.then(|| flag.to_owned()));
        self
    }

    /// Listens on loopback. Port 0 picks a free one.
    pub(super) fn port(mut self, flag: &str, port: u16) -> Self {
        self.first_start_flags.extend([flag.to_owned(), SocketAddr::from((Ipv4Addr::LOCALHOST, port)).to_string()]);
        self
    }

    pub(super) fn init(mut self, init: bool) -> Self {
        if init {
            self.first_start_flags.push("--init".to_owned());
        }
        self
    }
}

/// A server that has started, as `cluster.json` describes it.
#[derive(Debug, Serialize)]
pub(crate) struct Process {
    pub(crate) role: &'static str,
    pub(crate) name: String,
    pub(crate) pid: u32,
    dir: PathBuf,
    /// Starts the process again, on its own and on the same ports.
    command: Vec<String>,
    #[serde(skip)]
    pub(crate) endpoints: Endpoints,
}

/// The children that have been started. Dropping this kills them.
pub(super) struct Children {
    logs: Logs,
    exits: JoinSet<String>,
    stopping: CancellationToken,
}

impl Children {
    pub(super) fn new(logs: Logs) -> Self {
        Self { logs, exits: JoinSet::new(), stopping: CancellationToken::new() }
    }

    /// Starts a child at once, in its own folder of `cluster_dir`. The future waits until it has bound its ports.
    pub(super) fn spawn(
        &mut self,
        cluster_dir: &Path,
        spec: ProcessSpec,
    ) -> anyhow::Result<impl Future<Output = anyhow::Result<Process>> + use<>> {
        let ProcessSpec { role, name, flags, first_start_flags } = spec;
        let dir = cluster_dir.join(&name);
        let program = env::current_exe().context("cannot find the dfs program")?;
        let mut command =
            [vec![path_to_string(&program)?, role.to_owned(), "--dir".to_owned(), path_to_string(&dir)?], flags]
                .concat();
        let stderr = match self.logs {
            Logs::Inherited(format) => {
                command.extend(["--log-format".to_owned(), format.as_str().to_owned()]);
                Stdio::inherit()
            }
            Logs::Files => {
                let log = dir.with_extension("log");
                create_private_file(&log).with_context(|| format!("cannot write {}", log.display()))?.into()
            }
        };
        let spawned = supervised(&command).args(first_start_flags).stderr(stderr).spawn();
        let mut child = spawned.with_context(|| format!("cannot start {name}"))?;
        let pid = child.id().expect("the child has not been waited for");
        let stdout = child.stdout.take().expect("standard output is piped");
        self.exits.spawn(watch(child, format!("{name} (pid {pid})"), self.stopping.clone()));
        Ok(async move {
            let endpoints = read_report(stdout).await.with_context(|| format!("cannot start {name}"))?;
            command.extend(endpoints.addresses.iter().flat_map(|(flag, address)| [flag.clone(), address.to_string()]));
            Ok(Process { role, name, pid, dir, command, endpoints })
        })
    }

    /// Waits for a child to exit, and describes the exit. Returns `None` when none is left.
    pub(super) async fn next_exit(&mut self) -> Option<String> {
        Some(self.exits.join_next().await?.expect("watching a child does not panic"))
    }

    /// Returns once every child is gone.
    pub(super) async fn stop(&mut self) {
        self.stopping.cancel();
        while self.next_exit().await.is_some() {}
    }
}

fn path_to_string(path: &Path) -> anyhow::Result<String> {
    path.to_str().map(str::to_owned).with_context(|| format!("{}: the path is not UTF-8", path.display()))
}

fn supervised(words: &[String]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).arg("--supervised").stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    // A separate process group keeps Ctrl-C from the children, whose exits the parent would report as crashes.
    command.process_group(0);
    for name in NOT_INHERITED {
        command.env_remove(name);
    }
    command
}

async fn read_report(stdout: ChildStdout) -> anyhow::Result<Endpoints> {
    let line = BufReader::new(stdout).lines().next_line().await?.context("it ended without saying why")?;
    serde_json::from_str::<Report>(&line)?.map_err(|reason| anyhow!(reason))
}

async fn watch(mut child: Child, name: String, stopping: CancellationToken) -> String {
    // Hold standard input open: `wait` would close it, and the child would take that for the parent's exit.
    let _stdin = child.stdin.take();
    let ended = match stopping.run_until_cancelled(child.wait()).await {
        Some(ended) => ended,
        // SIGKILL is safe, because a server has no unsaved state, and it also ends a paused process.
        None => child.kill().await.and(child.wait().await),
    };
    match ended {
        Ok(status) => format!("{name} ended with {status}"),
        Err(error) => format!("{name} was lost: {error}"),
    }
}
