//! Rolling upgrades.

use dfs_types::Result;
use dfs_types::calls::upgrade::{FinalizeUpgrade, GetUpgradeStatus, HashNamespace, NamespaceHash, UpgradeStatus};
use dfs_types::version::FeatureLevel;
use url::Url;

use crate::Client;

impl Client {
    /// The cluster's feature level, and the levels that its servers support.
    pub async fn upgrade_status(&self) -> Result<UpgradeStatus> {
        self.call(&GetUpgradeStatus {}).await
    }

    /// Raises the feature level, after which older builds can no longer join. Returns the new level.
    pub async fn finalize_upgrade(&self) -> Result<FeatureLevel> {
        self.call(&FinalizeUpgrade {}).await
    }

    /// A hash of one NameNode's namespace. Members that have applied the same log entries have the same.
    pub async fn namespace_hash(&self, namenode: &Url) -> Result<NamespaceHash> {
        self.http().call(namenode, &self.http().caller(self.user()), &HashNamespace {}).await
    }
}
