//! Membership and leadership of the NameNode group. Only a superuser may change either.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::NameNodeId;
use crate::version::ServerVersion;

crate::calls! {
    for Users;
    "introduce": Introduce => Introduction,
    "add-namenode": AddNameNode => (),
    "remove-namenode": RemoveNameNode => (),
    "hand-over": HandOver => (),
}

/// Asks a NameNode for its status. Followers answer it too, from their local state.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Introduce {}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Introduction {
    pub id: NameNodeId,
    /// Whether it is the leader, and serves calls.
    pub leads: bool,
    pub term: u64,
    /// The index of the last log entry that it has applied.
    pub applied: u64,
    /// Empty until it has bootstrapped or joined a group.
    pub members: Vec<Member>,
    /// Its `--peers`.
    pub peers: Vec<Url>,
    #[serde(default)]
    pub version: ServerVersion,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub id: NameNodeId,
    pub url: Url,
    /// A new member has no vote until it has caught up.
    pub votes: bool,
}

/// Makes the NameNode at `url` a voting member, in place of any that was there before. For one that is a member
/// already, it records the address. Ask again after [`TryAgain`](crate::Error::TryAgain): the copying goes on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AddNameNode {
    pub url: Url,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RemoveNameNode {
    pub id: NameNodeId,
}

/// Makes a member the leader.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HandOver {
    pub to: NameNodeId,
}
