//! The model's rules for extended attributes.

use dfs_types::DfsPath;
use dfs_types::calls::attributes::SetXattr;
use dfs_types::xattr::{XattrFlag, XattrName};

use super::{Model, STICKY, WRITE, require};

impl Model<'_> {
    pub(super) fn set_xattr(&mut self, SetXattr { path, xattr, flag }: SetXattr) -> Option<()> {
        self.may_change_xattr(&path, &xattr.name)?;
        let replaced = self.entry(&path).xattrs.insert(xattr.name, xattr.value).is_some();
        require(flag != if replaced { XattrFlag::Create } else { XattrFlag::Replace })
    }

    pub(super) fn remove_xattr(&mut self, path: &DfsPath, name: &XattrName) -> Option<()> {
        self.may_change_xattr(path, name)?;
        self.entry(path).xattrs.remove(name).map(drop)
    }

    fn may_change_xattr(&self, path: &DfsPath, name: &XattrName) -> Option<()> {
        let (entry, name) = (self.find(path)?, name.to_string());
        require(name.starts_with("user.") || name.starts_with("trusted.") && self.user.superuser)?;
        require(if entry.is_dir && entry.mode & STICKY != 0 { self.owns(path) } else { self.may(path, WRITE) })
    }
}
