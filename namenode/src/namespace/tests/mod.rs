//! Helpers shared by the namespace's tests.

mod checkpoint;
mod directory_ops;
mod dump;
mod job_commit;
mod model;
mod property;
mod random;
mod writing;
mod xattrs;

use dfs_types::blocks::Block;
use dfs_types::calls::attributes::SetXattr;
use dfs_types::calls::namespace::{Destination, Locate, OpenFile, Publish, PublishPartitions};
use dfs_types::calls::writing::{Fsync, NewStamp, UpdatePipeline};
use dfs_types::files::FileStatus;
use dfs_types::xattr::{Xattr, XattrFlag};
use dfs_types::{ClientName, DfsPath, Error, GenStamp, SchedulerEpoch};

pub(crate) use self::dump::dump;
pub(crate) use self::random::random_edit;
use super::ops::FREE_BATCH;
use super::retry_cache::MAX_ENTRIES;
use super::*;
use crate::fixture::{Fixture, datanode, new_file, path, superuser};

fn to(text: &str, overwrite: bool) -> Destination {
    Destination { path: path(text), overwrite }
}

fn mkdir(text: &str, parents: bool) -> Change {
    Change::Mkdir { path: path(text), parents, mode: DIRECTORY_MODE }
}

fn rename(from: &str, to: Destination, into_directory: bool) -> Change {
    Change::Rename { from: path(from), to, into_directory }
}

fn delete(text: &str, recursive: bool) -> Change {
    Change::Delete { path: path(text), recursive }
}

fn set_xattr(text: &str, name: &str, flag: XattrFlag) -> Change {
    Change::SetXattr(SetXattr { path: path(text), xattr: Xattr { name: name.parse().unwrap(), value: vec![7] }, flag })
}

fn status(cluster: &Fixture, text: &str) -> FileStatus {
    cluster.state.namespace.status(&path(text), &superuser("root")).unwrap()
}

/// Everything at and below `dir`, found by listing page after page.
fn walk(namespace: &Namespace, dir: &DfsPath) -> Vec<FileStatus> {
    let (mut found, mut after) = (vec![namespace.status(dir, &superuser("root")).unwrap()], None);
    loop {
        let page = namespace.list(dir, after.as_deref(), &superuser("root")).unwrap();
        after = page.entries.last().map(|entry| entry.path.name().to_owned());
        for entry in page.entries {
            found.extend(if entry.is_dir() { walk(namespace, &entry.path) } else { vec![entry] });
        }
        if page.remaining == 0 {
            return found;
        }
    }
}

fn paths(cluster: &Fixture) -> Vec<String> {
    walk(&cluster.state.namespace, &DfsPath::root()).into_iter().skip(1).map(|entry| entry.path.into()).collect()
}
