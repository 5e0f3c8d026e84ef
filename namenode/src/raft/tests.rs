//! The Raft storage against openraft's suite, log purging after a checkpoint, and an idle leader.

use std::path::Path;
use std::time::Instant;

use dfs_disk::{Disk, SimulatedDisk};
use futures::FutureExt;
use openraft::StorageError;
use openraft::async_runtime::WatchReceiver;
use openraft::testing::log::{StoreBuilder, Suite};

use super::*;
use crate::fixture::{DEAD_AFTER, Fixture, Member, format, path};
use crate::namespace::Change;

fn parts(disk: &SimulatedDisk) -> (Arc<DataDir>, Arc<RwLock<State>>) {
    let dir = DataDir::open(Arc::new(disk.clone()), Path::new("/nn"), true).unwrap();
    (dir, Arc::new(RwLock::new(State::new(DEAD_AFTER, 1, Instant::now()))))
}

struct EmptyStore;

impl StoreBuilder<Types, Log, StateMachine> for EmptyStore {
    async fn build(&self) -> Result<((), Log, StateMachine), StorageError<Types>> {
        let (dir, state) = parts(&SimulatedDisk::new(1 << 20));
        let (log, state_machine) =
            load(dir, state, ServerVersion::current(), LogSize::new(EDITS_PER_CHECKPOINT)).unwrap();
        Ok(((), log, state_machine))
    }
}

#[tokio::test]
async fn the_storage_passes_openrafts_own_suite() {
    Suite::test_all(EmptyStore).await.unwrap();
}

#[tokio::test]
async fn a_checkpoint_replaces_the_log_and_cannot_then_go_missing() {
    let disk = SimulatedDisk::new(1 << 20);
    let Member { journal, commits, .. } = Member::start(&disk, EDITS_PER_CHECKPOINT).await.unwrap();
    let mut author = Fixture::new();
    commits.submit(author.authored(format())).await.unwrap();
    let mut mkdir = |n| author.authored(Change::Mkdir { path: path(&format!("/{n}")), parents: false, mode: 0o755 });
    futures::future::try_join_all((0..50).map(|n| commits.submit(mkdir(n)))).await.unwrap();

    let log_length = || disk.read(Path::new("/nn/log")).unwrap().iter().rposition(|&byte| byte != 0).unwrap();
    let before = log_length();
    journal.raft.trigger().snapshot().await.unwrap();
    journal.wait_until(|metrics| metrics.purged.is_some()).await.unwrap();
    commits.submit(mkdir(50)).await.unwrap();
    assert!(log_length() < before / 4);

    let disk = disk.power_cut();
    let restarted = Member::start(&disk, EDITS_PER_CHECKPOINT).await.unwrap();
    assert_eq!(restarted.state.read().namespace.status(&path("/"), &author.user).unwrap().children, 51);

    let disk = disk.power_cut();
    disk.remove(Path::new("/nn/snapshot")).unwrap();
    let (dir, state) = parts(&disk);
    assert!(
        load(dir, state, ServerVersion::current(), LogSize::new(EDITS_PER_CHECKPOINT))
            .err()
            .unwrap()
            .to_string()
            .contains("snapshot that the log continues is missing")
    );
}

#[tokio::test]
async fn an_idle_leader_comes_to_rest() {
    let member = Member::start(&SimulatedDisk::new(1 << 20), EDITS_PER_CHECKPOINT).await.unwrap();
    let mut metrics = member.journal.raft.metrics();
    let deadline = Instant::now() + std::time::Duration::from_secs(60);
    // Raft shares this thread, and publishes its metrics each time that it wakes.
    let mut quiet_turns = 0;
    while quiet_turns < 1000 {
        assert!(Instant::now() < deadline, "Raft keeps waking");
        tokio::task::yield_now().await;
        quiet_turns = if metrics.changed().now_or_never().is_some() { 0 } else { quiet_turns + 1 };
    }
}
