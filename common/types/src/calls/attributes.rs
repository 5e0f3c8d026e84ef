//! Calls on attributes: replication, times, owner, mode, quotas and xattrs. A field left out keeps its value.

use std::fmt;
use std::ops::BitOr;

use serde::{Deserialize, Serialize};

use crate::DfsPath;
use crate::xattr::{Xattr, XattrFlag, XattrName};

crate::calls! {
    for Users;
    "set-replication": SetReplication => (),
    "set-times": SetTimes => (),
    "set-owner": SetOwner => (),
    "set-mode": SetMode => (),
    "set-quota": SetQuota => (),
    "set-xattr": SetXattr => (),
    "remove-xattr": RemoveXattr => (),
    "get-xattrs": GetXattrs => Vec<Xattr>,
    "summarize": Summarize => Summary,
    "check-access": CheckAccess => (),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetReplication {
    pub path: DfsPath,
    pub replication: u16,
}

/// Times are milliseconds since the epoch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetTimes {
    pub path: DfsPath,
    pub modified: Option<u64>,
    pub accessed: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetOwner {
    pub path: DfsPath,
    pub owner: Option<String>,
    pub group: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetMode {
    pub path: DfsPath,
    pub mode: u16,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetQuota {
    pub path: DfsPath,
    /// Files and directories, counting the directory itself.
    pub names: Option<Quota>,
    /// Bytes, counting every replica.
    pub space: Option<Quota>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quota {
    Unlimited,
    AtMost(u64),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetXattr {
    pub path: DfsPath,
    pub xattr: Xattr,
    pub flag: XattrFlag,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RemoveXattr {
    pub path: DfsPath,
    pub name: XattrName,
}

/// The extended attributes that have these names, all of which must exist. With no names, all that the caller may see.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetXattrs {
    pub path: DfsPath,
    pub names: Vec<XattrName>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summarize {
    pub path: DfsPath,
}

/// Totals for a path and everything below it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub files: u64,
    pub directories: u64,
    pub length: u64,
    /// Bytes, counting every replica.
    pub space: u64,
    pub name_quota: Option<u64>,
    pub space_quota: Option<u64>,
}

/// Fails with `PermissionDenied` unless the caller has this access to `path`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckAccess {
    pub path: DfsPath,
    pub access: Access,
}

/// Any of the three bits that a mode gives to one class of users.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access(u8);

impl Access {
    pub const NONE: Self = Self(0);
    pub const READ: Self = Self(4);
    pub const WRITE: Self = Self(2);
    pub const EXECUTE: Self = Self(1);
    pub const ALL: Self = Self(7);

    /// Whether the lowest three bits of `mode` grant all of this.
    pub fn is_within(self, mode: u16) -> bool {
        u16::from(self.0) & !(mode & 7) == 0
    }
}

impl BitOr for Access {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = [(Self::READ, "read"), (Self::WRITE, "write"), (Self::EXECUTE, "execute")];
        let names: Vec<_> = kinds.iter().filter(|(kind, _)| self.0 & kind.0 != 0).map(|(_, name)| *name).collect();
        f.write_str(&names.join(" and "))
    }
}
