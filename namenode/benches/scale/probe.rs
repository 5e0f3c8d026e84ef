//! A probe client, which reads and writes every few milliseconds and records the latency of each call.
//!
//! It has its own thread, so that it does not wait behind the load that this process makes.

use std::fmt;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use dfs_net::http::Http;
use dfs_types::DfsPath;
use dfs_types::calls::Call;
use dfs_types::calls::attributes::SetTimes;
use dfs_types::calls::namespace::GetStatus;
use url::Url;

use crate::server::USER;

const PAUSE: Duration = Duration::from_millis(5);

pub(crate) struct Probe {
    going: mpsc::Sender<()>,
    thread: JoinHandle<Result<[Waits; 2]>>,
}

#[derive(Default)]
pub(crate) struct Waits(Vec<Duration>);

impl Probe {
    pub(crate) fn start(url: Url, path: DfsPath) -> Self {
        let (going, stop) = mpsc::channel();
        let thread = thread::spawn(move || {
            let (runtime, http) =
                (tokio::runtime::Builder::new_current_thread().enable_all().build()?, Http::new(&Default::default())?);
            let (read, write) =
                (GetStatus { path: path.clone() }, SetTimes { path, modified: None, accessed: Some(1) });
            let [mut reads, mut writes]: [Waits; 2] = Default::default();
            loop {
                runtime.block_on(reads.time(&http, &url, &read))?;
                runtime.block_on(writes.time(&http, &url, &write))?;
                if stop.recv_timeout(PAUSE) == Err(RecvTimeoutError::Disconnected) {
                    return Ok([reads, writes]);
                }
            }
        });
        Self { going, thread }
    }

    /// How long the reads took, and the writes.
    pub(crate) fn stop(self) -> Result<[Waits; 2]> {
        drop(self.going);
        self.thread.join().expect("the probe does not panic")
    }
}

impl Waits {
    async fn time(&mut self, http: &Http, url: &Url, call: &impl Call) -> Result<()> {
        let began = Instant::now();
        http.call(url, &http.caller(USER), call).await?;
        self.0.push(began.elapsed());
        Ok(())
    }
}

impl fmt::Display for Waits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut waits = self.0.clone();
        waits.sort();
        let [median, longest] = [waits.len() / 2, waits.len() - 1].map(|rank| waits[rank].as_secs_f64() * 1000.0);
        write!(f, "{median:.1} ms median, {longest:.1} ms longest of {}", waits.len())
    }
}
