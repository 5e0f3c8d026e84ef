//! Records the old path, the time and the cause of whatever enters a trash, also by the rename that Hadoop's clients use.

use std::sync::Arc;

use dfs_types::{DfsPath, InodeId, Ownership};

use super::Editor;
use crate::namespace::{Deletion, Mutation, ROOT};

/// Records a deletion, once `id` has moved from `path`, in the directory `old_parent`, into a trash.
pub(super) fn add(editor: &mut Editor, id: InodeId, path: &DfsPath, old_parent: InodeId, job: Option<String>) {
    let tree = editor.tree();
    let above = tree.self_and_ancestors(old_parent).filter(|&dir| dir != ROOT);
    let mut parents: Vec<Ownership> = above.map(|dir| tree.ownership(dir)).collect();
    parents.reverse();
    let deletion = Deletion { path: path.clone(), at: editor.now(), job, parents, changes: tree.changes(id) };
    editor.emit(Mutation::SetDeletion(id, Some(Arc::new(deletion))));
}

pub(super) fn remove(editor: &mut Editor, id: InodeId) {
    if editor.deletions().get(id).is_some() {
        editor.emit(Mutation::SetDeletion(id, None));
    }
}
