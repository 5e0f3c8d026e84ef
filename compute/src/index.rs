//! An ordered map of data that can be rebuilt, which is kept on disk for as long as the disk takes writes.
//!
//! After one failed write, as on a disk that was full for a moment, sled refuses every later one, but can still be
//! read. So the entries then move to memory, where they stay until the process ends.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::RwLock;
use sled::{IVec, Result};

const CACHE_BYTES: u64 = 8 << 20;

/// Clones share one map.
#[derive(Clone)]
pub(crate) struct Index(Arc<RwLock<Store>>);

enum Store {
    Disk(sled::Db),
    Memory(BTreeMap<IVec, IVec>),
}

impl Index {
    pub(crate) fn open(dir: &Path) -> Result<Self> {
        let db = sled::Config::new().path(dir).cache_capacity(CACHE_BYTES).open()?;
        Ok(Self(Arc::new(RwLock::new(Store::Disk(db)))))
    }

    pub(crate) fn get(&self, key: &str) -> Result<Option<IVec>> {
        match &*self.0.read() {
            Store::Disk(db) => db.get(key),
            Store::Memory(entries) => Ok(entries.get(key.as_bytes()).cloned()),
        }
    }

    /// In the order of the keys.
    pub(crate) fn entries(&self) -> Box<dyn DoubleEndedIterator<Item = Result<(IVec, IVec)>>> {
        match &*self.0.read() {
            Store::Disk(db) => Box::new(db.iter()),
            Store::Memory(entries) => Box::new(entries.clone().into_iter().map(Ok)),
        }
    }

    pub(crate) fn insert(&self, key: &str, value: Vec<u8>) -> Result<()> {
        self.write(key, Some(value.into()))
    }

    pub(crate) fn remove(&self, key: &str) -> Result<()> {
        self.write(key, None)
    }

    fn write(&self, key: &str, value: Option<IVec>) -> Result<()> {
        let mut store = self.0.write();
        if let Store::Disk(db) = &*store {
            let written = value.clone().map_or_else(|| db.remove(key), |value| db.insert(key, value));
            let Err(error) = written else { return Ok(()) };
            tracing::warn!(%error, "cannot write an index to disk; keeping it in memory from now on");
            *store = Store::Memory(db.iter().collect::<Result<_>>()?);
        }
        if let Store::Memory(entries) = &mut *store {
            match value {
                Some(value) => entries.insert(key.into(), value),
                None => entries.remove(key.as_bytes()),
            };
        }
        Ok(())
    }
}
