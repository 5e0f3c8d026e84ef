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

    /// The id under which a call's answer is kept. Another user can neither fetch that answer nor plant one.
    pub(super) fn retry_cache_key(&self, caller: &Caller) -> RequestId {
        if self.authenticates() { caller.own_request() } else { caller.request }
    }

    /// A writer's name is no secret, since errors show it. So it is stored as `USER/NAME`, which no other user can
    /// claim. Doing this twice changes nothing more.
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

    /// Only while the writer still has the block. A call that is sent again gets its first answer, whatever has
    /// become of the file since.
    pub(super) fn with_write_token(&self, file: &OpenFile, mut located: LocatedBlock) -> LocatedBlock {
        if self.authenticates() && self.state.read().namespace.being_written(file, located.block.id).is_ok() {
            self.add_block_token(&mut located, BlockAccess::Write);
        }
        located
    }
}
