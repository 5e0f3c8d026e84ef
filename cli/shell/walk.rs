//! Recursive traversal of a directory tree in the cluster.

use dfs_client::{Client, FileStatus, Result, is_draft};
use futures::future::{FutureExt, ready};
use futures::stream::{self, BoxStream, LocalBoxStream, StreamExt, TryStreamExt};

/// Concurrent edits share one sync of the NameNode's log (group commit).
pub(super) const MAX_CONCURRENT_CALLS: usize = 16;

/// Walks `root` in pre-order. A directory that cannot be listed yields an error, and the walk continues.
pub(super) fn walk(client: &Client, root: FileStatus) -> BoxStream<'_, Result<FileStatus>> {
    let listings = vec![stream::iter([Ok(root)]).boxed()];
    let entries = stream::unfold(listings, move |mut listings| async move {
        loop {
            let Some(entry) = listings.last_mut()?.next().await else {
                listings.pop();
                continue;
            };
            if let Ok(directory) = &entry
                && directory.is_dir()
            {
                listings.push(client.list(&directory.path).boxed());
            }
            return Some((entry, listings));
        }
    });
    entries.boxed()
}

/// As [`walk`], without the drafts of unfinished uploads below `root`, which a copy must not take in.
pub(super) fn walk_to_copy(client: &Client, root: FileStatus) -> BoxStream<'_, Result<FileStatus>> {
    let top = root.id;
    walk(client, root).try_filter(move |entry| ready(entry.id == top || !is_draft(entry))).boxed()
}

/// Applies `change` to `root` and, if `recursive`, to all below it. Yields the results in the order of [`walk`].
///
/// Files are changed concurrently. A directory is changed before it is listed, because the change may grant the
/// permission to list it.
pub(super) fn change_tree<'a, T: 'a, F: Future<Output = Result<T>> + 'a>(
    client: &'a Client,
    root: FileStatus,
    recursive: bool,
    change: impl Fn(FileStatus) -> F + Copy + 'a,
) -> LocalBoxStream<'a, Result<T>> {
    let entries = walk(client, root).take(if recursive { usize::MAX } else { 1 });
    let start = move |entry: FileStatus| async move {
        Ok(if entry.is_dir() { ready(change(entry).await).left_future() } else { change(entry).right_future() })
    };
    entries.and_then(start).try_buffered(MAX_CONCURRENT_CALLS).boxed_local()
}
