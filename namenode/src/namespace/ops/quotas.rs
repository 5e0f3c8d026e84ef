//! Checks quotas against the directories' content summaries. A directory that is over its quota may still shrink.

use dfs_types::{DfsPath, Error, InodeId, Result};

use crate::namespace::resolved_path::ResolvedPath;
use crate::namespace::{ContentSummary, Namespace, Quotas};

/// Checks the quotas at and above `id`.
pub(super) fn check_growth(namespace: &Namespace, id: InodeId, growth: ContentSummary, path: &DfsPath) -> Result<()> {
    check(namespace, id, growth, None, path)
}

/// Checks that `entry` and its missing parents fit, in place of what is there. It may be an inode that is `moved`.
pub(super) fn check_entry(
    namespace: &Namespace,
    resolved: &ResolvedPath,
    entry: ContentSummary,
    moved: Option<InodeId>,
) -> Result<()> {
    let replaced = resolved.existing.map(|old| namespace.content_summary(old)).unwrap_or_default();
    let growth = entry + ContentSummary::directories(resolved.missing_parents().count()) - replaced;
    check(namespace, resolved.dir, growth, moved, &resolved.path)
}

/// The `moved` inode is already counted in its own ancestors.
fn check(
    namespace: &Namespace,
    id: InodeId,
    growth: ContentSummary,
    moved: Option<InodeId>,
    path: &DfsPath,
) -> Result<()> {
    let tree = namespace.tree();
    for dir in tree.self_and_ancestors(id) {
        if tree.quotas(dir) == Quotas::default() {
            continue;
        }
        let inside = moved.filter(|&moved| tree.self_and_ancestors(moved).any(|above| above == dir));
        let before = namespace.content_summary(dir);
        let after = before + growth - inside.map(|moved| namespace.content_summary(moved)).unwrap_or_default();
        check_directory(namespace, dir, before, after, path)?;
    }
    Ok(())
}

/// Checks the quotas of `dir` alone, whose content goes from `before` to `after`.
pub(super) fn check_directory(
    namespace: &Namespace,
    dir: InodeId,
    before: ContentSummary,
    after: ContentSummary,
    path: &DfsPath,
) -> Result<()> {
    let tree = namespace.tree();
    let quotas = tree.quotas(dir);
    let exceeded = |quota: Option<u64>, before: u64, after: u64| quota.filter(|&quota| after > quota.max(before));
    if let Some(quota) = exceeded(quotas.names, before.names(), after.names()) {
        return Err(Error::NameQuotaExceeded { path: path.clone(), directory: tree.path_of(dir, path)?, quota });
    }
    if let Some(quota) = exceeded(quotas.space, before.space, after.space) {
        return Err(Error::SpaceQuotaExceeded { path: path.clone(), directory: tree.path_of(dir, path)?, quota });
    }
    Ok(())
}
