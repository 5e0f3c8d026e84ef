//! A model of what each file must hold, and the check of a read against it.
//!
//! A file's bytes are derived from its number, so only its length is recorded. A failed call may or may not have taken
//! effect, so that length is a range.

use std::sync::Mutex;
use std::time::Duration;

use dfs_client::{Bytes, Client, DfsPath, Error, Result};
use fastrand::Rng;
use futures::TryStreamExt;
use futures::future::join_all;
use tokio::time::timeout;

use super::read;
use crate::chaos::log;

/// The readers keep to this many of the newest files, since most older ones are deleted.
const RECENT_FILES: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::chaos) struct File(usize);

impl File {
    pub(super) fn path(self) -> DfsPath {
        format!("/files/{:06}", self.0).parse().unwrap()
    }

    /// Its bytes from `start` to `end`.
    pub(super) fn bytes(self, start: usize, end: usize) -> Bytes {
        let mut bytes = vec![0; end.next_multiple_of(8)];
        Rng::with_seed(self.0 as u64).fill(&mut bytes);
        Bytes::from(bytes).slice(start..end)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Presence {
    Possible,
    Acknowledged,
    Deleted,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Expectation {
    pub(super) presence: Presence,
    pub(super) min_length: usize,
    pub(super) max_length: usize,
}

#[derive(Default)]
pub(super) struct Model(Mutex<Vec<Expectation>>);

impl Model {
    /// Adds a file which, if it exists at all, has this length.
    pub(super) fn add_file(&self, length: usize) -> File {
        let mut expectations = self.0.lock().unwrap();
        expectations.push(Expectation { presence: Presence::Possible, min_length: length, max_length: length });
        File(expectations.len() - 1)
    }

    pub(super) fn update(&self, file: File, change: impl FnOnce(&mut Expectation)) {
        change(&mut self.0.lock().unwrap()[file.0]);
    }

    pub(super) fn expectation(&self, file: File) -> Expectation {
        self.0.lock().unwrap()[file.0]
    }

    pub(super) fn recent_file(&self, random: &mut Rng) -> Option<File> {
        let count = self.0.lock().unwrap().len();
        random.choice(count.saturating_sub(RECENT_FILES)..count).map(File)
    }

    /// Reads a file, and returns whether it exists. A failed read is an error, and a violation of the model panics.
    pub(super) async fn check(&self, client: &Client, file: File) -> Result<bool> {
        let before = self.expectation(file);
        let read = read(client, &file.path()).await;
        let after = self.expectation(file);
        let bytes = match read {
            Err(Error::NotFound { .. }) => {
                assert!([before.presence, after.presence] != [Presence::Acknowledged; 2], "{file:?} is lost");
                return Ok(false);
            }
            read => read?,
        };
        assert!(before.presence != Presence::Deleted, "{file:?} exists after its deletion");
        let length = bytes.len();
        let allowed = before.min_length..=after.max_length;
        assert!(allowed.contains(&length), "{file:?} has {length} bytes, not {allowed:?}");
        assert!(bytes == file.bytes(0, length), "{file:?} has wrong bytes");
        Ok(true)
    }

    /// Checks every file of an idle cluster, and returns the paths of those that exist.
    pub(super) async fn check_all(&self, client: &Client) -> Vec<String> {
        let count = self.0.lock().unwrap().len();
        let mut present = Vec::new();
        for file in (0..count).map(File) {
            present.extend(self.check(client, file).await.unwrap().then(|| file.path().to_string()));
        }
        log(format_args!("{} files of {count} are present", present.len()));
        present
    }
}

/// Checks the bytes of whatever can be read of the files that `client` lists.
pub(super) async fn check_bytes_of_listed_files(client: &Client) {
    let entries: Vec<_> = client.list(&"/files".parse().unwrap()).try_collect().await.unwrap();
    let check = async |path: DfsPath| {
        // In safe mode, a client waits long for a block that was deleted since.
        let read = timeout(Duration::from_secs(1), read(client, &path)).await;
        if let (Ok(number), Ok(Ok(bytes))) = (path.name().parse(), read) {
            assert!(bytes == File(number).bytes(0, bytes.len()), "{path} has wrong bytes");
        }
    };
    join_all(entries.into_iter().map(|entry| check(entry.path))).await;
}
