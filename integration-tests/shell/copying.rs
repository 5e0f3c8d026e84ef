//! `put`, `get`, `getmerge` and `cat`.

use std::fs::{self, Permissions};
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::{Duration, UNIX_EPOCH};

use rustix::process::Signal;

use super::cluster;
use crate::cluster::{Cluster, random_bytes};
use crate::wait::wait_until;

fn local_names(cluster: &Cluster, dir: &str) -> Vec<String> {
    let entries = fs::read_dir(cluster.local(dir)).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn put_finds_its_target_as_hadoop_does() {
    let cluster = cluster();
    let assert_silent = |arguments: &[&str]| {
        let outcome = cluster.dfs(arguments).run();
        assert_eq!((outcome.code, outcome.text(), outcome.stderr.as_str()), (Some(0), "", ""));
    };
    assert_silent(&["put", "a.txt"]);
    assert_silent(&["mkdir", "dir"]);
    assert_silent(&["put", "a.txt", "b.txt", "di?"]);
    assert_silent(&["put", "tree", "t"]);
    assert_silent(&["put", "tree/sub/", "dir"]);
    cluster.put("in.txt", "piped\n", &[]);
    let expected = "a.txt dir dir/a.txt dir/b.txt dir/sub dir/sub/y in.txt t t/sub t/sub/y t/x";
    assert_eq!(cluster.tree(".").join(" "), expected);
    assert_eq!(cluster.dfs(&["cat", "/user/ada/a.txt", "dir/b.txt", "in.txt"]).ok(), "hello\none\ntwopiped\n");

    assert_silent(&["put", "tree", "t"]);
    let again = cluster.dfs(&["put", "tree", "t"]).run();
    assert_eq!((again.code, again.stderr.matches("already exists").count()), (Some(1), 2));
    assert_silent(&["put", "-f", "--block-size", "1MiB", "--replication", "2", "b.txt", "a.txt"]);
    let status = &cluster.dfs(&["ls", "--json", "a.txt"]).json()[0];
    assert_eq!([&status["length"], &status["block_size"], &status["replication"]], [7, 1 << 20, 2]);
}

#[test]
fn a_refused_put_changes_nothing() {
    let cluster = cluster();
    cluster.put("/old", "old", &[]);
    for (arguments, words) in [
        (&["a.txt", "/old"][..], &["/old", "already exists", "-f"][..]),
        (&["nope", "/x"], &["nope", "No such file"]),
        (&["a.txt", "/no/x"], &["/no", "no such directory"]),
        (&["a.txt", "/no/"], &["/no", "no such directory"]),
        (&["a.txt", "b.txt", "/no"], &["/no", "no such directory"]),
        (&["a.txt", "b.txt", "/old"], &["/old", "not a directory"]),
        (&["a.txt", "/old/x"], &["/old", "not a directory"]),
        (&["-f", "tree", "/old"], &["/old"]),
        (&["-", "/"], &["is a directory"]),
        (&["-", "a.txt", "/"], &["standard input"]),
        (&["a.txt", "/a:b"], &["cannot contain"]),
        (&["--block-size", "1000", "a.txt", "/x"], &["512"]),
    ] {
        cluster.dfs(&[&["put"], arguments].concat()).fails_with(words);
    }
    assert_eq!(cluster.tree("/"), ["/old"]);
    assert_eq!(cluster.cat("/old"), b"old");
}

#[test]
fn put_copies_what_it_can_and_reports_the_rest() {
    let cluster = cluster();
    symlink("nowhere", cluster.local("tree/dangling")).unwrap();
    symlink("../a.txt", cluster.local("tree/link")).unwrap();
    cluster.dfs(&["put", "tree", "/"]).fails_with(&["tree/dangling"]);
    assert_eq!(cluster.cat("/tree/{link,x,sub/y}"), b"hello\nyy\nx\n");

    cluster.write_local("other/a.txt", "other");
    cluster.dfs(&["put", "-f", "a.txt", "other/a.txt", "/"]).fails_with(&["other/a.txt", "an earlier source"]);
    assert_eq!(cluster.cat("/a.txt"), b"hello\n");
}

#[test]
fn a_tree_goes_in_and_comes_out_the_same() {
    let cluster = cluster();
    let names: Vec<_> = (0..30).map(|index| format!("dir-{}/file-{index}", index % 4)).collect();
    names.iter().for_each(|name| cluster.write_local(&format!("many/{name}"), name));
    fs::create_dir(cluster.local("many/empty")).unwrap();
    cluster.dfs(&["put", ".", "/"]).current_dir(cluster.local("many")).ok();

    cluster.dfs(&["get", "/many", "back"]).ok();
    assert_eq!(local_names(&cluster, "back"), local_names(&cluster, "many"));
    for name in &names {
        assert_eq!(&fs::read_to_string(cluster.local(&format!("back/{name}"))).unwrap(), name);
    }
    cluster.dfs(&["get", "/many/*/file-[12]"]).current_dir(cluster.local("back/empty")).ok();
    assert_eq!(local_names(&cluster, "back/empty"), ["file-1", "file-2"]);
}

#[test]
fn get_replaces_a_local_file_only_when_told_to() {
    let cluster = cluster();
    cluster.put("/new", "new", &[]);
    cluster.dfs(&["get", "/new", "a.txt"]).fails_with(&["a.txt", "already exists"]);
    cluster.dfs(&["get", "/nope", "x"]).fails_with(&["/nope", "no such file"]);
    cluster.dfs(&["get", "/new", "no/x"]).fails_with(&["no/x", "no such directory"]);
    cluster.dfs(&["get", "/new", "/new", "a.txt"]).fails_with(&["a.txt", "not a directory"]);
    assert_eq!(fs::read(cluster.local("a.txt")).unwrap(), b"hello\n");

    let metadata = || fs::metadata(cluster.local("a.txt")).unwrap();
    fs::set_permissions(cluster.local("a.txt"), Permissions::from_mode(0o600)).unwrap();
    cluster.dfs(&["get", "-f", "/new", "a.txt"]).ok();
    assert_eq!(fs::read(cluster.local("a.txt")).unwrap(), b"new");
    assert_eq!(metadata().permissions().mode() & 0o777, 0o600);

    cluster.dfs(&["get", "-f", "-p", "/new", "a.txt"]).ok();
    let modified = metadata().modified().unwrap().duration_since(UNIX_EPOCH).unwrap().as_millis();
    assert_eq!(cluster.dfs(&["ls", "--json", "/new"]).json()[0]["modified"], modified as u64);
    assert_eq!(metadata().permissions().mode() & 0o777, 0o644);
}

#[test]
fn a_get_that_ends_half_way_leaves_the_local_file_intact() {
    let cluster = cluster();
    cluster.put("/new", random_bytes(2000), &["--block-size", "512"]);
    let (before, datanode) = (local_names(&cluster, ""), cluster.process("datanode-0"));

    datanode.signal(Signal::STOP);
    let mut get = cluster.dfs(&["get", "-f", "/new", "a.txt"]).spawn();
    wait_until("the draft appears", || local_names(&cluster, "") != before);
    get.signal(Signal::INT);
    assert_eq!(get.wait().code, Some(130));
    datanode.signal(Signal::CONT);

    let last_block = datanode.replicas().into_iter().find(|path| path.metadata().unwrap().len() < 512).unwrap();
    fs::write(last_block, [0; 2000 % 512]).unwrap();
    cluster.dfs(&["get", "-f", "/new", "a.txt"]).fails_with(&["/new", "no good replica"]);

    assert_eq!(local_names(&cluster, ""), before);
    assert_eq!(fs::read(cluster.local("a.txt")).unwrap(), b"hello\n");
}

#[test]
fn put_p_keeps_permissions_and_times() {
    let cluster = cluster();
    for (name, mode) in [("tree/x", 0o400), ("tree/sub", 0o750)] {
        let file = fs::File::open(cluster.local(name)).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_millis(1_234_567)).unwrap();
        file.set_permissions(Permissions::from_mode(mode)).unwrap();
    }
    cluster.typed("-put -p tree").user("bob").ok();
    cluster.assert_prints(&[("-stat '%n %a %Y' /user/bob/tree/*", "sub 750 1234567\nx 400 1234567\n")]);
}

#[test]
fn a_put_that_finds_no_room_says_so_and_leaves_nothing() {
    let cluster = Cluster::start_with_env(&[], &[("DFS_CAPACITY", "10m")]);
    let (old, new) = (random_bytes(6 << 20), random_bytes(7 << 20));
    cluster.put("/old", &old, &[]);
    cluster.dfs(&["put", "-", "/big"]).stdin(vec![7; 50 << 20]).fails_with(&["/big", "space"]);
    assert_eq!(cluster.tree("/"), ["/old"]);
    assert!(cluster.cat("/old") == old);

    cluster.assert_prints(&[("-rm -skipTrash /old", "Deleted /old\n")]);
    cluster.put("/new", &new, &[]);
    assert!(cluster.cat("/new") == new);
}

#[test]
fn getmerge_joins_all_its_sources_or_none() {
    let cluster = cluster();
    cluster.assert_silent(&["-put a.txt b.txt tree .", "-touchz tree/z"]);
    for (arguments, merged) in [
        ("tree", "x\n"),
        ("-nl tree", "x\n\n\n"),
        ("-nl -skip-empty-file tree", "x\n\n"),
        ("-nl b.txt a.txt", "one\ntwo\nhello\n\n"),
    ] {
        cluster.assert_silent(&[&format!("-getmerge {arguments} merged")]);
        assert_eq!(cluster.read_local("merged"), merged);
    }
    cluster.assert_fails(&[
        ("-getmerge b.txt nope a.txt", "nope: no such"),
        ("-getmerge a.txt tree", "not a regular file"),
    ]);
    assert_eq!(cluster.read_local("a.txt"), "hello\n");
}

#[test]
fn cat_goes_on_after_an_operand_that_it_cannot_read() {
    let cluster = cluster();
    cluster.dfs(&["put", "tree", "/t"]).ok();
    for (operands, complaint) in [(&["/t/*"][..], "/t/sub: is a directory"), (&["/nope", "/t/x"], "/nope: no such")] {
        let outcome = cluster.dfs(&[&["cat"], operands].concat()).run();
        assert_eq!((outcome.code, outcome.text()), (Some(1), "x\n"));
        assert!(outcome.stderr.contains(complaint), "{}", outcome.stderr);
    }
}

#[test]
fn cat_ends_quietly_on_a_broken_pipe() {
    let cluster = cluster();
    cluster.put("/big", random_bytes(4 << 20), &[]);
    let (mut cat, _, mut stdout) = cluster.dfs(&["cat", "/big"]).spawn_piped();
    stdout.read_exact(&mut [0; 10]).unwrap();
    drop(stdout);
    let outcome = cat.wait();
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));
}
