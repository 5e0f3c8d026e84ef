//! Each user's trash, laid out as Hadoop's is, so that its clients can share it.
//!
//! What is deleted goes to `/user/NAME/.Trash/Current`, under its old path. In time `Current` becomes a checkpoint,
//! named after that moment, and a checkpoint is deleted when it has been kept for long enough.

use std::fmt::Display;

use chrono::{DateTime, NaiveDateTime};
use dfs_types::{DfsPath, Error, InodeId, MAX_NAME_BYTES, Result};

use super::{Editor, directories, path_limits};
use crate::namespace::tree::InodeTree;
use crate::namespace::{Attributes, Mutation, ROOT, invalid};

const HOMES: &str = "user";
const TRASH: &str = ".Trash";
const CURRENT: &str = "Current";
const CHECKPOINT_NAME: &str = "%y%m%d%H%M%S";
/// How much longer a checkpoint's name is than `Current`.
const CHECKPOINT_GROWTH: usize = "260131091200".len() - CURRENT.len();
const PRIVATE_MODE: u16 = 0o700;
/// `Current` collects files for `keep` divided by this, so a file stays at most that much longer than `keep`.
const CHECKPOINTS_KEPT: u64 = 4;

/// Returns the new path, or `None` if `path` was already in a trash and is now deleted. Quotas are not checked.
pub(super) fn trash(editor: &mut Editor, path: &DfsPath, recursive: bool) -> Result<Option<DfsPath>> {
    let id = directories::resolve_for_delete(editor, path, recursive)?;
    if matches!(path.names().take(3).collect::<Vec<_>>()[..], [HOMES, _, TRASH]) {
        editor.delete_subtree(id);
        return Ok(None);
    }
    let current = trash_of(&editor.user().name).and_then(|trash| trash.child(CURRENT));
    let current = current.map_err(|_| trash_error(path, "this user can have no home"))?;
    let to = place_in_trash(editor, id, path, &current)?;
    let refused = |error| trash_error(path, error);
    let resolved = editor.resolve_entry(&to, true).map_err(refused)?;
    resolved.check_create(editor.tree(), editor.tree().is_dir(id), editor.user()).map_err(refused)?;
    let creates_current = editor.tree().find(&current).is_none();
    directories::move_to(editor, id, &resolved, PRIVATE_MODE);
    if creates_current && let Some(current) = editor.tree().find(&current) {
        // Nothing else uses a directory's access time, so it records when this `Current` was created.
        editor.set_attributes(current, Attributes { accessed: Some(editor.now()), ..Attributes::default() });
    }
    Ok(Some(to))
}

/// Where `id`, which is at `path`, goes below `current`.
fn place_in_trash(editor: &Editor, id: InodeId, path: &DfsPath, current: &DfsPath) -> Result<DfsPath> {
    if current.starts_with(path) {
        return Err(trash_error(path, "the trash lies inside it"));
    }
    let to = free_path(editor.tree(), current, path, editor.now());
    let to = to.map_err(|_| trash_error(path, "its path is too long"))?;
    if !path_limits::move_fits(editor.tree(), id, path, &to, CHECKPOINT_GROWTH) {
        return Err(trash_error(path, "a path in it is too long"));
    }
    Ok(to)
}

/// `path` below `current`, with a number appended to each name that an earlier deletion already uses.
fn free_path(tree: &InodeTree, current: &DfsPath, path: &DfsPath, now: u64) -> Result<DfsPath> {
    let mut dir = tree.find(current);
    let mut names = path.names().peekable();
    let mut free_path = current.to_string();
    while let Some(name) = names.next() {
        let entry = |name: &str| tree.child(dir?, name);
        let is_ancestor = names.peek().is_some();
        let numbered = (now..).map(|number| numbered(name, number));
        let mut candidates = [name.to_owned()].into_iter().chain(numbered);
        let name = candidates.find(|name| entry(name).is_none_or(|taken| is_ancestor && tree.is_dir(taken)));
        let name = name.expect("there are more numbers than entries");
        dir = entry(&name);
        free_path.extend(["/", &name]);
    }
    free_path.parse()
}

/// Deletes the caller's checkpoints that are older than `keep` milliseconds, or else all of the trash.
pub(super) fn expunge(editor: &mut Editor, keep: Option<u64>) -> Result<()> {
    let trash = match editor.permissions().resolve(&trash_of(&editor.user().name)?) {
        Err(Error::NotFound { .. }) => return Ok(()),
        found => found?,
    };
    match keep {
        Some(keep) => sweep_trash(editor, trash, keep),
        None => {
            let entries: Vec<_> = editor.tree().entries(trash).collect();
            entries.into_iter().for_each(|entry| editor.delete_subtree(entry));
        }
    }
    Ok(())
}

/// The trashes in which [`Change::SweepTrash`](crate::namespace::Change::SweepTrash) has something to do.
pub(crate) fn trashes_to_sweep(tree: &InodeTree, keep: u64, now: u64) -> Vec<InodeId> {
    let homes = tree.child(ROOT, HOMES).into_iter().flat_map(|homes| tree.entries(homes));
    let trashes = homes.filter_map(|home| tree.child(home, TRASH));
    let is_due = |&trash: &InodeId| {
        !expired(tree, trash, keep, now).is_empty() || due_checkpoint(tree, trash, keep, now).is_some()
    };
    trashes.filter(is_due).collect()
}

pub(super) fn sweep_trash(editor: &mut Editor, trash: InodeId, keep: u64) {
    if !editor.tree().contains(trash) || editor.tree().name(trash) != TRASH {
        return;
    }
    for checkpoint in expired(editor.tree(), trash, keep, editor.now()) {
        editor.delete_subtree(checkpoint);
    }
    if let Some((current, name)) = due_checkpoint(editor.tree(), trash, keep, editor.now()) {
        editor.emit(Mutation::Unlink(current));
        editor.emit(Mutation::Link { id: current, parent: trash, name });
    }
}

fn expired(tree: &InodeTree, trash: InodeId, keep: u64, now: u64) -> Vec<InodeId> {
    let made = |entry| NaiveDateTime::parse_from_str(tree.name(entry), CHECKPOINT_NAME).ok();
    // The name is rounded down to a second, so measure the age from the next second.
    let age = |made: NaiveDateTime| now.saturating_add_signed(-(made.and_utc().timestamp() + 1) * 1000);
    tree.entries(trash).filter(|&entry| made(entry).is_some_and(|made| age(made) >= keep)).collect()
}

/// `Current` and its new name, if it is time for it to become a checkpoint.
fn due_checkpoint(tree: &InodeTree, trash: InodeId, keep: u64, now: u64) -> Option<(InodeId, String)> {
    let current = tree.child(trash, CURRENT)?;
    let name = DateTime::from_timestamp_millis(now.try_into().ok()?)?.format(CHECKPOINT_NAME).to_string();
    let is_old_enough = now.saturating_sub(tree.inode(current).accessed.into()) >= keep / CHECKPOINTS_KEPT;
    (is_old_enough && tree.child(trash, &name).is_none()).then_some((current, name))
}

pub(crate) fn trash_of(user: &str) -> Result<DfsPath> {
    DfsPath::home(user)?.child(TRASH)
}

fn trash_error(path: &DfsPath, reason: impl Display) -> Error {
    invalid(path, format!("cannot go to the trash ({reason}); delete it with -skipTrash"))
}

fn numbered(name: &str, number: u64) -> String {
    let number = number.to_string();
    format!("{}{number}", &name[..name.floor_char_boundary(MAX_NAME_BYTES - number.len())])
}
