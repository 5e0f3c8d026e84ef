//! The names of owners and groups, each kept once however many inodes carry it.

use std::collections::BTreeMap;
use std::sync::Arc;

/// A position in the table.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PrincipalId(pub(crate) u32);

#[derive(Debug, Clone, Default)]
pub(super) struct PrincipalTable {
    names: Vec<String>,
    by_name: BTreeMap<String, PrincipalId>,
}

impl PrincipalTable {
    /// Copies a shared table only for a name that is new.
    pub(super) fn intern(table: &mut Arc<Self>, name: &str) -> PrincipalId {
        if let Some(&known) = table.by_name.get(name) {
            return known;
        }
        let table = Arc::make_mut(table);
        let id = PrincipalId(table.names.len() as u32);
        table.names.push(name.to_owned());
        table.by_name.insert(name.to_owned(), id);
        id
    }

    pub(super) fn name(&self, principal: PrincipalId) -> &str {
        &self.names[principal.0 as usize]
    }

    /// In the order of their ids.
    pub(super) fn names(&self) -> &[String] {
        &self.names
    }
}
