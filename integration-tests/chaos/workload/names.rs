//! A client that stores, renames and deletes files under the same few names, where a call that acts twice shows.

use std::collections::BTreeMap;

use dfs_client::{Client, CreateOptions, DfsPath, Error, FileStatus, Result, is_draft};
use fastrand::Rng;
use futures::TryStreamExt;

use super::{Worker, read};
use crate::cluster::random_bytes;
use crate::wait::{block_on, wait_for};

const NAMES: [&str; 3] = ["a", "b", "c"];

pub(super) struct Renamer<'a> {
    client: &'a Client,
    random: Rng,
    /// A call that failed may still take effect at any time, so the work then moves to the next directory.
    directory: u64,
    /// The length of each file, which also decides its bytes.
    lengths: BTreeMap<String, u64>,
}

impl<'a> Renamer<'a> {
    pub(super) fn new(client: &'a Client, random: Rng) -> Self {
        Self { client, random, directory: 0, lengths: BTreeMap::new() }
    }

    fn path(&self, name: &str) -> DfsPath {
        format!("/names/{}/{name}", self.directory).trim_end_matches('/').parse().unwrap()
    }

    async fn change(&mut self) -> Result<()> {
        let [name, other] = [(); 2].map(|()| self.random.choice(NAMES).unwrap());
        match self.lengths.remove(name) {
            Some(_) if name == other => self.client.delete(&self.path(name), false).await,
            Some(length) => {
                self.lengths.insert(other.to_owned(), length);
                self.client.rename(&self.path(name), &self.path(other), true).await
            }
            None => {
                let length = self.random.u64(1..4000);
                self.lengths.insert(name.to_owned(), length);
                let mut writer = self.client.create(&self.path(name), CreateOptions::default().atomic(true)).await?;
                writer.write(random_bytes(length as usize).into()).await?;
                writer.close().await.map(drop)
            }
        }
    }

    async fn entries(&self) -> Result<Vec<FileStatus>> {
        match self.client.list(&self.path("")).try_collect().await {
            Err(Error::NotFound { .. }) => Ok(Vec::new()),
            entries => entries,
        }
    }

    /// A call that failed has taken effect or not, and all that came before it is there.
    fn check_after_failure(&self, before: &BTreeMap<String, u64>) {
        let mut entries = wait_for("the directory is listed", || block_on(self.entries()).ok());
        entries.retain(|entry| !is_draft(entry));
        let found = lengths_of(&entries);
        assert!(found == *before || found == self.lengths, "{found:?} is neither {before:?} nor {:?}", self.lengths);
    }

    async fn check(&self) -> Result<()> {
        let entries = self.entries().await?;
        assert_eq!(self.lengths, lengths_of(&entries), "{} differs from the model", self.path(""));
        for entry in entries {
            let bytes = read(self.client, &entry.path).await?;
            assert!(bytes == random_bytes(entry.length as usize), "{} has wrong bytes", entry.path);
        }
        Ok(())
    }
}

fn lengths_of(entries: &[FileStatus]) -> BTreeMap<String, u64> {
    entries.iter().map(|entry| (entry.path.name().to_owned(), entry.length)).collect()
}

impl Worker for Renamer<'_> {
    fn name(&self) -> String {
        "Rename".to_owned()
    }

    fn step(&mut self) -> Result<bool> {
        block_on(self.check())?;
        let before = self.lengths.clone();
        let changed = block_on(self.change());
        if let Err(error) = &changed {
            assert!(!matches!(error, Error::AlreadyExists { .. }), "a call has acted twice: {error}");
            let is_its_source =
                |path: &DfsPath| NAMES.contains(&path.name()) && !self.lengths.contains_key(path.name());
            assert!(
                !matches!(error, Error::NotFound { path } if is_its_source(path)),
                "a call has acted twice: {error}"
            );
            self.check_after_failure(&before);
            block_on(self.client.delete(&self.path(""), true)).ok();
            self.directory += 1;
            self.lengths.clear();
        }
        changed.map(|()| true)
    }

    fn check_at_rest(&mut self) {
        block_on(self.check()).unwrap();
    }
}
