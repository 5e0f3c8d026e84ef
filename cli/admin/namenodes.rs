//! `dfs admin namenodes`.

use anyhow::{Context, ensure};
use dfs_client::{Client, Error, NameNodeReport};
use serde_json::json;
use url::Url;

use super::{ProgressLog, state_hashes};
use crate::connection::server_url;
use crate::table::print_table;
use crate::terminal::{print, print_json, print_stderr};

#[derive(clap::Args)]
pub(super) struct NameNodes {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print the resulting list as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show every NameNode, and which one leads; this is the default
    List,
    /// Add NameNodes that wait on an empty directory, or record the new address of one that has moved
    Add {
        #[arg(value_name = "URL", required = true, value_parser = server_url)]
        urls: Vec<Url>,
    },
    /// Take a NameNode out of the group for good
    Remove {
        /// Its address or id
        #[arg(value_name = "NAMENODE")]
        name: String,
    },
    /// Let another NameNode lead, as before the leader's restart
    HandOver {
        /// Its address or id [default: the follower that is furthest along]
        #[arg(value_name = "NAMENODE")]
        name: Option<String>,
    },
    /// Check that all NameNodes hold the same namespace, by a hash of each
    Verify,
}

impl NameNodes {
    pub(super) async fn run(self, client: &Client) -> anyhow::Result<()> {
        let action = self.action.unwrap_or(Action::List);
        let is_change = !matches!(action, Action::List);
        match action {
            Action::List => {}
            Action::Verify => return state_hashes::verify(client, self.json).await,
            Action::Add { urls } => {
                for url in urls {
                    add(client, url).await?;
                }
            }
            Action::Remove { name } => client.remove_namenode(find_namenode(client, &name).await?.member.id).await?,
            Action::HandOver { name: Some(name) } => {
                client.hand_over(find_namenode(client, &name).await?.member.id).await?
            }
            Action::HandOver { name: None } => {
                client.hand_over(most_up_to_date_follower(client).await?.member.id).await?
            }
        }
        if is_change {
            // Only a leader answers this call, so the list below shows the new leader.
            client.cluster().await?;
        }
        let namenodes = client.namenodes().await?;
        if self.json { print_json(&namenodes.iter().map(as_json).collect::<Vec<_>>()) } else { show(&namenodes) }
    }
}

/// Adds a NameNode to the Raft group, and waits until it has copied the namespace.
pub(crate) async fn add(client: &Client, url: Url) -> anyhow::Result<()> {
    let mut progress_log = ProgressLog::default();
    loop {
        match client.add_namenode(url.clone()).await {
            Err(Error::TryAgain { reason }) => progress_log.update(format!("Waiting: {reason}")),
            outcome => return Ok(outcome?),
        }
    }
}

async fn find_namenode(client: &Client, name: &str) -> anyhow::Result<NameNodeReport> {
    let url = server_url(name).ok();
    let is_match = |node: &NameNodeReport| node.member.id.to_string() == name || Some(&node.member.url) == url.as_ref();
    let found = client.namenodes().await?.into_iter().find(is_match);
    found.with_context(|| format!("no NameNode has the address or id {name:?}; `dfs admin namenodes` lists them"))
}

async fn most_up_to_date_follower(client: &Client) -> anyhow::Result<NameNodeReport> {
    let followers = client.namenodes().await?.into_iter().filter(|node| role(node) == "follower");
    followers.max_by_key(applied).context("no other NameNode answers, so none can take over")
}

fn role(node: &NameNodeReport) -> &'static str {
    match &node.answer {
        None => "unreachable",
        Some(answer) if answer.leads => "leader",
        Some(_) if node.member.votes => "follower",
        Some(_) => "joining",
    }
}

fn applied(node: &NameNodeReport) -> Option<u64> {
    node.answer.as_ref().map(|answer| answer.applied)
}

fn term(node: &NameNodeReport) -> Option<u64> {
    node.answer.as_ref().map(|answer| answer.term)
}

fn address(node: &NameNodeReport) -> String {
    node.member.url.origin().ascii_serialization()
}

fn as_json(node: &NameNodeReport) -> serde_json::Value {
    let (id, votes) = (node.member.id, node.member.votes);
    json!({"id": id, "url": address(node), "role": role(node), "votes": votes, "term": term(node), "applied": applied(node)})
}

fn show(namenodes: &[NameNodeReport]) -> anyhow::Result<()> {
    ensure!(!namenodes.is_empty(), "these NameNodes have not formed a group yet; their logs say what they wait for");
    let number = |known: Option<u64>| known.map_or_else(|| "-".to_owned(), |number| number.to_string());
    let row = |node: &NameNodeReport| {
        [address(node), role(node).to_owned(), number(term(node)), number(applied(node)), node.member.id.to_string()]
    };
    print_table(["NAMENODE", "ROLE", "TERM", "APPLIED", "ID"], 2..=3, namenodes.iter().map(row))?;
    let voters = namenodes.iter().filter(|node| node.member.votes);
    let all = voters.clone().count();
    let up = voters.filter(|node| node.answer.is_some()).count();
    let quorum = all / 2 + 1;
    match up.checked_sub(quorum) {
        Some(spare) => print(format_args!("{up} of {all} answer, and the cluster can lose {spare} more."))?,
        None => print_stderr(format_args!("{up} of {all} answer. The cluster serves again once {quorum} do.")),
    }
    Ok(())
}
