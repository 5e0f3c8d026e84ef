//! The server roles. Each turns its flags into its crate's settings, and runs until it is told to stop.

mod datanode;
mod namenode;
mod scheduler;
pub(crate) mod supervision;
mod worker;

use std::fs::{self, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::builder::BoolishValueParser;
use dfs_net::http::Listen;
use dfs_net::security::Security;
use futures::future::BoxFuture;
use tokio_util::task::AbortOnDropHandle;

use self::supervision::Endpoints;
use crate::logging::Logging;
use crate::security::ServerSecurity;
use crate::signals::StopSignals;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run a NameNode, which keeps the namespace
    Namenode(Server<namenode::Flags>),
    /// Run a DataNode, which stores blocks
    Datanode(Server<datanode::Flags>),
    /// Run a scheduler, which plans jobs and hands out their tasks
    Scheduler(Server<scheduler::Flags>),
    /// Run a worker, which runs tasks beside one DataNode
    Worker(Server<worker::Flags>),
}

impl Command {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Namenode(server) => server.run().await,
            Self::Datanode(server) => server.run().await,
            Self::Scheduler(server) => server.run().await,
            Self::Worker(server) => server.run().await,
        }
    }
}

/// The flags of one role.
pub(crate) trait Role: clap::Args {
    async fn start(self, network: &Network) -> anyhow::Result<Started>;
}

/// A server whose ports are bound, and the future that serves them.
pub(crate) struct Started {
    endpoints: Endpoints,
    serving: BoxFuture<'static, anyhow::Result<()>>,
}

/// A role's own flags, and those that every server has.
#[derive(clap::Args)]
pub(crate) struct Server<R: Role> {
    #[command(flatten)]
    role: R,
    #[command(flatten)]
    network: NetworkFlags,
    #[command(flatten)]
    logging: Logging,
    /// Report to `dfs up` on standard output, and stop when standard input closes
    #[arg(long, hide = true)]
    supervised: bool,
}

impl<R: Role> Server<R> {
    async fn run(self) -> anyhow::Result<ExitCode> {
        let mut signals = StopSignals::catch()?;
        let supervised = self.supervised;
        // All that a server has acknowledged is already durable, so it needs no graceful shutdown.
        let until_stopped = self.logging.run_server(async {
            tokio::select! {
                outcome = self.serve() => outcome,
                _ = signals.next() => Ok(()),
                () = supervision::wait_for_parent_exit(), if supervised => Ok(()),
            }
        });
        until_stopped.await
    }

    async fn serve(self) -> anyhow::Result<()> {
        let started = async { self.role.start(&self.network.load()?).await }.await;
        let started = if self.supervised {
            supervision::report(started.as_ref().map(|started| &started.endpoints))?;
            // After a failed start, the parent reports the error and kills this process.
            let Ok(started) = started else { return std::future::pending().await };
            started
        } else {
            started.inspect(|started| tracing::info!(url = %started.endpoints.url, "listening"))?
        };
        // Serve on a runtime worker. On the main thread, every event would need a cross-thread wake-up.
        AbortOnDropHandle::new(tokio::spawn(started.serving)).await?
    }
}

#[derive(clap::Args)]
struct NetworkFlags {
    /// The name under which other machines reach this one [default: the listening address, or the host's name]
    #[arg(long, env = "DFS_ADVERTISE", value_name = "HOST")]
    advertise: Option<String>,
    /// Allow listening beyond loopback without --secret-file, although anyone can then act as anyone
    #[arg(long, env = "DFS_INSECURE", value_parser = BoolishValueParser::new())]
    insecure: bool,
    #[command(flatten)]
    security: ServerSecurity,
}

impl NetworkFlags {
    fn load(self) -> anyhow::Result<Network> {
        let security = self.security.load()?;
        Ok(Network { advertise: self.advertise, insecure: self.insecure, security, tls_key: self.security.tls_key })
    }
}

/// A server's advertised address and security settings.
pub(crate) struct Network {
    advertise: Option<String>,
    insecure: bool,
    security: Security,
    tls_key: Option<PathBuf>,
}

impl Network {
    fn listen(&self, address: SocketAddr) -> Listen {
        Listen { address, advertise: self.advertise.clone(), insecure: self.insecure, security: self.security.clone() }
    }

    /// With authentication on, makes a data directory private to its owner, so that other local accounts, such as
    /// `--command-user`, cannot read it.
    fn restrict_permissions(&self, dir: &Path) -> anyhow::Result<()> {
        const OTHERS: u32 = 0o077;
        // Ignore a failed `stat`: it means a failed disk, which the DataNode reports itself.
        match fs::metadata(dir).map(|found| found.permissions().mode()) {
            Ok(mode) if self.security.secret.is_some() && mode & OTHERS != 0 => {
                fs::set_permissions(dir, Permissions::from_mode(mode & !OTHERS))
                    .with_context(|| format!("cannot close {} to other accounts", dir.display()))
            }
            _ => Ok(()),
        }
    }
}
