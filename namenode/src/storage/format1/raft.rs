//! Format 1's Raft records, in the layout that openraft 0.10.0-alpha.37 gave them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::edits::Edit;
use crate::storage::records::raft::{self as new, LogRecordKind};
use crate::storage::records::{Empty, EncodedTransaction};

/// The id of a NameNode whose log was created without one.
const UNNAMED_VOTER: u64 = 1;

#[derive(Deserialize)]
pub(super) enum Record {
    Entry(LogId, Box<Payload>),
    Vote { term: u64, candidate: u64, committed: bool },
    TruncateAfter(Option<LogId>),
    Purge(LogId),
    Identity(u64),
}

#[derive(Deserialize)]
pub(super) struct LogId {
    term: u64,
    leader: u64,
    index: u64,
}

#[derive(Deserialize)]
pub(super) enum Payload {
    Blank,
    Edit(Box<Edit>),
    Membership(Membership),
}

#[derive(Deserialize)]
pub(super) struct Membership {
    configs: Vec<BTreeSet<u64>>,
    addresses: BTreeMap<u64, String>,
}

#[derive(Deserialize)]
pub(super) struct Position {
    last: Option<LogId>,
    membership_entry: Option<LogId>,
    membership: Membership,
}

/// What a log holds once all its records are replayed.
#[derive(Default)]
pub(super) struct Log {
    identity: Option<u64>,
    vote: Option<new::Vote>,
    purged: Option<new::LogId>,
    entries: BTreeMap<u64, (LogId, Box<Payload>)>,
}

impl Log {
    pub(super) fn replay(&mut self, record: Record) {
        match record {
            Record::Entry(id, payload) => drop(self.entries.insert(id.index, (id, payload))),
            Record::Vote { term, candidate, committed } => self.vote = Some(new::Vote { term, candidate, committed }),
            Record::TruncateAfter(last) => drop(self.entries.split_off(&last.map_or(0, |last| last.index + 1))),
            Record::Purge(last) => self.purge(last.into()),
            Record::Identity(id) => self.identity = Some(id),
        }
    }

    pub(super) fn purge(&mut self, last: new::LogId) {
        self.entries = self.entries.split_off(&(last.index + 1));
        self.purged = Some(last);
    }

    pub(super) fn purged_index(&self) -> Option<u64> {
        self.purged.as_ref().map(|last| last.index)
    }

    /// The records that go before the entries.
    pub(super) fn head(&self) -> Vec<LogRecordKind> {
        let is_used = self.vote.is_some() || !self.entries.is_empty();
        let head = [
            self.identity.or(is_used.then_some(UNNAMED_VOTER)).map(LogRecordKind::Identity),
            self.vote.clone().map(LogRecordKind::Vote),
            self.purged.clone().map(LogRecordKind::Purge),
        ];
        head.into_iter().flatten().collect()
    }

    pub(super) fn into_entries(
        self,
        mut convert: impl FnMut(Edit) -> EncodedTransaction,
    ) -> impl Iterator<Item = new::Entry> {
        self.entries.into_values().map(move |(id, payload)| {
            let payload = match *payload {
                Payload::Blank => new::Payload::Blank(Empty {}),
                Payload::Edit(edit) => new::Payload::Transaction(convert(*edit).0),
                Payload::Membership(membership) => new::Payload::Membership(membership.into()),
            };
            new::Entry { id: id.into(), payload: Some(payload) }
        })
    }
}

impl From<LogId> for new::LogId {
    fn from(LogId { term, leader, index }: LogId) -> Self {
        Self { term, leader, index }
    }
}

impl From<Membership> for new::Membership {
    fn from(Membership { configs, addresses }: Membership) -> Self {
        Self {
            configs: configs.into_iter().map(|ids| new::Voters { ids: ids.into_iter().collect() }).collect(),
            members: addresses.into_iter().map(|(id, address)| new::Member { id, address }).collect(),
        }
    }
}

impl From<Position> for new::Position {
    fn from(Position { last, membership_entry, membership }: Position) -> Self {
        Self {
            last: last.map(Into::into),
            membership_entry: membership_entry.map(Into::into),
            membership: membership.into(),
        }
    }
}
