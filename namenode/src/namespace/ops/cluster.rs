//! The rules for the cluster's own settings. The service has checked that the caller is a superuser.

use dfs_types::cluster::Duty;
use dfs_types::version::FeatureLevel;
use dfs_types::{BlockId, ClusterId, DataNodeId, GenStamp, InodeId, SchedulerEpoch};
use url::Url;

use super::Editor;
use crate::namespace::mutation::value_from_clock;
use crate::namespace::{Counters, DIRECTORY_MODE, ManualSafeMode, Mutation, ROOT, SUPERGROUP, SkippedIds};

pub(super) fn format(editor: &mut Editor, cluster: ClusterId, level: FeatureLevel) {
    if editor.settings().cluster().is_some() {
        return;
    }
    editor.emit(Mutation::SetClusterId(cluster));
    editor.emit(Mutation::SetFeatureLevel(level));
    let owner = editor.user().name.clone();
    editor.emit(Mutation::AddInode { id: ROOT, owner, group: SUPERGROUP.into(), mode: DIRECTORY_MODE, layout: None });
}

pub(super) fn complete_migration(editor: &mut Editor) {
    if editor.settings().feature_level().is_none() {
        editor.emit(Mutation::SetFeatureLevel(FeatureLevel::MIGRATED));
    }
}

/// Moves the counters past all that a newer copy of this namespace may have used. If the clock is behind a counter, it
/// says nothing about that, and a random distance makes it unlikely that two copies land on the same ids.
pub(super) fn jump_counters(editor: &mut Editor, random: u32) {
    let from_clock = value_from_clock(editor.now());
    let jump = |counter| if counter < from_clock { from_clock } else { counter + u64::from(random) };
    let old = editor.counters();
    let new = Counters {
        inode: InodeId(jump(old.inode.0)),
        block: BlockId(jump(old.block.0)),
        stamp: GenStamp(jump(old.stamp.0)),
    };
    editor.emit(Mutation::AdvanceCounters(new));
    editor.emit(Mutation::AddSkippedIds(SkippedIds { blocks: old.block..new.block, stamps: old.stamp..new.stamp }));
}

pub(super) fn delete_unknown_blocks(editor: &mut Editor, highest: Option<BlockId>) {
    if let Some(BlockId(highest)) = highest.filter(|&highest| highest >= editor.counters().block) {
        editor.emit(Mutation::AdvanceCounters(Counters { block: BlockId(highest + 1), ..editor.counters() }));
    }
    editor.emit(Mutation::ForgetSkippedIds);
    set_safe_mode(editor, false);
}

pub(super) fn raise_feature_level(editor: &mut Editor, level: FeatureLevel) {
    if editor.settings().feature_level() < Some(level) {
        editor.emit(Mutation::SetFeatureLevel(level));
    }
}

pub(super) fn register_scheduler(editor: &mut Editor, url: Url) -> SchedulerEpoch {
    let epoch = editor.settings().next_scheduler_epoch(editor.now());
    editor.emit(Mutation::SetScheduler { url: Some(url), epoch });
    epoch
}

pub(super) fn set_safe_mode(editor: &mut Editor, on: bool) {
    // Entering keeps `Restored` if it is set.
    let entered = editor.settings().manual_safe_mode().unwrap_or(ManualSafeMode::Operator);
    editor.emit(Mutation::SetSafeMode(on.then_some(entered)));
}

pub(super) fn set_duty(editor: &mut Editor, node: DataNodeId, duty: Duty) {
    editor.emit(Mutation::SetDuty { node, duty });
}
