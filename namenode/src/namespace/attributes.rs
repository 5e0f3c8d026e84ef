//! The rules for setting replication, times, owner, mode and quotas.

use dfs_types::calls::attributes::{Access, Quota, SetMode, SetOwner, SetQuota, SetReplication, SetTimes};
use dfs_types::{Error, Result};

use super::content_summary::{ContentSummary, Quotas};
use super::{Namespace, User};

impl Namespace {
    pub(super) fn set_replication(
        &mut self,
        SetReplication { path, replication }: SetReplication,
        user: &User,
    ) -> Result<()> {
        let id = self.resolve_file(&path, Access::WRITE, user)?;
        let growth =
            ContentSummary::FILE + ContentSummary::bytes(self.length_of(id), replication) - self.content_summary(id);
        self.check_quotas(id, growth, None, &path)?;
        self.add_to_ancestors(id, growth);
        self.file_mut(id).replication = replication;
        for block in self.file(id).blocks.as_slice().to_vec() {
            self.set_block_replication(block, replication);
        }
        Ok(())
    }

    pub(super) fn set_times(&mut self, SetTimes { path, modified, accessed }: SetTimes, user: &User) -> Result<()> {
        let id = self.resolve(&path, user)?;
        if !self.owns(id, user) {
            self.check_permission(id, Access::WRITE, &path, user)?;
        }
        let inode = self.inode_mut(id);
        inode.modified = modified.map_or(inode.modified, Into::into);
        inode.accessed = accessed.map_or(inode.accessed, Into::into);
        Ok(())
    }

    pub(super) fn set_owner(&mut self, SetOwner { path, owner, group }: SetOwner, user: &User) -> Result<()> {
        let id = self.resolve(&path, user)?;
        if !self.owns(id, user) {
            return Err(user.denied(&path, "only its owner may change its owner or group"));
        }
        if !user.superuser && owner.as_ref().is_some_and(|owner| *owner != user.name) {
            return Err(user.denied(&path, "only the superuser may give it away"));
        }
        let current = self.metadata.principals.name(self.inode(id).group);
        if let Some(group) = group.as_ref().filter(|group| !user.superuser && !user.is_in(group) && *group != current) {
            return Err(user.denied(&path, format!("not a member of the group {group}")));
        }
        let [owner, group] = [owner, group].map(|name| name.map(|name| self.metadata.principals.intern(&name)));
        let inode = self.inode_mut(id);
        inode.owner = owner.unwrap_or(inode.owner);
        inode.group = group.unwrap_or(inode.group);
        Ok(())
    }

    pub(super) fn set_mode(&mut self, SetMode { path, mode }: SetMode, user: &User) -> Result<()> {
        let id = self.resolve(&path, user)?;
        if !self.owns(id, user) {
            return Err(user.denied(&path, "only its owner may change its mode"));
        }
        self.inode_mut(id).mode = mode;
        Ok(())
    }

    /// A quota may be set below what the directory holds already, which then can only shrink.
    pub(super) fn set_quota(&mut self, SetQuota { path, names, space }: SetQuota, user: &User) -> Result<()> {
        let id = self.resolve(&path, user)?;
        if !user.superuser {
            return Err(user.denied(&path, "only the superuser may set a quota"));
        }
        if !self.is_dir(id) {
            return Err(Error::NotADirectory { path });
        }
        let updated = |requested, current| match requested {
            None => current,
            Some(Quota::Unlimited) => None,
            Some(Quota::AtMost(limit)) => Some(limit),
        };
        let current = self.metadata.quotas.remove(&id).unwrap_or_default();
        let quotas = Quotas { names: updated(names, current.names), space: updated(space, current.space) };
        if quotas != Quotas::default() {
            self.metadata.quotas.insert(id, quotas);
        }
        Ok(())
    }
}
