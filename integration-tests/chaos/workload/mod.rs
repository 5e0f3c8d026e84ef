//! The clients that work during the faults. Each has a model of what it must find, and panics if it finds otherwise.

mod files;
mod jobs;
mod model;
mod names;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{self, sleep};
use std::time::Duration;

use dfs_client::{BlockId, Client, DfsPath, Error, FileStatus, Result};
use fastrand::Rng;
use futures::TryStreamExt;
use futures::future::try_join_all;

use self::files::{Activity, FileWorker};
use self::jobs::{JobWorker, Query};
use self::model::{File, Model};
use self::names::Renamer;
use super::log;
use super::servers::Servers;
use crate::wait::{block_on, wait_until};

/// Short, so that a pause outlasts it.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(1);
/// Leaves the servers some of the processors, and keeps a worker whose calls fail at once from spinning.
const STEP_INTERVAL: Duration = Duration::from_millis(50);
const ACTIVITIES: [Activity; 4] = [Activity::Write, Activity::Append, Activity::Append, Activity::Read];
const WORKERS: usize = ACTIVITIES.len() + Query::ALL.len() + 1;

pub(super) trait Worker: Send {
    fn name(&self) -> String;
    /// Does a little work, and returns whether that finished something.
    fn step(&mut self) -> Result<bool>;
    /// The last check of a model that is its own, once the faults are over.
    fn check_at_rest(&mut self) {}
}

pub(super) struct Workload<'a> {
    servers: &'a Servers,
    client: Client,
    model: Model,
    /// One count for each worker.
    successes: [AtomicU64; WORKERS],
    stopped: AtomicBool,
}

pub(super) struct StopOnPanic<'a>(&'a AtomicBool);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        self.0.fetch_or(thread::panicking(), Ordering::Relaxed);
    }
}

impl<'a> Workload<'a> {
    pub(super) fn new(servers: &'a Servers) -> Self {
        jobs::prepare(servers);
        let client = servers.client().with_timeout(CLIENT_TIMEOUT);
        Self { servers, client, model: Model::default(), successes: Default::default(), stopped: false.into() }
    }

    /// Keeps every worker busy until `faults` returns, and gives them back.
    pub(super) fn run_during(&self, mut random: Rng, faults: impl FnOnce()) -> Vec<Box<dyn Worker + '_>> {
        let mut workers: Vec<Box<dyn Worker>> = vec![Box::new(Renamer::new(&self.client, random.fork()))];
        for activity in ACTIVITIES {
            workers.push(Box::new(FileWorker::new(activity, &self.client, &self.model, random.fork())));
        }
        for query in Query::ALL {
            workers.push(Box::new(JobWorker::new(query, &self.client, random.fork())));
        }
        thread::scope(|scope| {
            let _stop_on_panic = self.stop_on_panic();
            for (worker, successes) in workers.iter_mut().zip(&self.successes) {
                scope.spawn(|| self.keep_working(worker.as_mut(), successes));
            }
            faults();
            self.stopped.store(true, Ordering::Relaxed);
        });
        workers
    }

    fn keep_working(&self, worker: &mut dyn Worker, successes: &AtomicU64) {
        let _stop_on_panic = self.stop_on_panic();
        let mut last = Ok(false);
        while !self.is_stopped() {
            let outcome = worker.step();
            successes.fetch_add((outcome == Ok(true)).into(), Ordering::Relaxed);
            if let Some(error) = outcome.as_ref().err().filter(|_| outcome != last) {
                log(format_args!("{}: {error}", worker.name()));
            }
            last = outcome;
            sleep(STEP_INTERVAL);
        }
    }

    /// Stops the workers and the faults if this thread panics.
    pub(super) fn stop_on_panic(&self) -> StopOnPanic<'_> {
        StopOnPanic(&self.stopped)
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }

    /// Waits until every worker has had another success.
    pub(super) fn wait_for_progress(&self) {
        let successes = || self.successes.iter().map(|count| count.load(Ordering::Relaxed));
        let before: Vec<_> = successes().collect();
        wait_until("every worker makes progress", || {
            assert!(!self.is_stopped(), "a worker has found a fault");
            self.servers.assert_running();
            successes().zip(&before).all(|(now, &before)| now > before)
        });
    }

    /// Stores a file that nobody deletes.
    pub(super) fn store_file(&self) -> Result<File> {
        block_on(files::store(&self.client, &self.model, self.model.add_file(1000)))
    }

    /// The blocks that may be appended to, and of which the NameNode knows one replica at most.
    pub(super) fn lone_last_blocks(&self) -> Result<Vec<BlockId>> {
        let last_block = async |file: FileStatus| match self.client.locate(&file).await {
            Ok(mut blocks) => Ok(blocks.pop().filter(|last| last.locations.len() < 2).map(|last| last.block.id)),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(error),
        };
        block_on(async {
            let files: Vec<_> = self.client.list(&"/files".parse()?).try_collect().await?;
            Ok(try_join_all(files.into_iter().map(last_block)).await?.into_iter().flatten().collect())
        })
    }

    pub(super) fn wait_until_readable(&self, file: File) {
        wait_until("the file can be read", || block_on(self.model.check(&self.client, file)).is_ok());
    }

    /// Through a NameNode that has an older namespace, a file may be missing or shorter, but has no wrong byte.
    pub(super) fn check_older_files(&self, client: &Client) {
        jobs::check_input(client);
        block_on(model::check_bytes_of_listed_files(client));
    }

    pub(super) fn check_files(&self) {
        let present = block_on(self.model.check_all(&self.servers.client()));
        assert_eq!(self.servers.dfs("ls -C /files").ok().lines().collect::<Vec<_>>(), present);
    }
}

async fn read(client: &Client, path: &DfsPath) -> Result<Vec<u8>> {
    Ok(client.open(path).await?.into_stream().try_collect::<Vec<_>>().await?.concat())
}
