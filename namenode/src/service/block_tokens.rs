//! What keeps one user from another's blocks and open files, on a cluster with authentication.

use dfs_protocol::blocks::LocatedBlock;
use dfs_protocol::calls::Caller;
use dfs_protocol::calls::namespace::OpenFile;
use dfs_protocol::security::{BlockAccess, BlockTokenIdentifier, Identity};
use dfs_protocol::transfer::messages::Target;
use dfs_protocol::{ClientName, RequestId, Result};

use super::Service;
use super::arguments::check_name;

impl Service {
    pub(super) fn authenticates(&self) -> bool {
        self.security().secret.is_some()
    }

    /// The key of a call's result in the retry cache. Another user can neither read nor plant that result.
    pub(super) fn retry_cache_key(&self, caller: &Caller) -> RequestId {
        if self.authenticates() { caller.own_request() } else { caller.request }
    }

    /// Rewrites a writer's name as `USER/NAME`, which no other user can claim. The bare name is no secret, since errors
    /// show it. Idempotent.
    pub(super) fn qualify_writer(&self, user: &Identity, writer: &mut ClientName) -> Result<()> {
        if !self.authenticates() {
            return check_name("writer", &writer.0);
        }
        let prefix = format!("{}/", user.name);
        let name = writer.0.strip_prefix(&prefix).unwrap_or(&writer.0);
        check_name("writer", name)?;
        *writer = ClientName(format!("{prefix}{name}"));
        Ok(())
    }

    /// The caller has checked the user's permissions.
    pub(super) fn add_block_token(&self, located: &mut LocatedBlock, access: BlockAccess) {
        let Some(secret) = &self.security().secret else { return };
        let destinations = located.locations.iter().filter(|_| access == BlockAccess::Copy).map(Target::from);
        let identifier =
            BlockTokenIdentifier::new(&located.pool, located.block.id, access, self.config.block_token_ttl);
        located.token = identifier.towards(destinations).sign(secret);
    }

    /// Adds a token only while the writer still has the block: a retry gets its cached result whatever has happened to
    /// the file since.
    pub(super) fn with_write_token(&self, file: &OpenFile, mut located: LocatedBlock) -> LocatedBlock {
        if self.authenticates() && self.state.read().namespace.being_written(file, located.block.id).is_ok() {
            self.add_block_token(&mut located, BlockAccess::Write);
        }
        located
    }
}
