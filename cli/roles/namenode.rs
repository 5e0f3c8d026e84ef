//! `dfs namenode`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use dfs_client::{Client, FeatureLevel};
use dfs_namenode::{Config, Group, NameNode};
use futures::TryFutureExt;
use humantime::parse_duration;

use super::{CommandUser, Endpoints, Network, Role, Started};
use crate::connection::NameNodeUrls;
use crate::units::{parse_size, parse_timeout};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// Where the namespace is stored
    #[arg(long, env = "DFS_DIR")]
    dir: PathBuf,
    /// Make a new filesystem if DIR holds none; an existing one is never touched
    #[arg(long, env = "DFS_INIT", value_parser = BoolishValueParser::new())]
    init: bool,
    /// The addresses of all the NameNodes of a group, this one too, with commas between them
    #[arg(long, env = "DFS_PEERS", value_name = "URL,URL,URL")]
    peers: Option<NameNodeUrls>,
    /// The address for HTTP: clients, DataNodes and WebHDFS
    #[arg(long, env = "DFS_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:9870")]
    listen: SocketAddr,
    /// The address for Hadoop's RPC
    #[arg(long, env = "DFS_RPC_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8020")]
    rpc_listen: SocketAddr,
    /// How long a DataNode may stay silent before it counts as dead
    #[arg(long, env = "DFS_DEAD_AFTER", value_name = "DURATION", default_value = "60s", value_parser = parse_timeout)]
    dead_after: Duration,
    /// The user who is exempt from permissions, and owns `/` [default: the login name]
    #[arg(long, env = "DFS_SUPERUSER", value_name = "USER")]
    superuser: Option<String>,
    /// A group and its members; repeat it, or part groups with `;`. Members of `supergroup` are superusers
    #[arg(long, env = "DFS_GROUP", value_name = "NAME=USER,USER", value_delimiter = ';')]
    group: Vec<Group>,
    /// How long a writer may stay silent before another may take its files over
    #[arg(long, env = "DFS_LEASE_SOFT_LIMIT", value_name = "DURATION", default_value = "60s", value_parser = parse_timeout)]
    lease_soft_limit: Duration,
    /// How long a writer may stay silent before its files are closed, and its drafts deleted
    #[arg(long, env = "DFS_LEASE_HARD_LIMIT", value_name = "DURATION", default_value = "20m", value_parser = parse_timeout)]
    lease_hard_limit: Duration,
    /// How long the trash keeps what was deleted; 0 turns the trash off
    #[arg(long, env = "DFS_TRASH_KEEP", value_name = "DURATION", default_value = "24h", value_parser = parse_duration)]
    trash_keep: Duration,
    /// The disk space for DIR/audit.log and the file before it; 0 turns the audit log off
    #[arg(long, env = "DFS_AUDIT_SIZE", value_name = "SIZE", default_value = "256m", value_parser = parse_size)]
    audit_size: u64,
    /// With --secret-file, how long DataNodes honour a block token; it must cover any difference between clocks
    #[arg(long, env = "DFS_BLOCK_TOKEN_TTL", value_name = "DURATION", default_value = "10m", value_parser = parse_timeout)]
    block_token_ttl: Duration,
    /// Act as a build that supports no higher feature level, so that older builds can join a new cluster
    #[arg(long, env = "DFS_MAX_FEATURE_LEVEL", value_name = "LEVEL", default_value_t = FeatureLevel::LATEST.0)]
    max_feature_level: u32,
    #[command(flatten)]
    commands: CommandUser,
}

impl Role for Flags {
    fn dirs(&self) -> Vec<PathBuf> {
        vec![self.dir.clone()]
    }

    async fn start(self, network: &Network) -> anyhow::Result<Started> {
        let mut config = Config::new(&self.dir);
        config.init = self.init;
        config.peers = self.peers.map_or_else(Vec::new, |peers| peers.0);
        config.listen = network.listen_for_commands(self.listen, &self.commands)?;
        config.rpc_listen = network.listen_for_commands(self.rpc_listen, &self.commands)?;
        config.dead_after = self.dead_after;
        config.superuser = self.superuser.unwrap_or(config.superuser);
        config.groups = self.group;
        config.lease_soft_limit = self.lease_soft_limit;
        config.lease_hard_limit = self.lease_hard_limit;
        config.trash_keep = self.trash_keep;
        config.audit_size = self.audit_size;
        config.block_token_ttl = self.block_token_ttl;
        config.max_feature_level = FeatureLevel(self.max_feature_level);
        let superuser = config.superuser.clone();
        let node = NameNode::start(config).await?;
        let client = Client::with_security([node.url().clone()], &superuser, &network.security)?;
        let node = node.mount(dfs_gateway::namenode_routes(&client));
        let endpoints =
            Endpoints::new(node.url(), &[("--listen", node.address()), ("--rpc-listen", node.rpc_address())]);
        Ok(Started { endpoints, serving: Box::pin(node.run().err_into()) })
    }
}
