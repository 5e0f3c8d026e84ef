//! Runs one attempt: one partition of a stage's plan, from its inputs to a shuffle file or a part file.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use dfs_client::Client;
use dfs_protocol::Trace;
use dfs_protocol::jobs::JobId;
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::archives::Archives;
use super::cache::Cache;
use super::host::CommandHost;
use super::inputs::Inputs;
use super::logs::with_log;
use super::memory::Memory;
use super::metrics::StoppedAttempts;
use super::part::write_part;
use super::plans::Plans;
use crate::command::Log;
use crate::fault::Result;
use crate::messages::{Assignment, Sink, Tally};
use crate::plan::TaskInputs;
use crate::shuffle::{self, Output, ShuffleStore};
use crate::sql;

/// What all of a worker's attempts share.
pub(super) struct Executor {
    pub(super) client: Client,
    pub(super) cache: Cache,
    pub(super) archives: Archives,
    pub(super) memory: Memory,
    pub(super) plans: Plans,
    pub(super) shuffle: ShuffleStore,
    pub(super) scratch: PathBuf,
    pub(super) host: CommandHost,
    pub(super) threads: tokio::runtime::Handle,
    pub(super) stopped: StoppedAttempts,
}

impl Executor {
    /// `tally` is kept up to date, so that it also tells what a failed attempt read.
    pub(super) fn spawn(
        self: Arc<Self>,
        assignment: Assignment,
        trace: Trace,
        tally: Arc<Mutex<Tally>>,
    ) -> JoinHandle<Result<Option<Output>>> {
        self.threads.clone().spawn(trace.scope(async move {
            let (assignment, log) = (Arc::new(assignment), Arc::<Mutex<Log>>::default());
            let client = self.client.as_user(&assignment.stage.user);
            with_log(&client, &assignment.id, &log, self.run(&client, &assignment, &log, tally)).await
        }))
    }

    async fn run(
        &self,
        client: &Client,
        assignment: &Arc<Assignment>,
        log: &Arc<Mutex<Log>>,
        tally: Arc<Mutex<Tally>>,
    ) -> Result<Option<Output>> {
        let mut cached = BTreeMap::new();
        for file in assignment.stage.tables.values().flat_map(|table| table.cached.iter().flatten()) {
            cached.insert(file.digest.clone(), self.cache.fetch(client, file, &tally).await?);
        }
        let inputs = Inputs {
            client: client.clone(),
            assignment: assignment.clone(),
            cached,
            tally: tally.clone(),
            shuffle: shuffle::Reader {
                http: client.http().clone(),
                own: self.shuffle.clone(),
                scratch: self.scratch.clone(),
            },
        };
        let mut config = sql::config();
        if let Some(setup) = &assignment.stage.commands {
            config.set_extension(Arc::new(self.prepare_site(setup, &inputs, log).await?));
        }
        let context = self.memory.task_context(config.with_extension(Arc::new(TaskInputs(Box::new(inputs)))));
        // The context holds the pins on cached files, so it must outlive the rows.
        let ready = self.plans.get(assignment).await?;
        let rows = ready.plan.execute(assignment.id.task, context.clone())?;
        match &assignment.stage.sink {
            Sink::Shuffle(routing) => {
                let (output, written) = shuffle::write(rows, routing, &self.scratch).await?;
                let mut tally = tally.lock();
                tally.counters += &written.counters;
                (tally.samples, tally.largest_part) = (written.samples, written.largest_part);
                Ok(Some(output))
            }
            Sink::Part { dir, format } => {
                write_part(client, &dir.child(&assignment.id.file_name())?, format, rows, &self.scratch, &tally)
                    .await?;
                Ok(None)
            }
        }
    }

    pub(super) fn forget(&self, doomed: impl Fn(&JobId) -> bool) {
        self.plans.forget(&doomed, &self.threads);
        self.archives.forget(&doomed);
        self.shuffle.forget(doomed);
    }
}
