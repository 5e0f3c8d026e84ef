//! Calls for a rolling upgrade.

use serde::{Deserialize, Serialize};

use crate::version::{FeatureLevel, ServerVersion};

crate::calls! {
    for Users;
    "upgrade-status": GetUpgradeStatus => UpgradeStatus,
    "finalize-upgrade": FinalizeUpgrade => FeatureLevel,
    "hash-namespace": HashNamespace => NamespaceHash,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetUpgradeStatus {}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpgradeStatus {
    pub level: FeatureLevel,
    /// Every NameNode, and every live DataNode.
    pub servers: Vec<ServerStatus>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerStatus {
    /// `NameNode` or `DataNode`.
    pub role: String,
    pub address: String,
    /// Absent if it does not answer.
    pub version: Option<ServerVersion>,
}

/// Raises the feature level to the highest that any NameNode supports, provided that every server does. Only a
/// superuser may call it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FinalizeUpgrade {}

/// Any NameNode answers this from its own state, but only to a superuser.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HashNamespace {}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamespaceHash {
    /// The index of the last log entry that the hash includes.
    pub applied: u64,
    pub sha256: String,
}
