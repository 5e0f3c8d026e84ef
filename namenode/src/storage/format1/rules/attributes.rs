//! Format 1's replication, times, owners, modes, quotas and extended attributes.

use dfs_types::xattr::{Xattr, XattrName, XattrNamespace};
use dfs_types::{DfsPath, InodeId};

use super::checks::WRITE;
use super::{Replay, require};
use crate::namespace::{Attributes, ContentSummary, Mutation, Quotas};
use crate::storage::format1::edits::XattrFlag;

const MAX_XATTRS: usize = 32;

impl Replay<'_> {
    fn emit_if(&mut self, is_allowed: bool, mutation: Mutation) -> Option<()> {
        is_allowed.then(|| self.emit(mutation))
    }

    pub(super) fn set_replication(&mut self, path: &DfsPath, replication: u16) -> Option<()> {
        let id = self.resolve_file(path, WRITE)?;
        let after = ContentSummary::FILE + ContentSummary::bytes(self.namespace.length_of(id), replication);
        self.fits(id, after - self.namespace.content_summary(id), None)?;
        self.emit(Mutation::SetReplication(id, replication));
        Some(())
    }

    pub(super) fn set_times(&mut self, path: &DfsPath, modified: Option<u64>, accessed: Option<u64>) -> Option<()> {
        let id = self.resolve(path)?;
        let attributes = Attributes { modified, accessed, ..Attributes::default() };
        self.emit_if(self.owns(id) || self.may(id, WRITE).is_some(), Mutation::SetAttributes(id, attributes))
    }

    pub(super) fn set_owner(&mut self, path: &DfsPath, owner: Option<String>, group: Option<String>) -> Option<()> {
        let id = self.resolve(path)?;
        let keeps_it = self.owns(id) && owner.as_ref().is_none_or(|owner| *owner == self.user.name);
        let current = self.namespace.tree().group(id);
        let has_group = group.as_ref().is_none_or(|group| self.is_member(group) || group == current);
        let attributes = Attributes { owner, group, ..Attributes::default() };
        self.emit_if(self.user.superuser || (keeps_it && has_group), Mutation::SetAttributes(id, attributes))
    }

    pub(super) fn set_mode(&mut self, path: &DfsPath, mode: u16) -> Option<()> {
        let id = self.resolve(path)?;
        let attributes = Attributes { mode: Some(mode), ..Attributes::default() };
        self.emit_if(self.owns(id), Mutation::SetAttributes(id, attributes))
    }

    pub(super) fn set_quota(
        &mut self,
        path: &DfsPath,
        names: Option<Option<u64>>,
        space: Option<Option<u64>>,
    ) -> Option<()> {
        let id = self.resolve(path)?;
        let current = self.namespace.tree().quotas(id);
        let quotas = Quotas { names: names.unwrap_or(current.names), space: space.unwrap_or(current.space) };
        self.emit_if(self.user.superuser && self.is_dir(id), Mutation::SetQuotas(id, quotas))
    }

    pub(super) fn set_xattr(&mut self, path: &DfsPath, name: XattrName, value: Vec<u8>, flag: XattrFlag) -> Option<()> {
        let id = self.resolve_for_xattr(path, &name)?;
        let xattrs = self.namespace.xattrs();
        let is_allowed = if xattrs.contains(id, &name) {
            flag != XattrFlag::Create
        } else {
            flag != XattrFlag::Replace && xattrs.of(id).len() < MAX_XATTRS
        };
        self.emit_if(is_allowed, Mutation::SetXattr(id, Xattr { name, value }))
    }

    pub(super) fn remove_xattr(&mut self, path: &DfsPath, name: XattrName) -> Option<()> {
        let id = self.resolve_for_xattr(path, &name)?;
        self.emit_if(self.namespace.xattrs().contains(id, &name), Mutation::RemoveXattr(id, name))
    }

    fn resolve_for_xattr(&self, path: &DfsPath, name: &XattrName) -> Option<InodeId> {
        let may_be_trusted = name.namespace == XattrNamespace::Trusted && self.user.superuser;
        require(name.namespace == XattrNamespace::User || may_be_trusted)?;
        self.resolve(path)
            .filter(|&id| if self.is_sticky_dir(id) { self.owns(id) } else { self.may(id, WRITE).is_some() })
    }
}
