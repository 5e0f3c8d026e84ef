//! Writers, appenders and readers. Each records in the model what may happen before a call, and what has after it.

use dfs_client::{Client, CreateOptions, Error, FileWriter, Result};
use fastrand::Rng;

use super::Worker;
use super::model::{File, Model, Presence};
use crate::wait::block_on;

/// Small, so that a fault often falls on the edge of a block.
const BLOCK_BYTES: usize = 8 << 10;
/// An appender moves on to a new file past this length, so that reads stay quick.
const MAX_LOG_BYTES: usize = 8 * BLOCK_BYTES;
/// A worker that has more files deletes one, so that a long run fits on small disks.
const MAX_FILES: usize = 20;

#[derive(Debug, Clone, Copy)]
pub(super) enum Activity {
    Write,
    Append,
    Read,
}

pub(super) struct FileWorker<'a> {
    activity: Activity,
    client: &'a Client,
    model: &'a Model,
    random: Rng,
    /// The files that it has made, and not deleted. No other worker changes them.
    files: Vec<File>,
    /// The file that it appends to.
    last_file: Option<File>,
}

impl Worker for FileWorker<'_> {
    fn name(&self) -> String {
        format!("{:?}", self.activity)
    }

    fn step(&mut self) -> Result<bool> {
        match self.activity {
            Activity::Write => block_on(self.write())?,
            Activity::Append => block_on(self.append())?,
            Activity::Read => block_on(self.read())?,
        }
        Ok(true)
    }
}

impl<'a> FileWorker<'a> {
    pub(super) fn new(activity: Activity, client: &'a Client, model: &'a Model, random: Rng) -> Self {
        Self { activity, client, model, random, files: Vec::new(), last_file: None }
    }

    async fn add_file(&mut self, length: usize) -> Result<File> {
        self.last_file = None;
        if self.files.len() >= MAX_FILES {
            let index = self.random.usize(..self.files.len());
            self.delete(self.files[index]).await?;
            self.files.swap_remove(index);
        }
        let file = self.model.add_file(length);
        self.files.push(file);
        Ok(file)
    }

    /// Reads the file first, so that deleting it hides no loss.
    async fn delete(&self, file: File) -> Result<()> {
        self.model.check(self.client, file).await?;
        let was_acknowledged = self.model.expectation(file).presence == Presence::Acknowledged;
        self.model.update(file, |expectation| expectation.presence = Presence::Possible);
        match self.client.delete(&file.path(), false).await {
            Ok(()) => self.model.update(file, |expectation| expectation.presence = Presence::Deleted),
            Err(Error::NotFound { .. }) => assert!(!was_acknowledged, "the deletion of {file:?} has acted twice"),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn write(&mut self) -> Result<()> {
        let length = self.random.usize(..3 * BLOCK_BYTES);
        store(self.client, self.model, self.add_file(length).await?).await.map(drop)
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
        let file = self.add_file(0).await?;
        let writer = self.client.create(&file.path(), options()).await?;
        self.model.update(file, |expectation| expectation.presence = Presence::Acknowledged);
        self.last_file = Some(file);
        Ok((file, writer))
    }

    async fn read(&mut self) -> Result<()> {
        let Some(file) = self.model.recent_file(&mut self.random) else { return Ok(()) };
        self.model.check(self.client, file).await.map(drop)
    }
}

/// Stores a whole file as `dfs put` does.
pub(super) async fn store(client: &Client, model: &Model, file: File) -> Result<File> {
    let mut writer = client.create(&file.path(), options().atomic(true)).await?;
    writer.write(file.bytes(0, model.expectation(file).max_length)).await?;
    writer.close().await?;
    model.update(file, |expectation| expectation.presence = Presence::Acknowledged);
    Ok(file)
}

fn options() -> CreateOptions {
    CreateOptions::default().block_size(BLOCK_BYTES as u64)
}
