//! Reads format 1, which commit 6d0ef13 wrote. Only the migration and the restore of a backup use it.
//!
//! That log holds requests, refused ones too, so [`rules`] judges them again exactly as that commit did. Each entry
//! becomes one entry of format 2 with the same log id. Members whose logs agreed before therefore agree afterwards,
//! wherever their checkpoints lie and whatever was committed.
//!
//! Everything here is frozen. The recordings in `integration-tests/stored` pin it.

mod checkpoint;
mod edits;
mod raft;
mod retry_cache;
mod rules;

use std::collections::{BTreeSet, VecDeque};
use std::io::{self, Read};

use serde::Deserialize;

use self::edits::{Edit, RequestId};
use self::rules::{Refusal, Replay};
use super::checkpoint_file::{for_each_frame, next_frame};
use super::records::raft::{LogId, LogRecord, LogRecordKind, Position};
use super::records::{EncodedTransaction, unreadable};
use super::{damaged, log_file};
use crate::namespace::{Namespace, Transaction};

pub(super) const FORMAT: u32 = 1;
const RETRY_CACHE_ENTRIES: usize = 65_536;
const RETRY_CACHE_MILLIS: u64 = 10 * 60 * 1000;

/// A namespace as format 1 had it after some entry.
#[derive(Default)]
pub(super) struct Converter {
    namespace: Namespace,
    /// The last entry that the checkpoint includes.
    checkpointed: Option<LogId>,
    /// Format 1's retry cache, which held refusals too.
    answered: BTreeSet<RequestId>,
    oldest_first: VecDeque<(u64, RequestId)>,
}

pub(super) fn read_backup(source: &mut impl Read) -> io::Result<Namespace> {
    read_namespace(source).map(|converter| converter.namespace)
}

pub(super) fn read_checkpoint(source: &mut impl Read) -> io::Result<(Position, Converter)> {
    let position: raft::Position = postcard::from_bytes(&next_frame(source)?).map_err(unreadable)?;
    let position = Position::from(position);
    let converter = Converter { checkpointed: position.last.clone(), ..read_namespace(source)? };
    Ok((position, converter))
}

fn read_namespace(source: &mut impl Read) -> io::Result<Converter> {
    let mut loader = checkpoint::Loader::default();
    for_each_frame(source, |payload| for_each_record(payload, |record| loader.load(record).map_err(damaged)))?;
    loader.finish().map_err(damaged)
}

fn for_each_record<'a, R: Deserialize<'a>>(
    mut payload: &'a [u8],
    mut visit: impl FnMut(R) -> io::Result<()>,
) -> io::Result<()> {
    while !payload.is_empty() {
        let (record, rest) = postcard::take_from_bytes(payload).map_err(unreadable)?;
        visit(record)?;
        payload = rest;
    }
    Ok(())
}

impl Converter {
    pub(super) fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    /// The records of the new log, or `None` if the old one continues a checkpoint that is missing.
    pub(super) fn convert_log(&mut self, bytes: &[u8]) -> io::Result<Option<Vec<LogRecord>>> {
        let mut log = raft::Log::default();
        let mut replay = |record| {
            log.replay(record);
            Ok(())
        };
        log_file::decode(bytes, |payload| for_each_record(payload, &mut replay))?;
        if log.purged_index() > self.checkpointed.as_ref().map(|last| last.index) {
            return Ok(None);
        }
        // Entries that the checkpoint covers cannot be judged without the state before them, so they are dropped.
        if let Some(last) = self.checkpointed.clone() {
            log.purge(last);
        }
        let mut records = log.head();
        records.extend(log.into_entries(|edit| EncodedTransaction::new(self.convert(edit))).map(LogRecordKind::Entry));
        Ok(Some(records.into_iter().map(Into::into).collect()))
    }

    /// Judges an edit, and applies what comes of it. A refused edit still frees a batch of what was deleted.
    fn convert(&mut self, Edit { request, user, at, change }: Edit) -> Transaction {
        let mut transaction = Transaction { at, ..Transaction::default() };
        if self.answered.contains(&request) {
            return transaction;
        }
        let mut replay = Replay::new(&self.namespace, &user, at);
        let result = replay.execute(change);
        if result.is_err() {
            replay = Replay::new(&self.namespace, &user, at);
        }
        transaction.mutations = replay.finish();
        if result != Err(Refusal::TryAgain) {
            transaction.replies_to_evict = self.remember(request, at);
            transaction.reply = result.ok().map(|outcome| (request.into(), outcome));
        }
        self.namespace.apply(transaction.clone());
        transaction
    }

    /// Returns how many accepted edits that evicts.
    fn remember(&mut self, request: RequestId, now: u64) -> usize {
        let mut replies_to_evict = 0;
        while let Some(&(at, oldest)) = self.oldest_first.front()
            && (self.oldest_first.len() >= RETRY_CACHE_ENTRIES || now.saturating_sub(at) > RETRY_CACHE_MILLIS)
        {
            self.oldest_first.pop_front();
            self.answered.remove(&oldest);
            replies_to_evict += usize::from(self.namespace.retry_cache().get(oldest.into()).is_some());
        }
        self.oldest_first.push_back((now, request));
        self.answered.insert(request);
        replies_to_evict
    }
}
