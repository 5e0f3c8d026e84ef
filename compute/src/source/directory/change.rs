//! How two listings of one source differ.

use std::collections::HashSet;

use dfs_client::FileStatus;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Change {
    None,
    /// There are new files, each beside one that was listed before. A job's commit adds whole directories instead.
    FilesAdded,
    Other,
}

impl Change {
    pub(super) fn between(earlier: &[FileStatus], later: &[FileStatus]) -> Self {
        let known: HashSet<_> = earlier.iter().map(|file| (&file.path, file.id)).collect();
        let added: Vec<_> = later.iter().filter(|file| !known.contains(&(&file.path, file.id))).collect();
        let directories: HashSet<_> = earlier.iter().map(|file| file.path.parent()).collect();
        if later.len() - added.len() < earlier.len() {
            Self::Other
        } else if added.is_empty() {
            Self::None
        } else if added.iter().all(|file| directories.contains(&file.path.parent())) {
            Self::FilesAdded
        } else {
            Self::Other
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::splits::tests::file;

    #[test]
    fn a_move_or_a_new_partition_is_more_than_added_files() {
        let listing = |paths: &[&str]| paths.iter().map(|path| file(path, 512, &[]).status).collect::<Vec<_>>();
        for (later, change) in [
            (&["/t/a/1", "/t/z/2"][..], Change::None),
            (&["/t/a/1", "/t/a/3", "/t/z/2"], Change::FilesAdded),
            (&["/t/a/1", "/t/a/2"], Change::Other),
            (&["/t/a/1"], Change::Other),
            (&["/t/a/1", "/t/b/3", "/t/z/2"], Change::Other),
        ] {
            assert_eq!(Change::between(&listing(&["/t/a/1", "/t/z/2"]), &listing(later)), change, "{later:?}");
        }
    }
}
