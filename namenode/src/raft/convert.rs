//! Converts between openraft's types and our own records, so that no file or message depends on that library's layout.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use openraft::type_config::alias::{EntryOf, LeaderIdOf, LogIdOf, SnapshotMetaOf, VoteOf};
use openraft::vote::RaftLeaderId;
use openraft::{BasicNode, EntryPayload, StoredMembership};

use super::Types;
use crate::storage::records::raft::{Entry, LogId, Member, Membership, Payload, Position, Vote, Voters};
use crate::storage::records::{Empty, EncodedTransaction, known, unreadable};

type RaftMembership = openraft::Membership<u64, BasicNode>;

impl From<LogIdOf<Types>> for LogId {
    fn from(id: LogIdOf<Types>) -> Self {
        Self { term: id.leader_id.term, leader: id.leader_id.node_id, index: id.index }
    }
}

impl From<LogId> for LogIdOf<Types> {
    fn from(LogId { term, leader, index }: LogId) -> Self {
        Self::new(LeaderIdOf::<Types>::new(term, leader).to_committed(), index)
    }
}

impl From<VoteOf<Types>> for Vote {
    fn from(vote: VoteOf<Types>) -> Self {
        Self { term: vote.leader_id.term, candidate: vote.leader_id.node_id, committed: vote.committed }
    }
}

impl From<Vote> for VoteOf<Types> {
    fn from(Vote { term, candidate, committed }: Vote) -> Self {
        Self { leader_id: LeaderIdOf::<Types>::new(term, candidate), committed }
    }
}

impl From<&RaftMembership> for Membership {
    fn from(membership: &RaftMembership) -> Self {
        let voters = |ids: &BTreeSet<u64>| Voters { ids: ids.iter().copied().collect() };
        Self {
            configs: membership.get_joint_config().iter().map(voters).collect(),
            members: membership.nodes().map(|(&id, node)| Member { id, address: node.addr.clone() }).collect(),
        }
    }
}

impl TryFrom<Membership> for RaftMembership {
    type Error = io::Error;

    fn try_from(Membership { configs, members }: Membership) -> io::Result<Self> {
        let configs = configs.into_iter().map(|voters| voters.ids.into_iter().collect()).collect();
        let nodes = members.into_iter().map(|member| (member.id, BasicNode::new(member.address)));
        Self::new(configs, nodes.collect::<BTreeMap<_, _>>()).map_err(unreadable)
    }
}

impl From<&EntryOf<Types>> for Entry {
    fn from(entry: &EntryOf<Types>) -> Self {
        let payload = match &entry.payload {
            EntryPayload::Blank => Payload::Blank(Empty {}),
            EntryPayload::Normal(transaction) => Payload::Transaction(transaction.0.clone()),
            EntryPayload::Membership(membership) => Payload::Membership(membership.into()),
        };
        Self { id: entry.log_id.into(), payload: Some(payload) }
    }
}

pub(super) fn raft_entry(Entry { id, payload }: Entry) -> io::Result<EntryOf<Types>> {
    let payload = match known(payload)? {
        Payload::Blank(_) => EntryPayload::Blank,
        Payload::Transaction(bytes) => EntryPayload::Normal(EncodedTransaction(bytes)),
        Payload::Membership(membership) => EntryPayload::Membership(membership.try_into()?),
    };
    Ok(openraft::Entry { log_id: id.into(), payload })
}

impl From<&SnapshotMetaOf<Types>> for Position {
    fn from(meta: &SnapshotMetaOf<Types>) -> Self {
        Self {
            last: meta.last_log_id.map(Into::into),
            membership_entry: meta.last_membership.log_id().map(Into::into),
            membership: meta.last_membership.membership().into(),
        }
    }
}

impl TryFrom<Position> for SnapshotMetaOf<Types> {
    type Error = io::Error;

    fn try_from(Position { last, membership_entry, membership }: Position) -> io::Result<Self> {
        let last_membership = StoredMembership::new(membership_entry.map(Into::into), membership.try_into()?);
        Ok(Self { last_log_id: last.map(Into::into), last_membership })
    }
}
