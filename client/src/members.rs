//! The cluster's NameNodes. Anyone may list them, and a superuser may change them.

use std::time::Duration;

use dfs_types::calls::members::{AddNameNode, HandOver, Introduction, Member, RemoveNameNode};
use dfs_types::{Error, NameNodeId, Result};
use futures::future::join_all;
use tokio::time::timeout;
use url::Url;

use crate::Client;

const INTRODUCE_TIMEOUT: Duration = Duration::from_secs(3);

/// A member of the NameNode group, and its own status if it answers.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NameNodeReport {
    pub member: Member,
    pub answer: Option<Introduction>,
}

impl Client {
    /// Every member, in the order of their addresses. This needs no leader, only one NameNode that answers.
    pub async fn namenodes(&self) -> Result<Vec<NameNodeReport>> {
        let answers = join_all(self.namenode_urls().into_iter().map(|url| self.introduce(url))).await;
        let best = answers.iter().flatten().max_by_key(|answer| (answer.leads, answer.term, answer.applied));
        let mut members = match best {
            Some(best) => best.members.clone(),
            None => answers[0].clone()?.members,
        };
        members.sort_by(|one, other| one.url.cmp(&other.url));
        let report = async |member: Member| {
            let answer = match answers.iter().flatten().find(|answer| answer.id == member.id) {
                Some(known) => Some(known.clone()),
                None => self.introduce(member.url.clone()).await.ok().filter(|answer| answer.id == member.id),
            };
            NameNodeReport { member, answer }
        };
        Ok(join_all(members.into_iter().map(report)).await)
    }

    /// Makes the waiting NameNode at `url` a member, in place of any that was there before, or records the new
    /// address of one that has moved. After [`Error::TryAgain`] it is still being sent the namespace: call again.
    pub async fn add_namenode(&self, url: Url) -> Result<()> {
        self.call(&AddNameNode { url }).await
    }

    /// Takes a member out of the group for good, unless the others would be left without a majority.
    pub async fn remove_namenode(&self, id: NameNodeId) -> Result<()> {
        self.call(&RemoveNameNode { id }).await
    }

    /// Makes a member the leader, without the pause of an election.
    pub async fn hand_over(&self, to: NameNodeId) -> Result<()> {
        self.call(&HandOver { to }).await
    }

    async fn introduce(&self, url: Url) -> Result<Introduction> {
        let timed_out =
            Error::Unreachable { address: url.origin().ascii_serialization(), reason: "no answer came".into() };
        timeout(INTRODUCE_TIMEOUT, self.known_namenodes().introduce(&url)).await.unwrap_or(Err(timed_out))
    }
}
