//! The rules for extended attributes, which are HDFS's. They are kept in a table beside the inodes, so a file that has
//! none pays nothing. They move with their inode, and no change to them touches its times.

use std::sync::Arc;

use dfs_types::calls::attributes::{Access, GetXattrs, RemoveXattr, SetXattr};
use dfs_types::xattr::{MAX_XATTRS, Xattr, XattrFlag, XattrName, XattrNamespace};
use dfs_types::{DfsPath, Error, InodeId, Result};

use super::{Namespace, User};

/// One inode's attributes, sorted by name. Never empty.
pub(super) type Xattrs = Arc<[Xattr]>;

impl Namespace {
    pub(crate) fn get_xattrs(&self, GetXattrs { path, names }: &GetXattrs, user: &User) -> Result<Vec<Xattr>> {
        names.iter().try_for_each(|name| check_namespace_permission(name, path, user))?;
        let id = self.resolve(path, user)?;
        self.check_permission(id, Access::READ, path, user)?;
        let all = self.xattrs_of(id);
        if let Some(name) = names.iter().find(|name| position(all, name).is_err()) {
            return Err(no_such_xattr(path, name));
        }
        let wanted = |name| if names.is_empty() { may_use(name, user) } else { names.contains(name) };
        Ok(all.iter().filter(|xattr| wanted(&xattr.name)).cloned().collect())
    }

    pub(super) fn set_xattr(&mut self, SetXattr { path, xattr, flag }: SetXattr, user: &User) -> Result<()> {
        let id = self.resolve_to_change(&path, &xattr.name, user)?;
        let mut all = self.xattrs_of(id).to_vec();
        match (position(&all, &xattr.name), flag) {
            (Ok(_), XattrFlag::Create) => return Err(Error::XattrExists { path, name: xattr.name.to_string() }),
            (Ok(index), _) => all[index] = xattr,
            (Err(_), XattrFlag::Replace) => return Err(no_such_xattr(&path, &xattr.name)),
            (Err(_), _) if all.len() >= MAX_XATTRS => return Err(Error::TooManyXattrs { path }),
            (Err(index), _) => all.insert(index, xattr),
        }
        self.xattrs.insert(id.0, all.into());
        Ok(())
    }

    pub(super) fn remove_xattr(&mut self, RemoveXattr { path, name }: RemoveXattr, user: &User) -> Result<()> {
        let id = self.resolve_to_change(&path, &name, user)?;
        let mut all = self.xattrs_of(id).to_vec();
        all.remove(position(&all, &name).map_err(|_| no_such_xattr(&path, &name))?);
        if all.is_empty() {
            self.xattrs.remove(id.0);
        } else {
            self.xattrs.insert(id.0, all.into());
        }
        Ok(())
    }

    fn xattrs_of(&self, id: InodeId) -> &[Xattr] {
        self.xattrs.get(id.0).map_or(&[], |all| all)
    }

    /// Everyone may write in a directory such as `/tmp`, so there it is ownership that counts.
    fn resolve_to_change(&self, path: &DfsPath, name: &XattrName, user: &User) -> Result<InodeId> {
        check_namespace_permission(name, path, user)?;
        let id = self.resolve(path, user)?;
        if !self.is_sticky_dir(id) {
            self.check_permission(id, Access::WRITE, path, user)?;
        } else if !self.owns(id, user) {
            return Err(user.denied(path, "it has the sticky bit, so only its owner may change its attributes"));
        }
        Ok(id)
    }
}

fn position(all: &[Xattr], name: &XattrName) -> Result<usize, usize> {
    all.binary_search_by(|xattr| xattr.name.cmp(name))
}

fn may_use(name: &XattrName, user: &User) -> bool {
    name.namespace == XattrNamespace::User || (name.namespace == XattrNamespace::Trusted && user.superuser)
}

fn check_namespace_permission(name: &XattrName, path: &DfsPath, user: &User) -> Result<()> {
    if may_use(name, user) {
        return Ok(());
    }
    Err(user.denied(path, "only user.* attributes can be used, and trusted.* by a superuser"))
}

fn no_such_xattr(path: &DfsPath, name: &XattrName) -> Error {
    Error::NoSuchXattr { path: path.clone(), name: name.to_string() }
}
