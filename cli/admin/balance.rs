//! `dfs admin balance`. The NameNode plans moves only while this command polls it, so stopping the command stops the
//! balancer.

use dfs_client::Client;
use indicatif::BinaryBytes;
use tokio::time::sleep;

use super::{POLL_INTERVAL, ProgressLog};
use crate::terminal::print;

#[derive(clap::Args)]
pub(super) struct Balance {
    /// How far a DataNode's use may lie from the cluster's, in percentage points of its capacity
    #[arg(long, value_name = "POINTS", default_value_t = 10.0, value_parser = parse_points)]
    threshold: f64,
}

fn parse_points(text: &str) -> anyhow::Result<f64> {
    let points = text.trim_end_matches('%').parse()?;
    anyhow::ensure!((0.0..=100.0).contains(&points), "it must be 0 to 100");
    Ok(points)
}

impl Balance {
    pub(super) async fn run(self, client: &Client) -> anyhow::Result<()> {
        let mut progress_log = ProgressLog::default();
        let left = loop {
            let progress = client.balance(self.threshold).await?;
            if progress.finished {
                break progress.bytes_to_move;
            }
            progress_log.update(format!("Left to move: {}", BinaryBytes(progress.bytes_to_move)));
            sleep(POLL_INTERVAL).await;
        };
        Ok(print(match left {
            0 => format!("Balanced: every DataNode's use is within {} points of the cluster's.", self.threshold),
            _ => format!("As even as block sizes, racks and replication allow: {} cannot move.", BinaryBytes(left)),
        })?)
    }
}
