//! `append`, and `tail -f`.

use std::io::Write;
use std::process::ChildStdin;

use rustix::process::Signal;

use super::cluster;
use crate::cluster::{Cluster, random_bytes};
use crate::command::Running;
use crate::wait::wait_until;

/// An `append` that has synced `bytes`, and is waiting for more.
fn stalled_append(cluster: &Cluster, path: &str, bytes: &[u8]) -> (Running, ChildStdin) {
    let (append, mut stdin, _) = cluster.dfs(&["append", "-", path]).spawn_piped();
    stdin.write_all(bytes).unwrap();
    let length = || cluster.dfs(&["stat", "%b", path]).run().text().trim().parse();
    wait_until("the bytes are synced", || length() == Ok(bytes.len()));
    (append, stdin)
}

#[test]
fn append_adds_all_its_sources_or_none() {
    let cluster = cluster();
    cluster.assert_silent(&["-appendToFile a.txt log", "-appendToFile b.txt a.txt log", "append a.txt new/x"]);
    cluster.typed("-appendToFile - log").stdin("piped\n").ok();
    cluster.assert_fails(&[
        ("-appendToFile a.txt nope log", "nope: No such file"),
        ("-appendToFile a.txt tree log", "tree: is a directory"),
        ("-appendToFile a.txt new", "new: is a directory"),
    ]);
    cluster.assert_prints(&[("-cat log", "hello\none\ntwohello\npiped\n"), ("-cat new/x", "hello\n")]);
}

#[test]
fn appenders_take_turns_and_an_interrupted_one_keeps_what_has_arrived() {
    let cluster = cluster();
    let (mut first, _stdin) = stalled_append(&cluster, "log", b"first\n");
    cluster.assert_fails(&[("append --wait 0s a.txt log", "is writing this file")]);
    let mut second = cluster.typed("append a.txt log").spawn();
    wait_until("the second waits", || second.stderr().contains("Waiting"));
    first.signal(Signal::INT);
    assert_eq!([first.wait().code, second.wait().code], [Some(130), Some(0)]);
    assert_eq!(cluster.cat("log"), b"first\nhello\n");
}

#[test]
fn a_killed_appenders_bytes_outlive_a_restart_and_the_next_append_follows_them() {
    let mut cluster = Cluster::start_with_env(&[], &[("DFS_LEASE_SOFT_LIMIT", "2s")]);
    let (mut append, _stdin) = stalled_append(&cluster, "/log", &random_bytes(1000));
    append.signal(Signal::KILL);
    append.wait();
    cluster.kill_all();
    cluster.start_again();

    assert!(cluster.cat("/log") == random_bytes(1000));
    cluster.typed("append - /log").stdin("more").ok();
    assert!(cluster.cat("/log") == [&random_bytes(1000)[..], b"more"].concat());
}

#[test]
fn tail_follows_a_file_as_it_grows_and_when_it_is_replaced() {
    let cluster = cluster();
    let (mut append, mut stdin) = stalled_append(&cluster, "log", b"one\n");
    let tail = cluster.typed("-tail -f -s 20 log").spawn();
    wait_until("the start is shown", || tail.stdout() == b"one\n");
    stdin.write_all(b"two\n").unwrap();
    wait_until("the addition is shown", || tail.stdout() == b"one\ntwo\n");
    drop(stdin);
    assert_eq!(append.wait().code, Some(0));
    cluster.assert_silent(&["-put -f a.txt log"]);
    wait_until("the new file is shown", || tail.stdout() == b"one\ntwo\nhello\n");
}
