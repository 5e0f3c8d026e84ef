//! Background disk checks: detects failed disks, and periodically verifies every replica's checksums (HDFS's block
//! scanner), so that corruption is repaired while the other replicas are still good.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use dfs_types::{BlockId, GenStamp};
use futures::future::join_all;
use tokio::time::sleep;

use crate::Node;
use crate::store::{ScanCursor, VERIFY_BUFFER_BYTES, VolumeId};

const DISK_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A restart repeats this much of a pass at most.
const SAVE_CURSOR_INTERVAL: Duration = Duration::from_secs(10);
/// The throttle's charge for opening a replica: a seek takes as long as reading this many bytes.
const SEEK_BYTES: u64 = 32 << 10;

#[derive(Debug, Clone, Copy)]
pub(crate) struct ScrubSchedule {
    /// From the start of one pass to the start of the next.
    pub(crate) period: Duration,
    /// Bytes a second, for each disk.
    pub(crate) rate: u64,
}

pub(crate) async fn monitor_volumes(node: &Arc<Node>, schedule: ScrubSchedule) -> Infallible {
    let monitor = |volume| async move {
        tokio::select! {
            () = until_failed(node, volume) => {}
            never = Scrubber { node, volume, schedule, pending_delay: Duration::ZERO }.run() => match never {},
        }
    };
    join_all(node.store.healthy_volumes().into_iter().map(monitor)).await;
    // The node stays up, so that the NameNode learns of the loss at once, and the operator sees why.
    std::future::pending().await
}

async fn until_failed(node: &Arc<Node>, volume: VolumeId) {
    while node.with_store(move |store| store.check_volume(volume)).await {
        sleep(DISK_CHECK_INTERVAL).await;
    }
}

struct Scrubber<'a> {
    node: &'a Arc<Node>,
    volume: VolumeId,
    schedule: ScrubSchedule,
    /// Throttling delay that has accrued but is too short for a timer.
    pending_delay: Duration,
}

impl Scrubber<'_> {
    async fn run(mut self) -> Infallible {
        let volume = self.volume;
        let mut cursor = self.node.with_store(move |store| store.scan_cursor(volume)).await;
        loop {
            if let Some(first) = cursor.next {
                self.scan(cursor, first).await;
                self.save(ScanCursor { next: None, ..cursor }).await;
            }
            // A clock that has been set back delays a pass by one period at most.
            let since = now().saturating_sub(Duration::from_millis(cursor.began));
            sleep(self.schedule.period.saturating_sub(since)).await;
            cursor = ScanCursor { began: now().as_millis() as u64, next: Some(BlockId(0)) };
        }
    }

    async fn scan(&mut self, cursor: ScanCursor, first: BlockId) {
        let volume = self.volume;
        let mut saved = Instant::now();
        for block in self.node.with_store(move |store| store.finalized_on(volume, first)).await {
            if saved.elapsed() >= SAVE_CURSOR_INTERVAL {
                self.save(ScanCursor { next: Some(block), ..cursor }).await;
                saved = Instant::now();
            }
            // The store reports corruption itself. The replica may also have been deleted since it was listed.
            if let Err(error) = self.verify(block).await {
                tracing::debug!(%block, %error, "a replica did not pass the scrubber");
            }
        }
    }

    async fn verify(&mut self, block: BlockId) -> io::Result<()> {
        self.throttle(SEEK_BYTES).await;
        let replica = Arc::new(self.node.with_store(move |store| store.read(block, GenStamp(0), 0)).await?);
        let length = if replica.is_finalized() { replica.length() } else { 0 };
        for offset in (0..length).step_by(VERIFY_BUFFER_BYTES) {
            let replica = replica.clone();
            let step = (length - offset).min(VERIFY_BUFFER_BYTES as u64);
            let mut data = vec![0; step as usize];
            self.node
                .with_store(move |store| store.read_verified(&replica, offset, &mut data, &mut Vec::new()))
                .await?;
            self.throttle(step).await;
        }
        Ok(())
    }

    /// The delay is added to the read time, so a busy disk is scrubbed more slowly.
    async fn throttle(&mut self, bytes: u64) {
        self.pending_delay += Duration::from_secs_f64(bytes as f64 / self.schedule.rate as f64);
        if self.pending_delay >= Duration::from_millis(10) {
            sleep(std::mem::take(&mut self.pending_delay)).await;
        }
    }

    async fn save(&self, cursor: ScanCursor) {
        let volume = self.volume;
        if let Err(error) = self.node.with_store(move |store| store.save_scan_cursor(volume, cursor)).await {
            tracing::warn!(%error, "cannot save the scrubber's cursor");
        }
    }
}

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
