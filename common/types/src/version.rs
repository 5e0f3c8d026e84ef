//! Which builds can work together. The cluster has one feature level, and every server must support it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Says which records and calls the cluster may use. It rises only with `dfs admin upgrade finalize`, so until then an
/// older build can rejoin.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FeatureLevel(pub u32);

impl FeatureLevel {
    /// A cluster that was migrated from format 1. Its NameNodes keep their old files, and it admits DataNodes and
    /// schedulers that state no version.
    pub const MIGRATED: Self = Self(1);
    /// Level 2 ends both.
    pub const LATEST: Self = Self(2);
}

impl fmt::Display for FeatureLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a server states when it registers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerVersion {
    pub build: String,
    pub min_level: FeatureLevel,
    pub max_level: FeatureLevel,
}

/// The version of a server that states none.
impl Default for ServerVersion {
    fn default() -> Self {
        Self { build: "unknown".to_owned(), min_level: FeatureLevel::MIGRATED, max_level: FeatureLevel::MIGRATED }
    }
}

impl ServerVersion {
    pub fn current() -> Self {
        let build = env!("CARGO_PKG_VERSION").to_owned();
        Self { build, min_level: FeatureLevel::MIGRATED, max_level: FeatureLevel::LATEST }
    }

    /// `server` names this one in the error, as in "this DataNode".
    pub fn check_supports(&self, level: FeatureLevel, server: &str) -> Result<()> {
        let remedy = match level {
            _ if level > self.max_level => "upgrade it",
            _ if level < self.min_level => "run `dfs admin upgrade finalize` before you upgrade it this far",
            _ => return Ok(()),
        };
        let reason = format!("the cluster is at feature level {level}, but {server} has {self}; {remedy}");
        // A server that states no version cannot read the typed error, and would retry for ever.
        Err(if *self == Self::default() { Error::Forbidden { reason } } else { Error::VersionMismatch { reason } })
    }
}

impl fmt::Display for ServerVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "build {}, which supports levels {} to {}", self.build, self.min_level, self.max_level)
    }
}
