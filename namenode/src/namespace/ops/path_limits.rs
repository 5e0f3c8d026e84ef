//! Whether a move would push a descendant past the limits on path length or depth, where it could no longer be named.

use dfs_types::{DfsPath, InodeId, MAX_DEPTH, MAX_NAME_BYTES, MAX_PATH_CHARS};

use crate::namespace::tree::InodeTree;

#[derive(Debug, Clone, Copy)]
struct PathSize {
    chars: usize,
    levels: usize,
}

impl PathSize {
    fn of(path: &DfsPath) -> Self {
        path.names().fold(Self { chars: 0, levels: 0 }, Self::join)
    }

    fn join(self, name: &str) -> Self {
        self.longer(1, name.chars().count())
    }

    fn longer(self, levels: usize, chars_per_name: usize) -> Self {
        Self { chars: self.chars + levels * (1 + chars_per_name), levels: self.levels + levels }
    }

    fn is_allowed(self) -> bool {
        self.chars <= MAX_PATH_CHARS && self.levels <= MAX_DEPTH
    }
}

/// Whether the subtree of `id` fits at `to`, with `spare` characters left. A move that shortens paths always does.
pub(super) fn move_fits(tree: &InodeTree, id: InodeId, from: &DfsPath, to: &DfsPath, spare: usize) -> bool {
    let old = PathSize::of(from);
    let mut new = PathSize::of(to);
    new.chars += spare;
    (new.chars <= old.chars && new.levels <= old.levels) || subtree_fits(tree, id, new)
}

/// Looks only into trees that have enough directories to pass a limit, so the usual move costs nothing.
fn subtree_fits(tree: &InodeTree, top: InodeId, size: PathSize) -> bool {
    let may_exceed = |id, size: PathSize| !size.longer(tree.directories_in(id) as usize, MAX_NAME_BYTES).is_allowed();
    let mut unchecked = vec![(top, size)];
    while let Some((id, size)) = unchecked.pop() {
        if !size.is_allowed() {
            return false;
        }
        if may_exceed(id, size) {
            let entries = tree.entries(id).map(|entry| (entry, size.join(tree.name(entry))));
            unchecked.extend(entries.filter(|&(entry, size)| may_exceed(entry, size)));
        }
    }
    true
}
