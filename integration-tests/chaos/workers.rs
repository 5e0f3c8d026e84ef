//! The workload's clients. Each records in the model what may happen before a call, and what has happened after it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{Scope, ScopedJoinHandle, sleep};
use std::time::Duration;

use dfs_client::{Client, CreateOptions, FileWriter, Result};
use fastrand::Rng;

use super::log;
use super::model::{File, Model, Presence};
use crate::wait::block_on;

/// Small, so that a fault often falls on the edge of a block.
const BLOCK_BYTES: usize = 8 << 10;
/// An appender moves on to a new file past this length, so that reads stay quick.
const MAX_LOG_BYTES: usize = 8 * BLOCK_BYTES;
/// Keeps a worker whose calls fail at once from spinning.
const ERROR_BACKOFF: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy)]
pub(super) enum Role {
    Writer,
    Appender,
    Reader,
}

pub(super) struct Workload<'a> {
    client: Client,
    model: &'a Model,
    roles: &'a [Role],
    /// One count for each worker.
    pub(super) successes: Vec<AtomicU64>,
    stopped: AtomicBool,
}

/// Stops the workers when it is dropped, even by a panic.
pub(super) struct StopGuard<'a>(&'a AtomicBool);

impl Drop for StopGuard<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl<'a> Workload<'a> {
    pub(super) fn new(client: Client, model: &'a Model, roles: &'a [Role]) -> Self {
        let successes = roles.iter().map(|_| AtomicU64::new(0)).collect();
        Self { client, model, roles, successes, stopped: AtomicBool::new(false) }
    }

    pub(super) fn start<'s>(&'s self, scope: &'s Scope<'s, '_>, random: &mut Rng) -> Vec<ScopedJoinHandle<'s, ()>> {
        let start = |(&role, successes)| {
            let worker = Worker { client: &self.client, model: self.model, random: random.fork(), last_file: None };
            scope.spawn(move || self.run_worker(worker, role, successes))
        };
        self.roles.iter().zip(&self.successes).map(start).collect()
    }

    pub(super) fn stop_guard(&self) -> StopGuard<'_> {
        StopGuard(&self.stopped)
    }

    fn run_worker(&self, mut worker: Worker, role: Role, successes: &AtomicU64) {
        while !self.stopped.load(Ordering::Relaxed) {
            let outcome = match role {
                Role::Writer => block_on(worker.write()),
                Role::Appender => block_on(worker.append()),
                Role::Reader => block_on(worker.read()),
            };
            if let Err(error) = outcome {
                log(format_args!("{role:?}: {error}"));
                sleep(ERROR_BACKOFF);
            } else {
                successes.fetch_add(1, Ordering::Relaxed);
            }
        }
    }
}

struct Worker<'a> {
    client: &'a Client,
    model: &'a Model,
    random: Rng,
    /// The last file that it made. No other worker changes it.
    last_file: Option<File>,
}

impl Worker<'_> {
    /// Stores a whole file as `dfs put` does, and now and then deletes the one before.
    async fn write(&mut self) -> Result<()> {
        if let Some(file) = self.last_file.take().filter(|_| self.random.u8(..4) == 0) {
            self.model.update(file, |expectation| expectation.presence = Presence::Possible);
            self.client.delete(&file.path(), false).await?;
            self.model.update(file, |expectation| expectation.presence = Presence::Deleted);
        }
        let length = self.random.usize(..3 * BLOCK_BYTES);
        let file = self.model.add_file(length);
        let mut writer = self.client.create(&file.path(), options().atomic(true)).await?;
        writer.write(file.bytes(0, length)).await?;
        writer.close().await?;
        self.model.update(file, |expectation| expectation.presence = Presence::Acknowledged);
        self.last_file = Some(file);
        Ok(())
    }

    /// Appends and flushes a few chunks, and then closes the file or, now and then, abandons it as a crashed writer
    /// would.
    async fn append(&mut self) -> Result<()> {
        let (file, mut writer) = self.open_log().await?;
        let mut length = self.client.status(&file.path()).await?.length as usize;
        let expectation = self.model.expectation(file);
        assert!(
            (expectation.min_length..=expectation.max_length).contains(&length),
            "{file:?} has {length} bytes: {expectation:?}"
        );
        for _ in 0..self.random.u8(1..8) {
            let end = length + self.random.usize(..BLOCK_BYTES / 2);
            self.model.update(file, |expectation| expectation.max_length = expectation.max_length.max(end));
            writer.write(file.bytes(length, end)).await?;
            if self.random.bool() {
                writer.hflush().await?
            } else {
                writer.hsync().await?
            }
            self.model.update(file, |expectation| expectation.min_length = end);
            self.model.check(self.client, file).await.ok();
            length = end;
        }
        match self.random.u8(..16) {
            // Abandon the file, and append again once the lease has expired. Rare, because that wait leaves the worker
            // idle.
            0 => {}
            // Abandon the file for good. The NameNode closes it at the hard limit.
            1..4 => self.last_file = None,
            _ => drop(writer.close().await?),
        }
        Ok(())
    }

    async fn open_log(&mut self) -> Result<(File, FileWriter)> {
        if let Some(file) = self.last_file.filter(|&file| self.model.expectation(file).max_length < MAX_LOG_BYTES) {
            return Ok((file, self.client.append(&file.path()).await?));
        }
        let file = self.model.add_file(0);
        let writer = self.client.create(&file.path(), options()).await?;
        self.model.update(file, |expectation| expectation.presence = Presence::Acknowledged);
        self.last_file = Some(file);
        Ok((file, writer))
    }

    async fn read(&mut self) -> Result<()> {
        let Some(file) = self.model.any_file(&mut self.random) else { return Ok(()) };
        self.model.check(self.client, file).await.map(drop)
    }
}

fn options() -> CreateOptions {
    CreateOptions::default().block_size(BLOCK_BYTES as u64)
}
