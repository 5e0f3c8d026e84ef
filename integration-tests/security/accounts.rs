//! A cluster without a secret is closed to the machine's other accounts, as far as that can be tested without root.
//! `other-accounts` tests the rest.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use tempfile::TempDir;

use crate::cluster::Cluster;
use crate::command::dfs;

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o7777
}

#[test]
fn data_directories_are_private_even_if_they_were_open_before() {
    let mut cluster = Cluster::start_with(&["--datanodes", "1"]);
    let dirs: Vec<PathBuf> =
        cluster.manifest.processes.iter().map(|it| it.dir.clone()).chain([cluster.dir()]).collect();
    let modes = || dirs.iter().map(|dir| mode(dir)).collect::<Vec<_>>();
    assert_eq!(modes(), [0o700; 5]);

    cluster.up.signal(Signal::TERM);
    cluster.up.wait();
    dirs.iter().for_each(|dir| fs::set_permissions(dir, Permissions::from_mode(0o755)).unwrap());
    cluster.start_again();
    assert_eq!(modes(), [0o700; 5]);
}

#[test]
fn a_backup_and_what_is_restored_from_it_are_private() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    cluster.typed("admin backup saved").ok();
    cluster.typed("admin restore --dir restored saved").ok();
    let restored: Vec<_> = fs::read_dir(cluster.local("restored")).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!restored.is_empty());
    for file in restored.into_iter().chain([cluster.local("saved")]) {
        assert_eq!(mode(&file), 0o600, "{}", file.display());
    }
}

#[test]
fn a_directory_like_tmp_is_refused_and_not_taken_from_the_other_accounts() {
    let shared = TempDir::new().unwrap();
    fs::set_permissions(&shared, Permissions::from_mode(0o1777)).unwrap();
    dfs(&["up", "--port", "0", "--rpc-port", "0"]).env("DFS_DIR", shared.path()).fails_with(&["all accounts share it"]);
    assert_eq!(mode(shared.path()), 0o1777);
}

#[test]
fn insecure_reaches_every_child_of_dfs_up_and_its_restart_command() {
    let cluster = Cluster::start_with(&["--datanodes", "1", "--insecure"]);
    for process in &cluster.manifest.processes {
        assert!(process.command.iter().any(|word| word == "--insecure"), "{}", process.name);
    }
}
