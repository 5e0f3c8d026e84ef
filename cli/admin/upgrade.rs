//! `dfs admin upgrade`.

use dfs_client::{Client, ServerStatus, UpgradeStatus};

use crate::table::print_table;
use crate::terminal::{print, print_json};

#[derive(clap::Args)]
pub(super) struct Upgrade {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print the resulting status as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the cluster's feature level, and each server's build; this is the default
    Status,
    /// Raise the feature level, once every server is upgraded. There is no way back to the old build
    Finalize,
}

impl Upgrade {
    pub(super) async fn run(self, client: &Client) -> anyhow::Result<()> {
        if let Some(Action::Finalize) = self.action {
            client.finalize_upgrade().await?;
        }
        let status = client.upgrade_status().await?;
        if self.json { print_json(&status) } else { show(&status) }
    }
}

fn show(UpgradeStatus { level, servers }: &UpgradeStatus) -> anyhow::Result<()> {
    let row = |server: &ServerStatus| {
        let (build, levels) = match &server.version {
            Some(version) => (version.build.clone(), format!("{} to {}", version.min_level, version.max_level)),
            None => ("unreachable".to_owned(), "-".to_owned()),
        };
        [server.role.clone(), server.address.clone(), build, levels]
    };
    print_table(["ROLE", "ADDRESS", "BUILD", "LEVELS"], 3..=3, servers.iter().map(row))?;
    let supports_more = |server: &ServerStatus| server.version.as_ref().is_some_and(|it| it.max_level > *level);
    let next_step = match servers.iter().filter(|server| supports_more(server)).count() {
        0 => "There is nothing to finalize.",
        count if count < servers.len() => "Upgrade the other servers, and then run `dfs admin upgrade finalize`.",
        _ => "Every server supports a higher one: `dfs admin upgrade finalize` raises it.",
    };
    Ok(print(format_args!("The cluster is at feature level {level}. {next_step}"))?)
}
