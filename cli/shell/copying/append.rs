//! `dfs append`.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use dfs_client::{DfsPath, Error, FileWriter};
use futures::{StreamExt, TryStreamExt, stream};
use humantime::{format_duration, parse_duration};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::with_graceful_shutdown;
use crate::shell::local::LocalSource;
use crate::shell::{FileCommand, Shell};
use crate::terminal::print_stderr;

/// The longest that received bytes wait for an `hsync`, which makes them durable and visible to readers.
const MAX_SYNC_DELAY: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub(crate) struct Append {
    /// How long to wait for another writer to close the file, or for a dead one's lease to lapse
    #[arg(long, value_name = "DURATION", default_value = "70s", value_parser = parse_duration)]
    wait: Duration,
    /// Local files, or `-` for standard input
    #[arg(required = true, value_name = "SRC")]
    sources: Vec<PathBuf>,
    /// The file to add to, which is made if it is missing
    #[arg(value_name = "DST")]
    destination: String,
}

impl FileCommand for Append {
    async fn run(self, shell: &Shell) -> anyhow::Result<()> {
        let sources: Vec<_> = self.sources.iter().map(|source| LocalSource::named(source)).collect();
        // Check every source first, because an append cannot be undone.
        let lengths: Vec<_> = sources.iter().map(length_of).collect::<Result<_, _>>()?;
        let path = shell.resolve(&self.destination).await?;
        with_graceful_shutdown("the file may stay open for a while", async |cancel| {
            let Some(opened) = cancel.run_until_cancelled(self.open_when_lease_is_free(shell, &path)).await else {
                return Ok(());
            };
            let mut writer = opened?;
            shell.progress.start(lengths.into_iter().sum());
            let added = add(shell, sources, &mut writer, cancel).await;
            let closed = writer.close().await;
            added?;
            closed?;
            Ok(())
        })
        .await
    }
}

impl Append {
    async fn open_when_lease_is_free(&self, shell: &Shell, path: &DfsPath) -> dfs_client::Result<FileWriter> {
        let began = Instant::now();
        let mut notified = false;
        loop {
            match open(shell, path).await {
                Err(Error::BeingWritten { holder, .. }) if began.elapsed() < self.wait => {
                    if !notified {
                        notified = true;
                        print_stderr(format_args!(
                            "Waiting up to {} for {holder} to finish",
                            format_duration(self.wait)
                        ));
                    }
                }
                opened => return opened,
            }
            sleep(POLL_INTERVAL).await;
        }
    }
}

async fn open(shell: &Shell, path: &DfsPath) -> dfs_client::Result<FileWriter> {
    match shell.client.append(path).await {
        Err(Error::NotFound { .. }) => {}
        opened => return opened,
    }
    match shell.client.create(path, shell.properties.create_options().parents(true)).await {
        // A concurrent append created the file first.
        Err(Error::AlreadyExists { .. }) => shell.client.append(path).await,
        created => created,
    }
}

/// Unknown for a pipe.
fn length_of(source: &LocalSource) -> anyhow::Result<Option<u64>> {
    let LocalSource::File(path) = source else { return Ok(None) };
    let metadata = fs::metadata(path).with_context(|| source.clone())?;
    ensure!(!metadata.is_dir(), "{source}: is a directory");
    if metadata.is_file() {
        fs::File::open(path).with_context(|| source.clone())?;
    }
    Ok(metadata.is_file().then_some(metadata.len()))
}

/// Is cancelled only between writes, so that the file can be closed with all the data received so far.
async fn add(
    shell: &Shell,
    sources: Vec<LocalSource>,
    writer: &mut FileWriter,
    cancel: &CancellationToken,
) -> anyhow::Result<()> {
    let mut chunks = stream::iter(sources).flat_map(LocalSource::read_ahead);
    let mut sync_at = None;
    loop {
        tokio::select! {
            biased;
            () = cancel.cancelled() => return Ok(()),
            () = sleep_until(sync_at.unwrap_or_else(Instant::now)), if sync_at.is_some() => {
                writer.hsync().await?;
                sync_at = None;
            }
            chunk = chunks.try_next() => {
                let Some(chunk) = chunk? else { return Ok(()) };
                shell.progress.advance(chunk.len());
                writer.write(chunk).await?;
                sync_at.get_or_insert_with(|| Instant::now() + MAX_SYNC_DELAY);
            }
        }
    }
}
