//! What earlier versions stored must still open. `record` and `record-group` made the directories here, and none is
//! ever changed.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::cluster::Cluster;
use crate::wait::wait_until;

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/integration-tests/stored/format-1");
const FORMAT_1_GROUP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/integration-tests/stored/format-1-group");
const FORMAT_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/integration-tests/stored/format-2");
/// The recorded trash and jobs must not expire, however old they get.
const KEEP_ALL: [(&str, &str); 2] = [("DFS_TRASH_KEEP", "1000y"), ("DFS_KEEP_HISTORY", "1000y")];

fn start_on_a_copy(recording: &str, env: &[(&str, &str)]) -> Cluster {
    let root = TempDir::new().unwrap();
    for entry in WalkDir::new(Path::new(recording).join("cluster")) {
        let entry = entry.unwrap();
        let copy = root.path().join(entry.path().strip_prefix(recording).unwrap());
        if entry.file_type().is_dir() {
            fs::create_dir(copy)
        } else {
            fs::write(copy, fs::read(entry.path()).unwrap())
        }
        .unwrap();
    }
    Cluster::start_in(root, &["--datanodes", "1"], &[&KEEP_ALL, env].concat())
}

#[track_caller]
fn assert_transcript_holds(cluster: &Cluster, recording: &str) {
    let transcript = fs::read_to_string(Path::new(recording).join("transcript")).unwrap();
    let commands = transcript.lines().filter_map(|line| line.strip_prefix("$ "));
    let replayed: String = commands.map(|command| format!("$ {command}\n{}", cluster.typed(command).ok())).collect();
    assert_eq!(replayed, transcript);
}

fn list_jobs(cluster: &Cluster) -> Vec<Value> {
    cluster.typed("job list --json").ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn restore_backup(cluster: &mut Cluster, recording: &str) {
    let dir = cluster.process("namenode-0").dir.clone();
    cluster.kill("namenode-0");
    fs::remove_dir_all(&dir).unwrap();
    cluster.dfs(&["admin", "restore", "--dir", dir.to_str().unwrap(), &format!("{recording}/backup")]).ok();
    cluster.restart("namenode-0");
}

#[test]
fn format_1_says_what_it_said_when_it_was_recorded() {
    let cluster = start_on_a_copy(FORMAT_1, &[]);
    assert_transcript_holds(&cluster, FORMAT_1);

    let jobs = list_jobs(&cluster);
    assert_eq!(jobs.len(), 2);
    for job in jobs {
        let report = cluster.dfs(&["job", "status", "--json", job["id"].as_str().unwrap()]).json();
        assert_eq!([&report["name"], &report["state"]], ["words", "succeeded"]);
        assert_eq!(report["counters"]["input_records"], 2);
    }
}

#[test]
fn format_1_can_be_written_on() {
    let mut cluster = start_on_a_copy(FORMAT_1, &[("DFS_LEASE_SOFT_LIMIT", "1s")]);
    for path in ["/snapshot/open", "/log/open", "/log/appended", "/log/new"] {
        cluster.dfs(&["append", "-D", "dfs.replication=1", "-", path]).stdin("later\n").ok();
    }
    cluster.kill_all();
    cluster.start_again();
    assert_eq!(cluster.cat("/*/open"), b"synced\nlater\nsynced\nlater\n");
    assert_eq!(cluster.cat("/log/{appended,new}"), b"appended\nmore\nlater\nlater\n");
    cluster.typed("fsck --verify /snapshot /log").ok();
}

#[test]
fn the_files_of_format_1_are_kept_until_the_upgrade_is_finalized() {
    let cluster = start_on_a_copy(FORMAT_1, &[]);
    cluster.put("/new", "new", &["--replication", "1"]);
    let previous = cluster.process("namenode-0").dir.join("previous");
    for name in ["VERSION", "log", "snapshot"] {
        let recorded = fs::read(Path::new(FORMAT_1).join("cluster/namenode-0").join(name)).unwrap();
        assert!(fs::read(previous.join(name)).unwrap() == recorded, "{name}");
    }
    assert!(cluster.typed("admin upgrade").ok().contains("at feature level 1. Every server supports a higher one"));
    cluster.typed("admin upgrade finalize").ok();
    wait_until("the old files are deleted", || !previous.exists());
    assert_eq!(cluster.cat("/new"), b"new");
}

#[test]
fn a_backup_of_format_1_can_be_restored() {
    let mut cluster = start_on_a_copy(FORMAT_1, &[]);
    let names = cluster.typed("ls -R /snapshot").ok();
    restore_backup(&mut cluster, FORMAT_1);

    assert_eq!(cluster.typed("ls -R /snapshot").ok(), names);
    cluster.typed("ls /log").fails_with(&["no such file"]);
    wait_until("a file can be read", || cluster.typed("cat /snapshot/joined").run().stdout == b"joined\npart\n");
}

#[test]
fn format_1_grows_to_three_namenodes_and_outlives_the_first() {
    let mut cluster = start_on_a_copy(FORMAT_1, &[("DFS_NAMENODES", "3")]);
    let before = cluster.tree("/snapshot");
    cluster.kill("namenode-0");
    assert_eq!(cluster.tree("/snapshot"), before);
    assert_eq!(cluster.typed("job list --json").ok().lines().count(), 2);
}

#[test]
fn a_group_in_format_1_catches_up_its_lagging_member() {
    let mut cluster = start_on_a_copy(FORMAT_1_GROUP, &[]);
    assert_transcript_holds(&cluster, FORMAT_1_GROUP);
    cluster.wait_for_equal_hashes();
    // With another member gone, an edit commits only once the one that lagged has every edit before it.
    cluster.kill("namenode-1");
    cluster.typed("mkdir /new").ok();
    assert_transcript_holds(&cluster, FORMAT_1_GROUP);
}

#[test]
fn jobs_in_format_1_keep_their_outcomes_and_an_unfinished_one_runs_again() {
    let cluster = start_on_a_copy(FORMAT_1_GROUP, &[]);
    let job = |name: &str| list_jobs(&cluster).into_iter().find(|job| job["name"] == name).unwrap();
    for state in ["succeeded", "failed", "killed"] {
        assert_eq!(job(state)["state"], state);
    }
    assert!(cluster.dfs(&["job", "logs", job("failed")["id"].as_str().unwrap()]).ok().contains("out of luck"));

    assert_eq!(job("unfinished")["state"], "running");
    cluster.typed("touch /go-on").ok();
    wait_until("the unfinished job ends", || job("unfinished")["state"] != "running");
    assert_eq!(cluster.cat("/unfinished/part-*"), b"ADA\n");
}

#[test]
fn a_groups_backup_in_format_1_restores_to_one_namenode() {
    let mut cluster = Cluster::start_with(&["--datanodes", "1"]);
    cluster.kill("datanode-0");
    restore_backup(&mut cluster, FORMAT_1_GROUP);

    assert_eq!(cluster.tree("/succeeded").len(), 3);
    assert!(cluster.typed("getfattr -d -e hex /in").ok().contains("user.origin=0x00ff"));
    cluster.typed("ls /late").fails_with(&["no such file"]);
}

#[test]
fn format_2_and_its_backup_say_what_they_said_when_they_were_recorded() {
    let mut cluster = start_on_a_copy(FORMAT_2, &[]);
    assert_transcript_holds(&cluster, FORMAT_2);
    assert_eq!(list_jobs(&cluster).len(), 2);

    let names = cluster.typed("ls -R /snapshot").ok();
    restore_backup(&mut cluster, FORMAT_2);
    assert_eq!(cluster.typed("ls -R /snapshot").ok(), names);
}
