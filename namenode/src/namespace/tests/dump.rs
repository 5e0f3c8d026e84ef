//! All that a namespace holds, as text. Recordings of old formats are compared with it, so its form never changes.

use std::fmt::{Result, Write};

use dfs_types::cluster::Duty;
use dfs_types::{DfsPath, InodeId};

use super::walk;
use crate::namespace::{ManualSafeMode, Mutation, Namespace, Quotas};

pub(crate) fn dump(namespace: &Namespace) -> String {
    let mut text = String::new();
    write_settings(&mut text, namespace).unwrap();
    for status in walk(namespace, &DfsPath::root()) {
        let (owner, group) = (&status.owner, &status.group);
        writeln!(text, "{} is inode {} of {owner}:{group}, mode {:o}", status.path, status.id, status.mode).unwrap();
        writeln!(text, "  modified {}, accessed {}", status.modified, status.accessed).unwrap();
        write_usage(&mut text, namespace, status.id).unwrap();
        if !status.is_dir() {
            writeln!(text, "  replication {}, block size {}", status.replication, status.block_size).unwrap();
            write_blocks(&mut text, namespace, status.id).unwrap();
        }
        for xattr in namespace.xattrs.of(status.id) {
            writeln!(text, "  xattr {} = {:?}", xattr.name, xattr.value).unwrap();
        }
    }
    text
}

fn write_settings(text: &mut String, namespace: &Namespace) -> Result {
    let next = namespace.counters();
    writeln!(text, "cluster {}", namespace.settings().cluster().unwrap())?;
    writeln!(text, "next inode {}, block {}, stamp {}", next.inode, next.block, next.stamp)?;
    let (files, directories) = (namespace.tree().file_count(), namespace.tree().directory_count());
    writeln!(text, "{files} files, {directories} directories, {} blocks", namespace.blocks().count())?;
    let scheduler = namespace.settings().scheduler().map_or("none", |url| url.as_str());
    writeln!(text, "scheduler {scheduler}, epoch {}", namespace.settings.scheduler_epoch())?;
    match namespace.settings().manual_safe_mode() {
        Some(ManualSafeMode::Operator) => writeln!(text, "in safe mode by the operator")?,
        Some(ManualSafeMode::Restored) => writeln!(text, "in safe mode after a restore")?,
        None => {}
    }
    namespace.settings.mutations().try_for_each(|setting| match setting {
        Mutation::SetDuty { node, duty: Duty::Decommission } => writeln!(text, "DataNode {node} is decommissioned"),
        Mutation::SetDuty { node, duty: Duty::Maintenance { until } } => {
            writeln!(text, "DataNode {node} is in maintenance until {until}")
        }
        _ => Ok(()),
    })
}

fn write_usage(text: &mut String, namespace: &Namespace, id: InodeId) -> Result {
    let used = namespace.content_summary(id);
    let (files, directories) = (used.files, used.directories);
    writeln!(text, "  {files} files, {directories} directories, {} bytes, {} with replicas", used.length, used.space)?;
    match namespace.tree.quotas(id) {
        Quotas { names: None, space: None } => Ok(()),
        Quotas { names, space } => writeln!(text, "  quota of names {names:?}, of space {space:?}"),
    }
}

fn write_blocks(text: &mut String, namespace: &Namespace, file: InodeId) -> Result {
    if let Some(writer) = namespace.open_files.get(file) {
        writeln!(text, "  open by {}, temporary {}", writer.name, writer.temporary)?;
    }
    for located in namespace.blocks_of(file) {
        let block = located.block;
        let replication = namespace.blocks().replication(block.id).unwrap();
        writeln!(
            text,
            "  block {}, stamp {}, {} bytes, replication {replication}",
            block.id, block.stamp, block.length
        )?;
        for node in located.pipeline.iter().flatten() {
            writeln!(text, "    being written to {node}")?;
        }
        if let Some(recovery) = namespace.blocks().recovery(block.id) {
            writeln!(text, "    in recovery at stamp {}, truncating to {:?}", recovery.stamp, recovery.truncate_to)?;
        }
    }
    Ok(())
}
