//! The names of owners and groups, each kept once however many inodes carry it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct PrincipalId(u32);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct PrincipalTable {
    names: Vec<String>,
    by_name: BTreeMap<String, PrincipalId>,
}

impl PrincipalTable {
    pub(super) fn intern(&mut self, name: &str) -> PrincipalId {
        *self.by_name.entry(name.to_owned()).or_insert_with(|| {
            self.names.push(name.to_owned());
            PrincipalId(self.names.len() as u32 - 1)
        })
    }

    pub(super) fn name(&self, principal: PrincipalId) -> &str {
        &self.names[principal.0 as usize]
    }
}
