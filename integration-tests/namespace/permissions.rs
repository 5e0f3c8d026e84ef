//! Owners, groups, modes and the sticky bit.

use super::cluster;
use crate::command::USER;

#[test]
fn only_its_owner_may_write_to_a_home_or_restrict_it() {
    let cluster = cluster(&[]);
    cluster.assert_allowed("ann", &["put - open", "put - secret", "chmod 600 secret", "mkdir shut", "chmod 700 shut"]);
    assert_eq!(cluster.as_user("bob", "cat /user/ann/open").ok(), "ann");
    cluster.assert_denied(
        "bob",
        &[
            ("cat /user/ann/secret", "permission denied for bob: needs read access to /user/ann/secret"),
            ("ls /user/ann/shut", "(ann:supergroup, mode 700)"),
            ("stat /user/ann/shut/missing", "needs execute access to /user/ann/shut"),
            ("put - /user/ann/new", "/user/ann/new: permission denied for bob: needs write access to /user/ann"),
            ("put -f - /user/ann/open", "/user/ann/open: permission denied"),
            ("mkdir /top", "needs write access to / "),
            ("mkdir /user/eve", "needs write access to /user "),
            ("mv /user/ann/open /user/ann/moved", "permission denied"),
            ("rm /user/ann/open", "permission denied"),
            ("truncate 0 /user/ann/open", "permission denied"),
            ("setrep 1 /user/ann/open", "permission denied"),
            ("touch /user/ann/open", "permission denied"),
            ("chmod 777 /user/ann/open", "only its owner"),
            ("chown bob /user/ann/open", "only its owner"),
        ],
    );
    cluster.assert_denied("ann", &[("chown bob open", "only the superuser"), ("chgrp bob open", "not a member")]);
    assert_eq!(cluster.as_user(USER, "cat /user/ann/secret").ok(), "ann");
}

#[test]
fn a_group_shares_a_directory_and_supergroup_may_do_anything() {
    let cluster = cluster(&[("DFS_GROUP", "staff=ann,bob;supergroup=sue")]);
    cluster.assert_allowed("sue", &["mkdir /team", "chown ann:staff /team", "chmod 770 /team"]);
    cluster.assert_allowed("ann", &["put - /team/a"]);
    cluster.assert_allowed("bob", &["put - /team/b", "mv /team/a /team/c"]);
    assert_eq!(cluster.as_user("bob", "stat %u:%g /team/b /team/c").ok(), "bob:staff\nann:staff\n");
    cluster.assert_denied("bob", &[("truncate 0 /team/c", "needs write access to /team/c")]);
    cluster.assert_denied("eve", &[("cat /team/b", "needs execute access to /team")]);
}

#[test]
fn the_sticky_bit_keeps_each_users_entries_from_the_others() {
    let cluster = cluster(&[]);
    cluster.assert_allowed(USER, &["mkdir -p /open/tmp", "chmod 777 /open", "chmod 1777 /open/tmp"]);
    cluster.assert_allowed("ann", &["put - /open/tmp/a", "chmod 666 /open/tmp/a"]);
    cluster.assert_allowed("bob", &["put - /open/tmp/b"]);
    let lines = [
        "rm /open/tmp/a",
        "rm --skip-trash /open/tmp/a",
        "rm -r /open/tmp",
        "mv /open/tmp/a /open/tmp/mine",
        "put -f - /open/tmp/a",
        "concat /open/tmp/b /open/tmp/a",
    ];
    cluster
        .assert_denied("bob", &lines.map(|line| (line, "/open/tmp has the sticky bit, and a belongs to someone else")));
    cluster.assert_allowed("ann", &["rm /open/tmp/a"]);
    cluster.assert_allowed(USER, &["chmod 777 /open/tmp"]);
    cluster.assert_allowed("ann", &["rm /open/tmp/b"]);
}
