//! `dfs admin`: the operator's commands.

mod admin_state;
mod backup;
mod balance;
pub(crate) mod namenodes;
mod nodes;
mod quota;
mod report;
mod safe_mode;
mod state_hashes;
mod upgrade;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use crate::connection::Connection;
use crate::logging;
use crate::terminal::print_stderr;

/// How often a waiting command polls the NameNode.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub(crate) struct Admin {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
}

/// The aliases are for scripts that were written for `hdfs dfsadmin`.
#[derive(clap::Subcommand)]
enum Command {
    /// Show the cluster's space, the health of its blocks, and every DataNode
    #[command(alias = "-report")]
    Report(report::Report),
    /// Show the NameNodes, add or remove one, or let another lead
    Namenodes(namenodes::NameNodes),
    /// Show, enter, leave or wait out safe mode, in which nothing changes
    #[command(alias = "-safemode")]
    Safemode(safe_mode::SafeMode),
    /// Retire DataNodes: copy their blocks elsewhere, and wait until they can be switched off
    Decommission(admin_state::Decommission),
    /// Let DataNodes be switched off for a while, without copying all their blocks
    Maintenance(admin_state::Maintenance),
    /// Put DataNodes back in service
    Recommission(admin_state::Recommission),
    /// Move replicas from fuller DataNodes to emptier ones
    Balance(balance::Balance),
    /// Show or set the limits on directories' names and space
    Quota(quota::Quotas),
    /// Save the namespace of a running cluster to a local file
    Backup(backup::Backup),
    /// Make a NameNode's directory from a backup
    Restore(backup::Restore),
    /// Show which builds the servers run, or finalize an upgrade
    Upgrade(upgrade::Upgrade),
}

impl Admin {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        logging::init_for_client();
        let client = &self.connection.client()?;
        match self.command {
            Command::Report(command) => command.run(client).await?,
            Command::Namenodes(command) => command.run(client).await?,
            Command::Safemode(command) => command.run(client).await?,
            Command::Decommission(command) => command.run(client).await?,
            Command::Maintenance(command) => command.run(client).await?,
            Command::Recommission(command) => command.run(client).await?,
            Command::Balance(command) => command.run(client).await?,
            Command::Quota(command) => command.run(client).await?,
            Command::Backup(command) => command.run(client).await?,
            Command::Restore(command) => command.run().await?,
            Command::Upgrade(command) => command.run(client).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Reports a long wait's progress on standard error, rate-limited to suit a log file as well as a terminal.
#[derive(Default)]
struct ProgressLog {
    last: Option<(Instant, String)>,
}

impl ProgressLog {
    const MIN_INTERVAL: Duration = Duration::from_secs(5);

    fn update(&mut self, message: String) {
        if self.last.as_ref().is_none_or(|(at, old)| *old != message && at.elapsed() >= Self::MIN_INTERVAL) {
            print_stderr(&message);
            self.last = Some((Instant::now(), message));
        }
    }
}
