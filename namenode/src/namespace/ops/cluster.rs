//! The rules for the cluster's own settings. The service has checked that the caller is a superuser.

use dfs_types::cluster::Duty;
use dfs_types::version::FeatureLevel;
use dfs_types::{BlockId, ClusterId, DataNodeId, GenStamp, SchedulerEpoch};
use url::Url;

use super::Editor;
use crate::namespace::{Counters, DIRECTORY_MODE, ManualSafeMode, Mutation, ROOT, SUPERGROUP};

pub(super) fn format(editor: &mut Editor, cluster: ClusterId, level: FeatureLevel) {
    if editor.settings().cluster().is_some() {
        return;
    }
    editor.emit(Mutation::SetClusterId(cluster));
    editor.emit(Mutation::SetFeatureLevel(level));
    let owner = editor.user().name.clone();
    editor.emit(Mutation::AddInode { id: ROOT, owner, group: SUPERGROUP.into(), mode: DIRECTORY_MODE, layout: None });
}

/// The old binary may yet be started on the copy that the migration left, and would go on from the old counters. So
/// block ids and stamps jump, or it could take a replica that is written from now on for one of its own.
pub(super) fn complete_migration(editor: &mut Editor) {
    if editor.settings().feature_level().is_some() {
        return;
    }
    let old = editor.counters();
    let [block, stamp] = [old.block.0, old.stamp.0].map(|counter| Counters::jump(counter, editor.now()));
    editor.emit(Mutation::AdvanceCounters(Counters { block: BlockId(block), stamp: GenStamp(stamp), ..old }));
    // This directory may itself be such a copy, and then the jump passes blocks that somebody still wants.
    editor.emit(Mutation::SetSkippedBlocks(old.block..BlockId(block)));
    editor.emit(Mutation::SetFeatureLevel(FeatureLevel::MIGRATED));
}

pub(super) fn raise_feature_level(editor: &mut Editor, level: FeatureLevel) {
    if editor.settings().feature_level() < Some(level) {
        editor.emit(Mutation::SetFeatureLevel(level));
    }
}

pub(super) fn register_scheduler(editor: &mut Editor, url: Url) -> SchedulerEpoch {
    let epoch = SchedulerEpoch(editor.settings().scheduler_epoch().0 + 1);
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
