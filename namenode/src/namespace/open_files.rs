//! The files that are open for writing, and who opened each. When a lease was last renewed is not stored.

use dfs_types::{ClientName, InodeId};

use super::table::Table;

#[derive(Debug, Clone, Default)]
pub(crate) struct OpenFiles(Table<LeaseHolder>);

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct LeaseHolder {
    pub(crate) name: ClientName,
    /// The file is deleted if the lease expires before this writer completes it.
    pub(crate) temporary: bool,
}

impl OpenFiles {
    pub(super) fn overlay(&self) -> Self {
        Self(self.0.overlay())
    }

    pub(crate) fn get(&self, file: InodeId) -> Option<&LeaseHolder> {
        self.0.get(file.0)
    }

    pub(crate) fn contains(&self, file: InodeId) -> bool {
        self.get(file).is_some()
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = InodeId> {
        self.0.ids().map(InodeId)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (InodeId, &LeaseHolder)> {
        self.0.rows().iter().map(|(file, holder)| (InodeId(file), holder))
    }

    pub(super) fn open(&mut self, file: InodeId, holder: LeaseHolder) {
        assert!(!self.contains(file), "a file has one writer");
        self.0.insert(file.0, holder);
    }

    pub(super) fn close(&mut self, file: InodeId) {
        self.0.remove(file.0);
    }
}
