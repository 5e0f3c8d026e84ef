//! `mkdir`, `mv`, `rm`, `rmdir` and `expunge`, and names that are hard to handle.

use std::fs;

use super::cluster;

#[test]
fn mkdir_is_strict_unless_given_p() {
    let cluster = cluster();
    cluster.dfs(&["mkdir", "d"]).ok();
    cluster.dfs(&["mkdir", "-p", "d", "p/q/r"]).ok();
    cluster.dfs(&["put", "a.txt"]).ok();
    cluster.dfs(&["mkdir", "d", "e"]).fails_with(&["/user/ada/d", "already exists"]);
    cluster.dfs(&["mkdir", "no/x"]).fails_with(&["/user/ada/no", "no such"]);
    cluster.dfs(&["mkdir", "-p", "a.txt"]).fails_with(&["a.txt"]);
    cluster.dfs(&["mkdir", "-p", "a.txt/x"]).fails_with(&["a.txt", "not a directory"]);
    assert_eq!(cluster.tree("."), ["a.txt", "d", "e", "p", "p/q", "p/q/r"]);
}

#[test]
fn mv_never_overwrites_or_loses_anything() {
    let cluster = cluster();
    cluster.dfs(&["put", "a.txt", "b.txt", "tree", "."]).ok();
    let before = cluster.tree(".");
    for (arguments, words) in [
        (&["a.txt", "b.txt"][..], &["b.txt", "already exists"][..]),
        (&["a.txt", "a.txt"], &["a.txt", "already exists"]),
        (&["nope", "x"], &["nope", "no such file"]),
        (&["a.txt", "no/x"], &["/user/ada/no", "no such directory"]),
        (&["*.txt", "no"], &["/user/ada/no", "no such directory"]),
        (&["tree", "tree/sub"], &["cannot move", "tree/sub/tree"]),
        (&["tree", "tree"], &["cannot move", "tree/tree"]),
    ] {
        cluster.dfs(&[&["mv"], arguments].concat()).fails_with(words);
    }
    assert_eq!(cluster.tree("."), before);

    cluster.dfs(&["mv", "*.txt", "tree/sub"]).ok();
    cluster.dfs(&["mv", "tree/sub", "moved"]).ok();
    assert_eq!(cluster.tree("."), ["moved", "moved/a.txt", "moved/b.txt", "moved/y", "tree", "tree/x"]);
    assert_eq!(cluster.cat("moved/*.txt"), b"hello\none\ntwo");
}

#[test]
fn a_glob_that_is_also_a_name_is_refused() {
    let cluster = cluster();
    for name in ["d[1]/r[1].csv", "d[1]/r1.csv", "d1/r1.csv", "d1/only[1].csv"] {
        cluster.write_local(&format!("g/{name}"), name);
    }
    cluster.dfs(&["put", "g", "/"]).ok();
    cluster.dfs(&["put", "g/d[1]/r[1].csv", "g/d[1]/r1.csv", "."]).ok();
    for command in ["rm", "rm -f", "cat", "chmod 600", "truncate 0", "setrep 1"] {
        cluster.typed(&format!("{command} r[1].csv")).fails_with(&["ambiguous", r"'r\[1\].csv'", "r1.csv"]);
    }
    cluster.dfs(&["mv", "r[1].csv", "x"]).fails_with(&["ambiguous"]);
    cluster.dfs(&["rm", "/g/d[1]/*.csv"]).fails_with(&["ambiguous", r"'/g/d\[1\]/*.csv'"]);
    cluster.dfs(&["rm", "/g/d1/only[1].csv"]).fails_with(&["matches nothing", r"'/g/d1/only\[1\].csv'"]);
    assert_eq!(cluster.cat("{r[1].csv}"), b"d[1]/r1.csv");
    cluster.dfs(&["rm", "--skip-trash", r"r\[1\].csv"]).ok();
    assert_eq!(cluster.tree("."), ["r1.csv"]);
}

#[test]
fn rm_takes_a_directory_only_with_r() {
    let cluster = cluster();
    cluster.dfs(&["put", "a.txt", "b.txt", "tree", "."]).ok();
    cluster.dfs(&["mkdir", "empty"]).ok();
    cluster.dfs(&["rm", "tree"]).fails_with(&["tree", "is a directory", "-r"]);
    cluster.dfs(&["rm", "-f", "empty"]).fails_with(&["empty", "is a directory"]);
    cluster.dfs(&["rm", "z*"]).fails_with(&["z*", "no such file"]);
    cluster.dfs(&["rm", "-r", "/"]).fails_with(&["/"]);
    assert_eq!(cluster.dfs(&["rm", "-f", "nope", "z*"]).ok(), "");
    assert_eq!(cluster.cat("tree/x"), b"x\n");

    assert_eq!(cluster.dfs(&["rm", "-skipTrash", "*.txt"]).ok(), "Deleted a.txt\nDeleted b.txt\n");
    assert_eq!(cluster.dfs(&["rm", "-R", "--skip-trash", "/user/ada/tree"]).ok(), "Deleted /user/ada/tree\n");
    assert_eq!(cluster.tree("."), ["empty"]);
}

#[test]
fn rmdir_takes_only_empty_directories() {
    let cluster = cluster();
    cluster.assert_silent(&["-put tree", "-mkdir -p p/q", "-rmdir p/q p", "-rmdir --ignore-fail-on-non-empty tree"]);
    cluster.assert_fails(&[
        ("-rmdir tree/sub", "tree/sub: directory is not empty"),
        ("-rmdir tree/x", "tree/x: is not a directory"),
        ("-rmdir nope", "nope: no such"),
    ]);
    assert_eq!(cluster.tree("."), ["tree", "tree/sub", "tree/sub/y", "tree/x"]);
}

#[test]
fn what_rm_removes_can_be_restored_until_it_is_expunged() {
    let cluster = cluster();
    cluster.assert_silent(&["-put a.txt b.txt tree ."]);
    let removed = cluster.typed("-rm -r tree").run();
    let note = "Moved tree to the trash at /user/ada/.Trash/Current/user/ada/tree\n";
    assert_eq!((removed.code, removed.text(), removed.stderr.as_str()), (Some(0), "", note));
    cluster.assert_silent(&["-expunge", "-mv .Trash/*/user/ada/tree back"]);
    assert_eq!(cluster.cat("back/sub/y"), b"yy\n");

    cluster.assert_silent(&["-rm a.txt", "-cp b.txt a.txt", "-D fs.trash.interval=60 -rm a.txt"]);
    assert_eq!(cluster.cat(".Trash/*/user/ada/a.txt*"), b"hello\none\ntwo");
    cluster.assert_prints(&[
        ("-D fs.trash.interval=0 -rm b.txt", "Deleted b.txt\n"),
        ("-expunge -immediate", ""),
        ("-find -type f", "back/sub/y\nback/x\n"),
        ("-rm -r back", ""),
        ("-rm -r .Trash", "Deleted .Trash\n"),
        ("-ls", ""),
    ]);
}

#[test]
fn a_name_is_the_same_everywhere() {
    let cluster = cluster();
    cluster.dfs(&["mkdir", "/数据", "/moved"]).ok();
    for name in ["报表 1.csv", "y=1", "y%3D1", "a+b&c#d"] {
        cluster.write_local(name, name);
        cluster.dfs(&["put", name, "/数据"]).ok();
        assert_eq!(cluster.tree("/数据"), [format!("/数据/{name}")]);
        cluster.dfs(&["mv", &format!("/数据/{name}"), "/moved"]).ok();
        cluster.dfs(&["get", &format!("/moved/{name}"), "tree"]).ok();
        assert_eq!(fs::read_to_string(cluster.local("tree").join(name)).unwrap(), name);
    }
}

#[test]
fn a_name_that_looks_like_a_glob_overwrites_nothing_else() {
    let cluster = cluster();
    cluster.put("/r1", "plain", &[]);
    cluster.put("/r[1]", "bracketed", &["-f"]);
    assert_eq!(cluster.dfs(&["cat", "/r1", r"/r\[1\]"]).ok(), "plainbracketed");
}

#[test]
fn control_characters_in_a_name_never_reach_the_terminal() {
    let cluster = cluster();
    let path = "/a\u{1b}c\nb\u{9b}";
    cluster.put(path, "x", &[]);
    assert_eq!(cluster.dfs(&["ls", "--json", "/"]).json()[0]["path"], path);
    for arguments in [&["ls", "/"][..], &["ls", "--json", "/"], &["fsck", "--blocks"], &["mkdir", path], &["rm", path]]
    {
        let outcome = cluster.dfs(arguments).run();
        let shown = outcome.text().to_owned() + &outcome.stderr;
        assert!(shown.contains("/a?c?b?") || shown.contains(r"/a\u001bc\nb\u009b"), "{shown:?}");
        assert!(!shown.contains(['\u{1b}', '\u{9b}']), "{shown:?}");
    }
}
