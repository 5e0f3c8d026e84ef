//! `cp`.

use super::cluster;

#[test]
fn cp_copies_files_and_trees() {
    let cluster = cluster();
    cluster.assert_silent(&["-put a.txt b.txt tree .", "-mkdir tree/empty d", "-cp tree t", "-cp *.txt tree/sub d"]);
    cluster.assert_silent(&["-cp a.txt c.txt", "-cp -f -d b.txt c.txt"]);
    cluster.assert_prints(&[
        ("-find t d", "t\nt/empty\nt/sub\nt/sub/y\nt/x\nd\nd/a.txt\nd/b.txt\nd/sub\nd/sub/y\n"),
        ("-cat t/sub/y d/a.txt c.txt", "yy\nhello\none\ntwo"),
    ]);

    cluster.assert_silent(&["-chmod -R go= t", "-chown -R bob:ops t", "-touch -t 20200102:030405 t t/x"]);
    cluster.assert_silent(&["-cp -p t kept", "-cp t/x plain"]);
    cluster.assert_prints(&[
        ("-stat '%a %u:%g %y' kept kept/x", "700 bob:ops 2020-01-02 03:04:05\n600 bob:ops 2020-01-02 03:04:05\n"),
        ("-stat '%a %u' plain", "600 ada\n"),
    ]);
}

#[test]
fn cp_never_harms_its_source() {
    let cluster = cluster();
    cluster.assert_silent(&["-put a.txt b.txt tree ."]);
    let before = cluster.tree(".");
    cluster.assert_fails(&[
        ("-cp a.txt b.txt", "b.txt: already exists"),
        ("-cp a.txt a.txt", "a.txt: already exists"),
        ("-cp -f -d a.txt a.txt", "would destroy"),
        ("-cp nope x", "nope: no such"),
        ("-cp a.txt no/x", "no such directory"),
        ("-cp tree tree/sub", "lies inside it"),
        ("-cp / tree", "into itself"),
        ("-cp -f tree a.txt", "a.txt"),
    ]);
    cluster.assert_silent(&["-cp -f a.txt a.txt", "-cp -f tree ."]);
    assert_eq!(cluster.tree("."), before);
    cluster.assert_prints(&[("-cat *.txt tree/x", "hello\none\ntwox\n")]);
}
