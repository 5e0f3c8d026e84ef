//! `touch`, `setrep`, `chmod`, `chown` and `chgrp`.

use super::{cluster, with_local_files};
use crate::cluster::Cluster;

#[test]
fn touch_sets_times_and_makes_what_is_missing() {
    let cluster = cluster();
    cluster.assert_silent(&["-touch n", "-put a.txt tree .", "-touch tree", "-touch -c n2", "-touchz z", "-touchz z"]);
    cluster.assert_fails(&[
        ("-touchz a.txt", "a.txt: is not empty"),
        ("-touchz tree", "tree: is a directory"),
        ("-touchz no/x", "/user/ada/no"),
        ("-touch no/x", "/user/ada/no"),
        ("-touch q*", "q*: no such"),
    ]);
    cluster.assert_prints(&[
        ("-ls -C", "a.txt\nn\ntree\nz\n"),
        ("-touch -t 20200102:030405 a.txt new", ""),
        ("-stat %b|%y|%x a.txt", "6|2020-01-02 03:04:05|2020-01-02 03:04:05\n"),
        ("-stat new", "2020-01-02 03:04:05\n"),
        ("-touch -m -t 20210102:030405 a.txt", ""),
        ("-stat %y|%x a.txt", "2021-01-02 03:04:05|2020-01-02 03:04:05\n"),
    ]);
    cluster.typed("-touch -a -t 19700101:010001 a.txt").env("TZ", "CET-1").ok();
    cluster.assert_prints(&[("-stat %Y|%X a.txt", "1609556645000|1000\n")]);
}

#[test]
fn setrep_w_returns_once_the_replicas_are_made_or_gone() {
    let cluster = with_local_files(Cluster::start());
    cluster.assert_silent(&["-put --replication 1 a.txt", "-put tree t"]);
    let holders = |path| {
        let report = cluster.dfs(&["fsck", "--blocks", path]).ok();
        cluster.processes("datanode").iter().filter(|node| report.contains(&node.url()["http://".len()..])).count()
    };
    cluster.assert_prints(&[
        ("-setrep -w 3 a.txt", "Replication 3 set: a.txt\nWaiting for a.txt ... done\n"),
        ("-setrep -R 2 t", "Replication 2 set: t/sub/y\nReplication 2 set: t/x\n"),
        ("-du -s t", "5  10  t\n"),
        ("-setrep -w 1 t/x", "Replication 1 set: t/x\nWaiting for t/x ... done\n"),
    ]);
    assert_eq!([holders("a.txt"), holders("t/x")], [3, 1]);
    cluster.assert_fails(&[("-setrep 2 nope", "nope: no such"), ("-setrep -w 4 a.txt", "3 are in service")]);
}

#[test]
fn chmod_chown_and_chgrp_change_a_path_or_a_tree() {
    let cluster = cluster();
    cluster.assert_silent(&["-put a.txt", "-put tree t", "-mkdir empty"]);
    for (change, expected) in [("600", "rw-------\n"), ("u+x,go+r", "rwxr--r--\n"), ("-x", "rw-r--r--\n")] {
        cluster.assert_prints(&[(&format!("-chmod {change} a.txt"), ""), ("-stat %A a.txt", expected)]);
    }
    cluster.assert_silent(&["-chmod 1777 empty", "-chmod -R go-rx t", "-chmod -R g+X t"]);
    cluster.assert_silent(&[
        "-chown bob:ops a.txt",
        "-chown :analysts a.txt",
        "-chown -R bob t",
        "-chgrp -R ops t/sub",
    ]);
    cluster.assert_silent(&["-chgrp staff t empty"]);
    cluster.assert_prints(&[(
        "-stat '%n %a %u:%g' a.txt empty t t/sub/y",
        "a.txt 644 bob:analysts\nempty 1777 ada:staff\nt 710 bob:staff\ny 600 bob:ops\n",
    )]);
    cluster.assert_fails(&[
        ("-chmod 644 nope", "no such"),
        ("-chown bob nope", "no such"),
        ("-chgrp ops nope", "no such"),
    ]);

    for line in ["-chmod 777 /user/ada", "-chown carol /user/ada/a.txt", "-chgrp wheel /user/ada/a.txt"] {
        cluster.typed(line).user("bob").fails_with(&["permission denied"]);
    }
    cluster.assert_silent(&["-chmod -R 000 t"]);
    cluster.typed("-chmod -R u+rX /user/ada/t").user("bob").ok();
    assert_eq!(cluster.typed("-cat /user/ada/t/sub/y").user("bob").ok(), "yy\n");
}

#[test]
fn extended_attributes_are_set_printed_and_removed() {
    let cluster = cluster();
    cluster.assert_silent(&[
        "-put tree",
        "-setfattr -n user.origin -v first tree/x",
        "-setfattr -n user.origin -v -é tree/x",
        "-setfattr -n user.escape -v 0x1b0a tree/x",
        "-setfattr -R -n trusted.seen tree/sub",
        "-mv tree moved",
    ]);
    let below = "# file: moved/sub\ntrusted.seen\n# file: moved/sub/y\ntrusted.seen\n";
    cluster.assert_prints(&[
        ("-getfattr -d moved/x", "# file: moved/x\nuser.escape=\"??\"\nuser.origin=\"-é\"\n"),
        ("-getfattr -n user.escape -e base64 moved/x", "# file: moved/x\nuser.escape=0sGwo=\n"),
        ("-setfattr -x user.origin moved/x", ""),
        ("-getfattr -R -d -e hex moved", &format!("# file: moved\n{below}# file: moved/x\nuser.escape=0x1b0a\n")),
    ]);
    assert_eq!(cluster.typed("getfattr -d --json moved/x").json()[0]["xattrs"]["user.escape"], "\"\u{1b}\n\"");
    cluster.assert_silent(&[&format!("-setfattr -n user.k -v {} moved", "v".repeat(16_383))]);
    cluster.assert_fails(&[
        ("-getfattr -n user.origin moved/x", "no extended attribute \"user.origin\""),
        ("-setfattr -x user.origin moved/x", "no extended attribute"),
        ("-setfattr -n system.a moved", "permission denied"),
        (&format!("-setfattr -n user.k -v {} moved", "v".repeat(16_384)), "at most 16384 bytes"),
    ]);
}
