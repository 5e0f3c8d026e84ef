//! Commands that run over and over beside a test, none of which may fail.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use crate::cluster::{Cluster, random_bytes};
use crate::command::{Dfs, dfs};
use crate::wait::wait_until;

pub(super) struct Load {
    rounds: Arc<AtomicUsize>,
    stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

/// Makes commands that are aimed at the cluster.
pub(super) struct Shell {
    namenodes: String,
    dir: PathBuf,
}

impl Shell {
    pub(super) fn typed(&self, line: &str) -> Dfs {
        // A long timeout, so that a restart does not outlast it on a busy machine.
        let patient = [("DFS_NAMENODE", self.namenodes.as_str()), ("DFS_SERVER_TIMEOUT", "2m")];
        dfs(&shlex::split(line).unwrap()).envs(&patient).current_dir(&self.dir)
    }
}

impl Load {
    pub(super) fn start(cluster: &Cluster, round: impl Fn(&Shell, usize) + Send + 'static) -> Self {
        let shell = Shell { namenodes: cluster.url().to_owned(), dir: cluster.local("") };
        let rounds = Arc::<AtomicUsize>::default();
        let stopped = Arc::<AtomicBool>::default();
        let done = rounds.clone();
        let stop = stopped.clone();
        let thread = thread::spawn(move || {
            while !stop.load(Relaxed) {
                round(&shell, done.load(Relaxed));
                done.fetch_add(1, Relaxed);
            }
        });
        Self { rounds, stopped, thread: Some(thread) }
    }

    /// Stores, renames and reads files.
    pub(super) fn of_files(cluster: &Cluster, replication: usize) -> Self {
        Self::start(cluster, move |shell, round| {
            let bytes = random_bytes(2000 + round);
            shell.typed(&format!("put --block-size 1k --replication {replication} - /new-{round}")).stdin(&bytes).ok();
            shell.typed(&format!("mv /new-{round} /file-{round}")).ok();
            assert!(shell.typed(&format!("cat /file-{round}")).bytes() == bytes);
        })
    }

    /// Waits for the round that is under way to end.
    #[track_caller]
    pub(super) fn wait_for_round(&self) {
        let before = self.rounds.load(Relaxed);
        wait_until("the load goes on", || {
            assert!(!self.thread.as_ref().unwrap().is_finished(), "a command failed");
            self.rounds.load(Relaxed) > before
        });
    }

    /// Stops the load, and returns the number of rounds.
    pub(super) fn stop(mut self) -> usize {
        self.stopped.store(true, Relaxed);
        self.thread.take().unwrap().join().expect("a command failed");
        self.rounds.load(Relaxed)
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.stopped.store(true, Relaxed);
    }
}
