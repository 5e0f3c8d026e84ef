//! `dfs scheduler`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use dfs_compute::{PlanningLimits, Scheduler, SchedulerConfig};
use futures::TryFutureExt;

use super::{Endpoints, Network, Role, Started};
use crate::connection::NameNodeUrls;
use crate::units::{parse_size, parse_timeout};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// Where the index of past jobs is kept
    #[arg(long, env = "DFS_DIR")]
    dir: PathBuf,
    /// The NameNode's address; separate several with commas
    #[arg(long, env = "DFS_NAMENODE", value_name = "URL")]
    namenode: NameNodeUrls,
    /// The address for HTTP
    #[arg(long, env = "DFS_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8088")]
    listen: SocketAddr,
    /// How long a worker may stay silent before it counts as dead
    #[arg(long, env = "DFS_DEAD_AFTER", value_name = "DURATION", default_value = "60s", value_parser = parse_timeout)]
    dead_after: Duration,
    /// How long a slot waits for a local task before it takes one from its rack; twice this, from anywhere
    #[arg(long, env = "DFS_LOCALITY_WAIT", value_name = "DURATION", default_value = "3s")]
    locality_wait: humantime::Duration,
    /// Hand tasks out in order, wherever their data lies
    #[arg(long, env = "DFS_IGNORE_LOCALITY", value_parser = BoolishValueParser::new(), conflicts_with = "locality_wait")]
    ignore_locality: bool,
    /// The least time that a task runs before it can count as a straggler, and get a second attempt elsewhere
    #[arg(long, env = "DFS_STRAGGLER_AFTER", value_name = "DURATION", default_value = "10s")]
    straggler_after: humantime::Duration,
    /// How long an ended job's report and logs are kept
    #[arg(long, env = "DFS_KEEP_HISTORY", value_name = "DURATION", default_value = "30d", value_parser = parse_timeout)]
    keep_history: Duration,
    /// How much processor time the planning of one job may take
    #[arg(long, env = "DFS_PLANNING_TIME", value_name = "DURATION", default_value = "30s", value_parser = parse_timeout)]
    planning_time: Duration,
    /// How much memory the planning of one job may take; up to four are planned at once
    #[arg(long, env = "DFS_PLANNING_MEMORY", value_name = "SIZE", default_value = "2g", value_parser = parse_size)]
    planning_memory: u64,
    /// The user who owns the scheduler's own files, and the jobs that name no user [default: dfs]
    #[arg(long, env = "DFS_USER")]
    user: Option<String>,
    /// Leave the jobs to the running scheduler, and take over when it falls silent
    #[arg(long, env = "DFS_STANDBY", value_parser = BoolishValueParser::new())]
    standby: bool,
    /// How long a silence a standby waits out
    #[arg(long, env = "DFS_TAKE_OVER_AFTER", value_name = "DURATION", default_value = "5s", requires = "standby")]
    #[arg(value_parser = parse_timeout)]
    take_over_after: Duration,
}

impl Role for Flags {
    fn dirs(&self) -> Vec<PathBuf> {
        vec![self.dir.clone()]
    }

    async fn start(self, network: &Network) -> anyhow::Result<Started> {
        let mut config = SchedulerConfig::new(self.dir, self.namenode.first());
        config.other_namenodes = self.namenode.others();
        config.listen = network.listen(self.listen);
        config.dead_after = self.dead_after;
        config.locality_wait = self.locality_wait.into();
        config.ignore_locality = self.ignore_locality;
        config.straggler_after = self.straggler_after.into();
        config.keep_history = self.keep_history;
        config.planning = PlanningLimits { time: self.planning_time, memory: self.planning_memory };
        config.user = self.user.unwrap_or(config.user);
        config.standby = self.standby.then_some(self.take_over_after);
        let scheduler = Scheduler::start(config).await?;
        let endpoints = Endpoints::new(scheduler.url(), &[("--listen", scheduler.address())]);
        Ok(Started { endpoints, serving: Box::pin(scheduler.run().err_into()) })
    }
}
