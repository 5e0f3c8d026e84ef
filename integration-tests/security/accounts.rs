//! A cluster without a secret is closed to the machine's other accounts, as far as that can be tested without root.
//! `other-accounts` tests the rest.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use tempfile::TempDir;

use crate::cluster::{Cluster, Port, try_serve};
use crate::command::dfs;

const ANY_PORT: &str = "--listen 127.0.0.1:0";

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
    assert_eq!(cluster.log().matches("from 755 to 700").count(), 5);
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
fn a_directory_like_tmp_is_refused_before_anything_in_it_changes() {
    let shared = TempDir::new().unwrap();
    fs::set_permissions(&shared, Permissions::from_mode(0o1777)).unwrap();
    let absent = Port::reserve();
    let absent = absent.address();
    for line in [
        "up --port 0 --rpc-port 0".to_owned(),
        format!("namenode --init {ANY_PORT} --rpc-listen 127.0.0.1:0"),
        format!("datanode --namenode {absent} {ANY_PORT} --data-listen 127.0.0.1:0"),
        format!("scheduler --namenode {absent} {ANY_PORT}"),
        format!("worker --namenode {absent} --datanode {absent} {ANY_PORT} --command-user nobody"),
    ] {
        dfs(&Vec::from_iter(line.split(' '))).env("DFS_DIR", shared.path()).fails_with(&["all accounts share it"]);
        assert_eq!((mode(shared.path()), fs::read_dir(&shared).unwrap().count()), (0o1777, 0), "{line}");
    }
}

/// Makes `dir` with this mode, and with a file that is not the cluster's.
fn make_project(dir: &Path, mode: u32) {
    fs::create_dir(dir).and_then(|()| fs::write(dir.join("notes.txt"), "mine")).unwrap();
    fs::set_permissions(dir, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn dfs_up_leaves_a_directory_with_other_things_as_it_is_and_closes_its_own_entries() {
    let root = TempDir::new().unwrap();
    make_project(&root.path().join("cluster"), 0o755);
    let cluster = Cluster::start_in(root, &["--datanodes", "1"], &[]);
    assert_eq!(mode(&cluster.dir()), 0o755);
    for entry in fs::read_dir(cluster.dir()).unwrap().map(|entry| entry.unwrap().path()) {
        assert!(entry.ends_with("notes.txt") || mode(&entry) & 0o077 == 0, "{}", entry.display());
    }
    assert!(!cluster.log().contains("changed the mode"));
}

#[test]
fn dfs_up_refuses_a_directory_with_other_things_in_which_anyone_could_replace_its_folders() {
    let root = TempDir::new().unwrap();
    let dir = root.path().join("open");
    make_project(&dir, 0o777);
    dfs(&["up", "--port", "0", "--rpc-port", "0"]).env("DFS_DIR", &dir).fails_with(&["all accounts can write"]);
    assert_eq!(mode(&dir), 0o777);
}

#[test]
fn a_home_is_not_opened_for_commands() {
    let root = TempDir::new().unwrap();
    let home = root.path().join("home");
    make_project(&home, 0o700);
    let absent = Port::reserve();
    let worker = format!("worker --namenode {0} --datanode {0} {ANY_PORT} --command-user nobody", absent.address());
    let refusal = try_serve(&worker, &home).err().unwrap();
    assert!(refusal.contains("holds other things"), "{refusal}");
    let up = dfs(&["up", "--port", "0", "--rpc-port", "0", "--datanodes", "1", "--command-user", "nobody"]);
    up.env("DFS_DIR", &home).env("RUST_LOG", "off").fails_with(&["--command-user nobody"]);
    assert_eq!(mode(&home), 0o700);
}

#[test]
fn an_unknown_account_among_the_servers_is_refused() {
    let dir = TempDir::new().unwrap();
    let up = dfs(&["up", "--port", "0", "--rpc-port", "0", "--server-users", "root,no-such-account"]);
    up.env("DFS_DIR", dir.path()).fails_with(&["--server-users", "no-such-account"]);
}

#[test]
fn insecure_reaches_every_child_of_dfs_up_and_its_restart_command() {
    let cluster = Cluster::start_with(&["--datanodes", "1", "--insecure"]);
    for process in &cluster.manifest.processes {
        assert!(process.command.iter().any(|word| word == "--insecure"), "{}", process.name);
    }
}

#[test]
fn the_children_of_dfs_up_send_their_tokens_only_to_its_account() {
    let keys = TempDir::new().unwrap();
    let secret = keys.path().join("secret");
    let secret = secret.to_str().unwrap();
    dfs(&["secret", "create", secret]).ok();
    let cluster = Cluster::start_with(&["--datanodes", "1", "--secret-file", secret]);
    let flag = ["--server-users".to_owned(), rustix::process::geteuid().as_raw().to_string()];
    for process in &cluster.manifest.processes {
        assert!(process.command.windows(2).any(|words| words == flag), "{}", process.name);
    }
}
