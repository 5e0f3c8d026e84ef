//! Keeps an attempt's log in the filesystem, where it outlives the worker and can be read while the attempt runs.

use std::sync::Arc;
use std::time::Duration;

use dfs_client::{Client, CreateOptions, Trace};
use dfs_net::Backoff;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::command::StderrLog;
use crate::error::Result;
use crate::ids::AttemptId;

/// Each upload is a NameNode edit, so the interval grows as an attempt runs longer.
const STORE_INTERVALS: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));

/// Returns once `work` has ended and all of its log is stored. If it is cancelled, the log is still stored soon after.
pub(super) async fn with_log<T>(
    client: &Client,
    id: &AttemptId,
    log: &Arc<Mutex<StderrLog>>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let ended = CancellationToken::new();
    let uploader =
        tokio::spawn(Trace::carry(store_periodically(client.clone(), id.clone(), log.clone(), ended.clone())));
    let outcome = {
        let _ends = ended.drop_guard();
        work.await
    };
    uploader.await?;
    outcome
}

async fn store_periodically(client: Client, id: AttemptId, log: Arc<Mutex<StderrLog>>, ended: CancellationToken) {
    let mut intervals = STORE_INTERVALS;
    let mut last = false;
    while !last {
        last = tokio::time::timeout(intervals.next_delay(), ended.cancelled()).await.is_ok();
        let changed = log.lock().snapshot_if_changed();
        // The rows matter more than the log, so this does not fail the attempt.
        if let Some(text) = changed
            && let Err(error) = store(&client, &id, text).await
        {
            tracing::warn!(job = %id.job, %error, "cannot store the log of {id}");
        }
    }
}

async fn store(client: &Client, id: &AttemptId, text: Vec<u8>) -> dfs_types::Result<()> {
    // Create no parents, so that an attempt that outlives its job's history cannot recreate the directory.
    let options = CreateOptions::default().parents(false).atomic(true).overwrite(true);
    let mut writer = client.create(&id.job.logs_dir()?.child(&id.file_name())?, options).await?;
    writer.write(text.into()).await?;
    writer.close().await.map(drop)
}
