//! The clients. Each tells the ledger what may happen before a call, and what has happened after it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{Scope, ScopedJoinHandle, sleep};
use std::time::Duration;

use dfs_client::{Client, CreateOptions, FileWriter, Result};
use fastrand::Rng;

use super::ledger::{File, Ledger, Presence};
use super::log;
use crate::wait::block_on;

/// Small, so that a fault often falls on the edge of a block.
const BLOCK_BYTES: usize = 8 << 10;
/// An appender moves on to a new file past this length, so that reads stay quick.
const MAX_LOG: usize = 8 * BLOCK_BYTES;
/// Keeps a worker whose calls fail at once from spinning.
const REST: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy)]
pub(super) enum Trade {
    Writer,
    Appender,
    Reader,
}

pub(super) struct Crew<'a> {
    client: Client,
    ledger: &'a Ledger,
    trades: &'a [Trade],
    /// One count for each worker.
    pub(super) successes: Vec<AtomicU64>,
    dismissed: AtomicBool,
}

/// Stops the workers when it is dropped, even by a panic.
pub(super) struct Dismissal<'a>(&'a AtomicBool);

impl Drop for Dismissal<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl<'a> Crew<'a> {
    pub(super) fn new(client: Client, ledger: &'a Ledger, trades: &'a [Trade]) -> Self {
        let successes = trades.iter().map(|_| AtomicU64::new(0)).collect();
        Self { client, ledger, trades, successes, dismissed: AtomicBool::new(false) }
    }

    pub(super) fn start<'s>(&'s self, scope: &'s Scope<'s, '_>, random: &mut Rng) -> Vec<ScopedJoinHandle<'s, ()>> {
        let start = |(&trade, successes)| {
            let worker = Worker { client: &self.client, ledger: self.ledger, random: random.fork(), own: None };
            scope.spawn(move || self.employ(worker, trade, successes))
        };
        self.trades.iter().zip(&self.successes).map(start).collect()
    }

    pub(super) fn dismissal(&self) -> Dismissal<'_> {
        Dismissal(&self.dismissed)
    }

    fn employ(&self, mut worker: Worker, trade: Trade, successes: &AtomicU64) {
        while !self.dismissed.load(Ordering::Relaxed) {
            let outcome = match trade {
                Trade::Writer => block_on(worker.write()),
                Trade::Appender => block_on(worker.append()),
                Trade::Reader => block_on(worker.read()),
            };
            if let Err(error) = outcome {
                log(format_args!("{trade:?}: {error}"));
                sleep(REST);
            } else {
                successes.fetch_add(1, Ordering::Relaxed);
            }
        }
    }
}

struct Worker<'a> {
    client: &'a Client,
    ledger: &'a Ledger,
    random: Rng,
    /// The last file that it made. No other worker changes it.
    own: Option<File>,
}

impl Worker<'_> {
    /// Stores a whole file as `dfs put` does, and now and then deletes the one before.
    async fn write(&mut self) -> Result<()> {
        if let Some(file) = self.own.take().filter(|_| self.random.u8(..4) == 0) {
            self.ledger.amend(file, |promise| promise.presence = Presence::Possible);
            self.client.delete(&file.path(), false).await?;
            self.ledger.amend(file, |promise| promise.presence = Presence::Deleted);
        }
        let length = self.random.usize(..3 * BLOCK_BYTES);
        let file = self.ledger.enter(length);
        let mut writer = self.client.create(&file.path(), options().atomic(true)).await?;
        writer.write(file.bytes(0, length)).await?;
        writer.close().await?;
        self.ledger.amend(file, |promise| promise.presence = Presence::Promised);
        self.own = Some(file);
        Ok(())
    }

    /// Adds some flushed pieces to its log, and then closes it or, now and then, walks away as if it had crashed.
    async fn append(&mut self) -> Result<()> {
        let (file, mut writer) = self.open_log().await?;
        let mut length = self.client.status(&file.path()).await?.length as usize;
        let promise = self.ledger.promise(file);
        assert!((promise.shortest..=promise.longest).contains(&length), "{file:?} has {length} bytes: {promise:?}");
        for _ in 0..self.random.u8(1..8) {
            let end = length + self.random.usize(..BLOCK_BYTES / 2);
            self.ledger.amend(file, |promise| promise.longest = promise.longest.max(end));
            writer.write(file.bytes(length, end)).await?;
            if self.random.bool() {
                writer.hflush().await?
            } else {
                writer.hsync().await?
            }
            self.ledger.amend(file, |promise| promise.shortest = end);
            self.ledger.check(self.client, file).await.ok();
            length = end;
        }
        match self.random.u8(..16) {
            // It takes the file over once the lease has lapsed. That wait would keep it idle if it were common.
            0 => {}
            // The NameNode closes the file unasked.
            1..4 => self.own = None,
            _ => drop(writer.close().await?),
        }
        Ok(())
    }

    async fn open_log(&mut self) -> Result<(File, FileWriter)> {
        if let Some(file) = self.own.filter(|&file| self.ledger.promise(file).longest < MAX_LOG) {
            return Ok((file, self.client.append(&file.path()).await?));
        }
        let file = self.ledger.enter(0);
        let writer = self.client.create(&file.path(), options()).await?;
        self.ledger.amend(file, |promise| promise.presence = Presence::Promised);
        self.own = Some(file);
        Ok((file, writer))
    }

    async fn read(&mut self) -> Result<()> {
        let Some(file) = self.ledger.any_file(&mut self.random) else { return Ok(()) };
        self.ledger.check(self.client, file).await.map(drop)
    }
}

fn options() -> CreateOptions {
    CreateOptions::default().block_size(BLOCK_BYTES as u64)
}
