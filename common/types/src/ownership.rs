//! Who may use a file or directory, and how that carries over to a replacement or a copy without opening it to more users.

use serde::{Deserialize, Serialize};

use crate::files::FileStatus;

const OWNER: u16 = 0o700;
const GROUP: u16 = 0o070;
const OTHERS: u16 = 0o007;
const READ: u16 = 0o444;

/// An owner, a group and a mode.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ownership {
    pub owner: String,
    pub group: String,
    pub mode: u16,
}

impl Ownership {
    pub fn of(status: &FileStatus) -> Self {
        Self { owner: status.owner.clone(), group: status.group.clone(), mode: status.mode }
    }

    /// This mode for an entry of `group`. If that is another group, anyone may have changed sides between the group and
    /// the others, so both get only what both had.
    pub fn mode_in_group(&self, group: &str) -> u16 {
        if group == self.group {
            return self.mode;
        }
        let common = self.mode & (self.mode >> 3) & OTHERS;
        (self.mode & !(GROUP | OTHERS)) | common << 3 | common
    }

    /// Takes from `mode`, of a copy in `group`, all the rights of those who cannot read this source.
    pub fn limit_copy(&self, group: &str, mode: u16) -> u16 {
        let readers = self.mode_in_group(group) & READ;
        [GROUP, OTHERS].into_iter().filter(|class| readers & class == 0).fold(mode, |mode, class| mode & !class)
    }

    /// Whether a copy that has the ownership `copy` can be read by anyone who cannot read this source.
    pub fn is_exposed_by(&self, copy: &Self) -> bool {
        self.limit_copy(&copy.group, copy.mode) & READ != copy.mode & READ
    }

    /// What both allow. If their owners differ, `fallback_owner` is the owner.
    pub fn intersection(&self, other: &Self, fallback_owner: &str) -> Self {
        let owner = if self.owner == other.owner { &self.owner } else { fallback_owner };
        Self { owner: owner.to_owned(), group: self.group.clone(), mode: self.mode & other.mode_in_group(&self.group) }
    }

    /// For a directory that is as open as this file: those who may read the file may enter it.
    pub fn for_directory(self) -> Self {
        Self { mode: self.mode | (self.mode & READ) >> 2 | OWNER, ..self }
    }

    /// For a file that is as open as this directory. Those who may not enter the directory get nothing.
    pub fn for_file(self) -> Self {
        let may_enter = (self.mode & 0o111) * 0o7;
        Self { mode: self.mode & may_enter & 0o666, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finance(mode: u16) -> Ownership {
        Ownership { owner: "ann".to_owned(), group: "finance".to_owned(), mode }
    }

    #[test]
    fn another_group_gets_only_what_everyone_had() {
        let modes = [0o640, 0o664, 0o604, 0o1777].map(|mode| finance(mode).mode_in_group("staff"));
        assert_eq!(modes, [0o600, 0o644, 0o600, 0o1777]);
        assert_eq!(finance(0o640).mode_in_group("finance"), 0o640);
    }

    #[test]
    fn a_copy_is_closed_to_those_who_cannot_read_its_source() {
        assert_eq!(finance(0o600).limit_copy("finance", 0o666), 0o600);
        assert_eq!(finance(0o640).limit_copy("finance", 0o666), 0o660);
        assert_eq!(finance(0o640).limit_copy("staff", 0o666), 0o600);
        assert_eq!(finance(0o644).limit_copy("staff", 0o660), 0o660);
    }

    #[test]
    fn files_and_directories_are_as_open_as_each_other() {
        assert_eq!([0o640, 0o444].map(|mode| finance(mode).for_directory().mode), [0o750, 0o755]);
        assert_eq!([0o750, 0o744, 0o1777].map(|mode| finance(mode).for_file().mode), [0o640, 0o600, 0o666]);
    }
}
