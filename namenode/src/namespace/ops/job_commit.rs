//! Job commit: the output replaces the target in one edit, with the permissions of the user who ran the job.

use dfs_types::calls::namespace::{Publish, PublishPartitions};
use dfs_types::files::Version;
use dfs_types::{DfsPath, Error, InodeId, Result, SchedulerEpoch};

use super::{Editor, directories, trash};
use crate::namespace::tree::InodeTree;
use crate::namespace::{ContentSummary, DIRECTORY_MODE, invalid};

/// One edit moves all the partitions, and blocks other calls meanwhile.
const MAX_PARTITIONS: usize = 20_000;
const SUCCESS_MARKER: &str = "_SUCCESS";

pub(super) fn publish(editor: &mut Editor, call: Publish, to_trash: bool) -> Result<()> {
    let Publish { staging, target, replaces, epoch } = call;
    let id = resolve_staging(editor, &staging, &target, epoch)?;
    let existing = editor.resolve_entry(&target, true)?.existing;
    if existing.map(|id| Version { id, modified: editor.tree().inode(id).modified.into() }) != replaces {
        return Err(Error::TargetChanged { path: target });
    }
    replace(editor, id, &staging, &target, to_trash)
}

pub(super) fn publish_partitions(editor: &mut Editor, call: PublishPartitions, to_trash: bool) -> Result<()> {
    let PublishPartitions { staging, target, depth, epoch } = call;
    let id = resolve_staging(editor, &staging, &target, epoch)?;
    let tree = editor.tree();
    let mut moves = vec![(id, target.clone())];
    for _ in 0..depth {
        moves = directories_inside(tree, &moves, &target)?;
    }
    let marker = tree.child(id, SUCCESS_MARKER).filter(|&marker| depth > 0 && !tree.is_dir(marker));
    directories::mkdir(editor, &target, true, DIRECTORY_MODE)?;
    for (partition, to) in &moves {
        replace(editor, *partition, &staging, to, to_trash)?;
    }
    if let Some(marker) = marker {
        let to = target.child(SUCCESS_MARKER)?;
        let worth_keeping = editor.tree().find(&to).is_some_and(|old| editor.tree().is_dir(old));
        replace(editor, marker, &staging, &to, to_trash && worth_keeping)?;
    }
    directories::delete(editor, &staging, true)
}

fn resolve_staging(editor: &Editor, staging: &DfsPath, target: &DfsPath, epoch: SchedulerEpoch) -> Result<InodeId> {
    if epoch != editor.settings().scheduler_epoch() {
        return Err(Error::SchedulerReplaced);
    }
    let id = editor.permissions().resolve(staging)?;
    directories::check_rename_paths(staging, target)?;
    if staging.starts_with(target) {
        return Err(invalid(target, "cannot be replaced, since the job's own files lie in it"));
    }
    Ok(id)
}

/// The next level of partitions, each with its destination.
fn directories_inside(
    tree: &InodeTree,
    level: &[(InodeId, DfsPath)],
    target: &DfsPath,
) -> Result<Vec<(InodeId, DfsPath)>> {
    let entries = level.iter().flat_map(|(dir, to)| tree.entries(*dir).map(move |entry| (entry, to)));
    let directories = entries.filter(|&(entry, _)| tree.is_dir(entry)).take(MAX_PARTITIONS + 1);
    let next = directories.map(|(dir, to)| Ok((dir, to.child(tree.name(dir))?))).collect::<Result<Vec<_>>>()?;
    if next.len() > MAX_PARTITIONS {
        return Err(invalid(target, format!("one job can replace at most {MAX_PARTITIONS} partitions")));
    }
    Ok(next)
}

fn replace(editor: &mut Editor, id: InodeId, from: &DfsPath, to: &DfsPath, to_trash: bool) -> Result<()> {
    if to_trash && editor.tree().find(to).is_some() {
        trash::trash(editor, to, true)?;
    }
    let resolved = editor.resolve_entry(to, true)?;
    directories::check_move(editor, id, from, &resolved, ContentSummary::default())?;
    directories::move_to(editor, id, &resolved, DIRECTORY_MODE);
    Ok(())
}
