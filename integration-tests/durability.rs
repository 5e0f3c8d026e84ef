//! Acknowledged writes survive any kill, and an unfinished write never appears under its final name.

use std::io::Write;
use std::process::ChildStdin;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rustix::process::Signal;

use crate::cluster::{Cluster, random_bytes};
use crate::command::{Running, dfs};
use crate::wait::wait_until;

#[test]
fn everything_survives_the_kill_of_every_process() {
    let mut cluster = Cluster::start();
    cluster.dfs(&["mkdir", "-p", "/a/b", "/empty"]).ok();
    for path in ["/a/b/many", "/a/moved", "/a/deleted", "/a/replaced"] {
        cluster.put(path, random_bytes(3000), &["--block-size", "1k"]);
    }
    cluster.put("/a/nothing", "", &[]);
    cluster.dfs(&["mv", "/a/moved", "/here"]).ok();
    cluster.dfs(&["rm", "--skip-trash", "/a/deleted"]).ok();
    cluster.put("/a/replaced", "new", &["-f"]);

    for round in ["/first", "/second"] {
        let before = cluster.dfs(&["ls", "-R", "--json", "/"]).json();
        cluster.kill_all();
        cluster.start_again();
        assert_eq!(cluster.dfs(&["ls", "-R", "--json", "/"]).json(), before);
        assert!(cluster.cat("/a/b/many") == random_bytes(3000) && cluster.cat("/here") == random_bytes(3000));
        assert_eq!(cluster.cat("/a/replaced"), b"new");
        cluster.dfs(&["fsck"]).ok();
        cluster.put(round, round, &[]);
    }
    assert_eq!(cluster.cat("/{first,second}"), b"/first/second");
}

#[test]
fn a_kill_amid_writes_loses_none_that_was_acknowledged() {
    let mut cluster = Cluster::start();
    let (url, acknowledged) = (cluster.url().to_owned(), Mutex::new(Vec::new()));
    let killed = AtomicBool::new(false);
    let write_until_killed = |first_length: usize| {
        for length in (first_length..).step_by(3) {
            let put = dfs(&["put", "--namenode", &url, "--block-size", "512", "-", &format!("/{length}")]);
            let mut put = put.stdin(random_bytes(length)).spawn();
            wait_until("the put or the cluster ends", || put.has_ended() || killed.load(Ordering::Relaxed));
            // It would wait a minute for the NameNode to come back.
            put.signal(Signal::KILL);
            if put.wait().code != Some(0) {
                return;
            }
            acknowledged.lock().unwrap().push(format!("/{length}"));
        }
    };
    thread::scope(|scope| {
        let writers = [1000, 1001, 1002].map(|length| scope.spawn(move || write_until_killed(length)));
        wait_until("writes are under way", || {
            assert!(!writers.iter().all(|writer| writer.is_finished()), "no writer is left");
            acknowledged.lock().unwrap().len() >= 10
        });
        cluster.kill_all();
        killed.store(true, Ordering::Relaxed);
    });

    cluster.start_again();
    let mut present = cluster.tree("/");
    present.retain(|path| !path.starts_with("/."));
    for path in acknowledged.into_inner().unwrap() {
        assert!(present.contains(&path), "{path} is lost");
    }
    for path in present {
        assert!(cluster.cat(&path) == random_bytes(path[1..].parse().unwrap()), "{path} differs");
    }
}

/// A `put -f` that has stored some blocks and is waiting for more input.
fn stalled_put(cluster: &Cluster, path: &str) -> (Running, ChildStdin) {
    let blocks = || cluster.get("/api/v1/cluster")["blocks"].as_u64().unwrap();
    let before = blocks();
    let (put, mut stdin, _) = cluster.dfs(&["put", "-f", "--block-size", "256k", "-", path]).spawn_piped();
    stdin.write_all(&random_bytes(600 << 10)).unwrap();
    wait_until("the put has stored a block", || blocks() >= before + 2);
    (put, stdin)
}

#[test]
fn a_killed_put_leaves_its_name_as_it_was() {
    let cluster = Cluster::start();
    cluster.put("/old", "old", &[]);
    for path in ["/new", "/old"] {
        let (mut put, _stdin) = stalled_put(&cluster, path);
        put.signal(Signal::KILL);
        put.wait();
    }
    cluster.dfs(&["ls", "/new"]).fails_with(&["no such file"]);
    assert_eq!(cluster.cat("/old"), b"old");
    cluster.put("/new", "second try", &[]);
    assert_eq!(cluster.cat("/new"), b"second try");
}

#[test]
fn an_interrupted_put_leaves_nothing_at_all() {
    let cluster = Cluster::start();
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let (mut put, _stdin) = stalled_put(&cluster, "/new");
        put.signal(signal);
        let outcome = put.wait();
        assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(code), ""));
        assert_eq!(cluster.tree("/"), [""; 0]);
    }
    wait_until("the disks are empty", || cluster.processes("datanode").iter().all(|node| node.replicas().is_empty()));
}
