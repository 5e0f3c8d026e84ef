//! `dfs admin safemode`.

use anyhow::ensure;
use dfs_client::Client;
use serde_json::json;
use tokio::time::sleep;

use super::{POLL_INTERVAL, ProgressLog};
use crate::terminal::{print, print_json, print_stderr};

#[derive(clap::Args)]
pub(super) struct SafeMode {
    #[arg(value_enum, default_value_t = Action::Get)]
    action: Action,
    /// With `leave`: delete for good the blocks that are newer than the namespace, after a restore or a start on an old copy
    #[arg(long)]
    delete_unknown_blocks: bool,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    /// Say whether it is on
    Get,
    /// Refuse changes, and copy and delete no replica, even after a restart
    Enter,
    /// End it, unless DataNodes hold blocks that are newer than the namespace
    Leave,
    /// Hadoop's spelling of `leave --delete-unknown-blocks`
    #[value(name = "forceExit")]
    ForceExit,
    /// Wait until it is off
    Wait,
}

impl SafeMode {
    pub(super) async fn run(self, client: &Client) -> anyhow::Result<()> {
        ensure!(
            !self.delete_unknown_blocks || self.action == Action::Leave,
            "--delete-unknown-blocks goes with `leave`"
        );
        match self.action {
            Action::Enter => client.set_safe_mode(true).await?,
            Action::Leave if !self.delete_unknown_blocks => client.set_safe_mode(false).await?,
            Action::Leave | Action::ForceExit => client.delete_unknown_blocks().await?,
            Action::Get | Action::Wait => {}
        }
        let mut progress_log = ProgressLog::default();
        let reason = loop {
            match client.cluster().await?.safe_mode_reason {
                Some(reason) if self.action == Action::Wait => progress_log.update(format!("Waiting: {reason}")),
                reason => break reason,
            }
            sleep(POLL_INTERVAL).await;
        };
        if self.json {
            return print_json(&json!({"safe_mode": reason.is_some(), "safe_mode_reason": reason}));
        }
        // Scripts match on Hadoop's exact wording.
        print(if reason.is_some() { "Safe mode is ON" } else { "Safe mode is OFF" })?;
        if let Some(reason) = reason {
            print_stderr(format_args!("Reason: {reason}"));
        }
        Ok(())
    }
}
