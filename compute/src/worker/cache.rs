//! The worker's half of the distributed cache: files named by their SHA-256, kept across jobs and restarts.
//!
//! A file is fetched once, however many tasks ask at the same time, and is checked against its name before its
//! first use in this process. Over the size limit, or half the room on the disk, the least recently used files that no
//! task holds are deleted.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use dfs_client::Client;
use dfs_disk::{check_scratch_room, scratch_room};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;

use crate::error::{Result, TaskError};
use crate::formats::{ByteSource, LocalFile};
use crate::index::Index;
use crate::messages::TaskMetrics;
use crate::source::CachedFile;
use crate::workspace::{Workspace, dir_error};

/// The lock is held while the file is fetched or verified. Holding the `Arc` prevents eviction.
type FetchLock = tokio::sync::Mutex<()>;

pub(super) struct Cache {
    dir: PathBuf,
    limit: u64,
    /// From digest to [`Entry`].
    index: Index,
    in_use: Mutex<HashMap<String, Weak<FetchLock>>>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    length: u64,
    used: SystemTime,
    verified: bool,
}

/// A file that is not evicted while this value lives.
#[derive(Clone)]
pub(super) struct PinnedFile {
    pub(super) path: PathBuf,
    fetch_lock: Arc<FetchLock>,
}

impl Cache {
    pub(super) fn open(workspace: &Workspace, limit: u64) -> dfs_types::Result<Self> {
        let dir = workspace.persistent_dir("cache")?;
        let index = workspace.fresh_index("cache-index")?;
        let cache = Self { dir, limit, index, in_use: Mutex::default() };
        cache.rebuild_index().and_then(|()| cache.evict()).map_err(|error| dir_error(&cache.dir, error))?;
        Ok(cache)
    }

    fn rebuild_index(&self) -> io::Result<()> {
        for file in std::fs::read_dir(&self.dir)? {
            let file = file?;
            match file.file_name().to_str().filter(|name| hex::decode(name).is_ok()) {
                Some(digest) => {
                    let metadata = file.metadata()?;
                    self.record(
                        digest,
                        &Entry { length: metadata.len(), used: metadata.modified()?, verified: false },
                    )?;
                }
                // A download that was cut short.
                None => std::fs::remove_file(file.path())?,
            }
        }
        Ok(())
    }

    pub(super) async fn fetch(
        &self,
        client: &Client,
        file: &CachedFile,
        metrics: &Mutex<TaskMetrics>,
    ) -> Result<PinnedFile> {
        let pinned = self.pin(&file.digest)?;
        let guard = pinned.fetch_lock.lock().await;
        let is_hit = self.has_valid_copy(&pinned.path, file).await?;
        if is_hit {
            metrics.lock().counters.cache_hits += 1;
        } else {
            self.download(client, file, &pinned.path, metrics).await?;
            metrics.lock().counters.cache_downloads += 1;
        }
        self.record(&file.digest, &Entry { length: file.length, used: SystemTime::now(), verified: true })?;
        drop(guard);
        if !is_hit {
            self.evict()?;
        }
        Ok(pinned)
    }

    fn pin(&self, digest: &str) -> Result<PinnedFile> {
        // Validate the digest, since it becomes a file name.
        hex::decode(digest).map_err(|_| TaskError::Fatal(format!("{digest:?} is not a digest")))?;
        let mut in_use = self.in_use.lock();
        in_use.retain(|_, fetch_lock| fetch_lock.strong_count() > 0);
        let fetch_lock = in_use.get(digest).and_then(Weak::upgrade).unwrap_or_default();
        in_use.insert(digest.to_owned(), Arc::downgrade(&fetch_lock));
        Ok(PinnedFile { path: self.dir.join(digest), fetch_lock })
    }

    async fn has_valid_copy(&self, path: &Path, file: &CachedFile) -> Result<bool> {
        let Some(entry) = self.index.get(&file.digest).map_err(io::Error::from)? else { return Ok(false) };
        if !tokio::fs::metadata(path).await.is_ok_and(|metadata| metadata.len() == file.length) {
            return Ok(false);
        } else if parse(&entry)?.verified {
            return Ok(true);
        }
        // Downloads are not synced, so a power cut may have left anything here.
        let mut source = LocalFile::open(path).await?;
        let mut hasher = Sha256::new();
        let mut offset = 0;
        while let bytes = source.read(offset, file.length).await?
            && !bytes.is_empty()
        {
            hasher.update(&bytes);
            offset += bytes.len() as u64;
        }
        Ok(hex::encode(hasher.finalize()) == file.digest)
    }

    async fn download(
        &self,
        client: &Client,
        file: &CachedFile,
        path: &Path,
        metrics: &Mutex<TaskMetrics>,
    ) -> Result<()> {
        let (temp_file, temp_path) = tempfile::NamedTempFile::new_in(&self.dir)?.into_parts();
        let mut temp_file = tokio::fs::File::from(temp_file);
        let mut hasher = Sha256::new();
        let mut reader = CachedFile::reader(client).open(&file.copy).await?;
        while let Some(bytes) = reader.read().await? {
            hasher.update(&bytes);
            check_scratch_room(&self.dir, bytes.len() as u64)?;
            temp_file.write_all(&bytes).await?;
        }
        temp_file.flush().await?;
        metrics.lock().count_traffic(reader.traffic());
        if hex::encode(hasher.finalize()) != file.digest {
            return Err(TaskError::Fatal(format!(
                "{}: its copy {} was changed; remove the copy",
                file.path, file.copy
            )));
        }
        Ok(temp_path.persist(path).map_err(io::Error::from)?)
    }

    pub(super) fn evict(&self) -> io::Result<()> {
        // Held throughout, so that no task pins a file between the check and its deletion.
        let in_use = self.in_use.lock();
        let mut entries = Vec::new();
        for row in self.index.entries() {
            let (digest, entry) = row?;
            entries.push((String::from_utf8_lossy(&digest).into_owned(), parse(&entry)?));
        }
        entries.sort_by_key(|(_, entry)| entry.used);
        let mut total: u64 = entries.iter().map(|(_, entry)| entry.length).sum();
        let limit = self.limit.min((total + scratch_room(&self.dir)?) / 2);
        for (digest, entry) in entries {
            if total > limit && in_use.get(&digest).is_none_or(|fetch_lock| fetch_lock.strong_count() == 0) {
                self.index.remove(&digest)?;
                std::fs::remove_file(self.dir.join(&digest))?;
                total -= entry.length;
            }
        }
        Ok(())
    }

    fn record(&self, digest: &str, entry: &Entry) -> io::Result<()> {
        self.index.insert(digest, serde_json::to_vec(entry)?)?;
        Ok(())
    }
}

fn parse(entry: &[u8]) -> io::Result<Entry> {
    Ok(serde_json::from_slice(entry)?)
}
