//! Raft's log and vote. Entries since the last checkpoint are read from memory, while `log_writer` makes them durable.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::sync::Arc;

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::{EntryPayload, LogState, RaftLogReader};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Types;
use super::convert::raft_entry;
use super::log_writer::{LogWriter, Write, stopped};
use super::messages::BATCH_BYTES;
use crate::storage::records::known;
use crate::storage::records::raft::{LogRecord, LogRecordKind, TruncateAfter};
use crate::storage::{DataDir, LogFile, frame};

/// Nine digits: small enough to store in every entry, and for an operator to type.
pub(super) fn new_id() -> u64 {
    fastrand::u64(300_000_000..1_000_000_000)
}

#[derive(Debug, Default)]
struct Contents {
    identity: Option<u64>,
    vote: Option<VoteOf<Types>>,
    purged: Option<LogIdOf<Types>>,
    entries: BTreeMap<u64, EntryOf<Types>>,
}

impl Contents {
    fn apply(&mut self, record: LogRecord) -> io::Result<()> {
        match known(record.kind)? {
            LogRecordKind::Entry(entry) => drop(self.entries.insert(entry.id.index, raft_entry(entry)?)),
            LogRecordKind::Identity(id) => self.identity = Some(id),
            LogRecordKind::Vote(vote) => self.vote = Some(vote.into()),
            LogRecordKind::TruncateAfter(TruncateAfter { last }) => {
                self.entries.split_off(&last.map_or(0, |last| last.index + 1));
            }
            LogRecordKind::Purge(last) => self.purge(last.into()),
        }
        Ok(())
    }

    fn purge(&mut self, last: LogIdOf<Types>) {
        self.entries = self.entries.split_off(&(last.index + 1));
        self.purged = Some(last);
    }

    fn records(&self) -> Vec<LogRecord> {
        let head = [
            self.identity.map(LogRecordKind::Identity),
            self.vote.map(|vote| LogRecordKind::Vote(vote.into())),
            self.purged.map(|last| LogRecordKind::Purge(last.into())),
        ];
        let entries = self.entries.values().map(|entry| LogRecordKind::Entry(entry.into()));
        head.into_iter().flatten().chain(entries).map(Into::into).collect()
    }
}

#[derive(Clone)]
pub(super) struct Log {
    contents: Arc<Mutex<Contents>>,
    pub(super) writer: LogWriter,
}

impl Log {
    /// Blocks while it reads the file.
    pub(super) fn open(dir: Arc<DataDir>) -> io::Result<Self> {
        let mut contents = Contents::default();
        let file = LogFile::open(dir, |record| contents.apply(record))?;
        Ok(Self { contents: Arc::new(Mutex::new(contents)), writer: LogWriter::start(file)? })
    }

    /// This member's id. A new log gets a new id, so that a member that lost its disk cannot vote twice in a term.
    pub(super) async fn identity(&self) -> io::Result<u64> {
        if let Some(id) = self.contents.lock().identity {
            return Ok(id);
        }
        let id = new_id();
        self.write_and_wait(self.apply_and_encode([LogRecordKind::Identity(id)])?).await?;
        Ok(id)
    }

    pub(super) fn purged(&self) -> Option<LogIdOf<Types>> {
        self.contents.lock().purged
    }

    fn apply_and_encode(&self, records: impl IntoIterator<Item = LogRecordKind>) -> io::Result<Write> {
        let mut contents = self.contents.lock();
        let mut encoded = Vec::new();
        for record in records.into_iter().map(LogRecord::from) {
            frame::push(&mut encoded, &record);
            contents.apply(record)?;
        }
        Ok(Write::Append(encoded))
    }

    async fn write_and_wait(&self, write: Write) -> io::Result<()> {
        let (done, outcome) = oneshot::channel();
        self.writer.submit(write, Box::new(|result| drop(done.send(result))))?;
        outcome.await.map_err(|_| stopped())?
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<EntryOf<Types>>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let contents = self.contents.lock();
        let onwards = contents.entries.range((range.start_bound(), std::ops::Bound::Unbounded));
        Ok(onwards.take_while(|(index, _)| range.contains(index)).map(|(_, entry)| entry.clone()).collect())
    }

    /// What goes in one message: at least one entry, and no more once it is full.
    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<EntryOf<Types>>> {
        let contents = self.contents.lock();
        let mut entries = Vec::new();
        let mut bytes = 0;
        for (_, entry) in contents.entries.range(start..).take_while(|&(&index, _)| index < end) {
            if let EntryPayload::Normal(transaction) = &entry.payload {
                bytes += transaction.0.len();
            }
            if bytes > BATCH_BYTES && !entries.is_empty() {
                break;
            }
            entries.push(entry.clone());
        }
        Ok(entries)
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        Ok(self.contents.lock().vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let contents = self.contents.lock();
        let last = contents.entries.last_key_value().map(|(_, entry)| entry.log_id);
        Ok(LogState { last_purged_log_id: contents.purged, last_log_id: last.or(contents.purged) })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        self.write_and_wait(self.apply_and_encode([LogRecordKind::Vote((*vote).into())])?).await
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = EntryOf<Types>> + Send,
        I::IntoIter: Send,
    {
        let write = self.apply_and_encode(entries.into_iter().map(|entry| LogRecordKind::Entry((&entry).into())))?;
        self.writer.submit(write, Box::new(|result| flushed.io_completed(result)))
    }

    async fn truncate_after(&mut self, last: Option<LogIdOf<Types>>) -> io::Result<()> {
        let record = LogRecordKind::TruncateAfter(TruncateAfter { last: last.map(Into::into) });
        self.write_and_wait(self.apply_and_encode([record])?).await
    }

    /// Few entries remain after a checkpoint, so the file is rewritten.
    async fn purge(&mut self, last: LogIdOf<Types>) -> io::Result<()> {
        let records = {
            let mut contents = self.contents.lock();
            contents.purge(last);
            contents.records()
        };
        // Nothing depends on when this is durable, and a failure reaches Raft with the next write.
        self.writer.submit(Write::Rewrite(records), Box::new(drop))
    }
}
