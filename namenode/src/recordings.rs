//! Logs that commit 6d0ef13 wrote in format 1 must always replay to the namespace that they gave then.
//!
//! Each recording holds a NameNode's directory, the `edits` in its log with what became of each, and a dump of the
//! `namespace`. `every-edit` has every kind of edit and every reason to refuse one, except the limits of 20,000
//! partitions in a commit and 2^20 blocks in a file. No recording is ever changed.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use dfs_disk::{Disk, SimulatedDisk};
use dfs_types::RequestId;
use parking_lot::RwLock;
use uuid::Uuid;

use crate::config::Config;
use crate::fixture::{DEAD_AFTER, superuser};
use crate::namespace::{Change, Edit, Namespace, dump};
use crate::raft::{EDITS_PER_CHECKPOINT, Journal};
use crate::state::State;
use crate::storage::DataDir;

const RECORDINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../integration-tests/stored/format-1-edits");

/// Opens a copy of the directory, as a NameNode does when it starts.
async fn replay(recorded: &Path) -> Namespace {
    let (disk, copy) = (SimulatedDisk::new(1 << 30), Path::new("/nn"));
    disk.ensure_dir(copy).unwrap();
    for file in fs::read_dir(recorded).unwrap().map(Result::unwrap) {
        disk.write_atomically(&copy.join(file.file_name()), &fs::read(file.path()).unwrap()).unwrap();
    }
    let dir = DataDir::open(Arc::new(disk), copy, false).unwrap();
    let state = Arc::new(RwLock::new(State::new(DEAD_AFTER, 1, Instant::now())));
    let _journal = Journal::open(dir, state.clone(), EDITS_PER_CHECKPOINT, &Config::new(copy)).await.unwrap();
    state.read().namespace.clone()
}

/// The retry cache knows what became of each edit, except one whose caller was told to try again.
fn assert_results(namespace: &Namespace, edits: &str) {
    for line in edits.lines() {
        let [call, _kind, expected, ..] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let found = match namespace.cached_result(RequestId { client: Uuid::nil(), call: call.parse().unwrap() }) {
            Some(Ok(_)) => "accepted",
            Some(Err(_)) => "refused",
            None => "deferred",
        };
        assert_eq!(found, expected, "{line}");
    }
}

fn free_pending_deletes(namespace: &mut Namespace) {
    while namespace.has_pending_deletes() {
        let request = RequestId { client: Uuid::new_v4(), call: 0 };
        namespace.apply(Edit { request, user: superuser("root"), at: 0, change: Change::FreeDeleted }).0.unwrap();
    }
}

async fn assert_replays(name: &str) {
    let recording = Path::new(RECORDINGS).join(name);
    let mut namespace = replay(&recording.join("namenode")).await;
    assert_results(&namespace, &fs::read_to_string(recording.join("edits")).unwrap());
    free_pending_deletes(&mut namespace);
    assert_eq!(dump(&namespace), fs::read_to_string(recording.join("namespace")).unwrap(), "{name}");
}

#[tokio::test]
async fn every_kind_of_edit_replays_as_it_did() {
    assert_replays("every-edit").await;
}

#[tokio::test]
async fn a_checkpoint_keeps_open_files_recoveries_and_pending_deletes() {
    assert_replays("every-edit-checkpointed").await;
}

#[tokio::test]
async fn random_edits_replay_as_they_did() {
    for name in ["random-1", "random-2", "random-3", "random-4"] {
        assert_replays(name).await;
    }
}
