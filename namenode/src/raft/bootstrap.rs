//! How NameNodes that were started with the same `--peers` find each other, and become a group.
//!
//! A group is bootstrapped only when every peer answers and none has belonged to one. So a member that comes back with
//! an empty disk never starts a second filesystem: it waits to be added.

use std::collections::{BTreeMap, BTreeSet};

use dfs_net::Backoff;
use dfs_types::Result;
use dfs_types::calls::members::Introduction;
use futures::future::join_all;
use openraft::BasicNode;
use openraft::errors::RaftError;
use url::Url;

use super::{Journal, fatal};

impl Journal {
    /// Returns once this NameNode is a member and has reached every peer.
    pub(crate) async fn bootstrap(&self, peers: &[Url]) -> Result<()> {
        join_all(peers.iter().map(|url| self.until_introduced(url))).await;
        let mut backoff = Backoff::PEER;
        let mut warned = String::new();
        while self.membership().nodes().next().is_none() {
            let answers = join_all(peers.iter().map(|url| self.until_introduced(url))).await;
            match initial_members(self.id(), peers, &answers) {
                // Only the lowest id initializes the group. Two would compete for votes.
                Ok(members) if members.keys().next() == Some(&self.id()) => {
                    if let Err(RaftError::Fatal(error)) = self.raft.initialize(members).await {
                        return Err(fatal(error));
                    }
                }
                Err(reason) if backoff.is_capped() && reason != warned => {
                    tracing::warn!("{reason}");
                    warned = reason;
                }
                _ => {}
            }
            backoff.wait().await;
        }
        Ok(())
    }

    async fn until_introduced(&self, url: &Url) -> Introduction {
        let mut backoff = Backoff::PEER;
        let mut warned = false;
        loop {
            match self.network.introduce(url).await {
                Ok(introduction) => return introduction,
                Err(error) if backoff.is_capped() && !warned => {
                    warned = true;
                    tracing::warn!(peer = url.authority(), %error, "waiting for a NameNode in --peers");
                }
                Err(_) => {}
            }
            backoff.wait().await;
        }
    }
}

/// The members of the new group, or why it cannot be bootstrapped. `answers` are in the order of `peers`.
fn initial_members(own: u64, peers: &[Url], answers: &[Introduction]) -> Result<BTreeMap<u64, BasicNode>, String> {
    let introductions = || peers.iter().zip(answers);
    let Some((own_url, _)) = introductions().find(|(_, answer)| answer.id.0 == own) else {
        return Err("--peers must name this NameNode too".to_owned());
    };
    if answers.iter().any(|answer| !answer.members.is_empty()) {
        let command = format!("dfs admin namenodes add {}", own_url.authority());
        return Err(format!("the other NameNodes hold a filesystem already; `{command}` adds this one to them"));
    }
    if let Some((url, _)) =
        introductions().find(|(_, answer)| BTreeSet::from_iter(&answer.peers) != BTreeSet::from_iter(peers))
    {
        return Err(format!("{} has other --peers; give every NameNode the same", url.authority()));
    }
    let members: BTreeMap<_, _> = introductions().map(|(url, answer)| (answer.id.0, BasicNode::new(url))).collect();
    if members.len() < peers.len() {
        return Err("--peers names one NameNode twice".to_owned());
    }
    Ok(members)
}

#[cfg(test)]
mod tests {
    use dfs_types::NameNodeId;
    use dfs_types::calls::members::Member;

    use super::*;

    #[test]
    fn a_group_is_bootstrapped_only_by_new_namenodes_that_agree_on_it() {
        let peers: Vec<Url> = ["http://a", "http://b", "http://c"].map(|url| url.parse().unwrap()).into();
        let answers = [7, 8, 9].map(|id| {
            let peers = peers.iter().rev().cloned().collect();
            Introduction {
                id: NameNodeId(id),
                leads: false,
                term: 0,
                applied: 0,
                members: Vec::new(),
                peers,
                version: Default::default(),
            }
        });
        assert_eq!(initial_members(8, &peers, &answers).unwrap()[&9].addr, "http://c/");

        let reason = |own, change: &dyn Fn(&mut Introduction)| {
            let mut answers = answers.clone();
            change(&mut answers[2]);
            initial_members(own, &peers, &answers).unwrap_err()
        };
        let member = Member { id: NameNodeId(9), url: peers[2].clone(), votes: true };
        assert!(reason(8, &|answer| answer.members.push(member.clone())).contains("namenodes add b`"));
        assert!(reason(8, &|answer| answer.peers.truncate(2)).contains("c has other --peers"));
        assert!(reason(8, &|answer| answer.id = NameNodeId(7)).contains("twice"));
        assert!(reason(6, &|_| {}).contains("this NameNode too"));
    }
}
