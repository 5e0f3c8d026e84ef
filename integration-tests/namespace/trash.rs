//! What the NameNode does with the trash by itself.

use super::cluster;
use crate::wait::wait_until;

#[test]
fn the_trash_empties_itself_and_frees_the_disks() {
    let cluster = cluster(&[("DFS_TRASH_KEEP", "1s")]);
    cluster.assert_allowed("ann", &["put - gone", "put - kept", "rm gone"]);
    // A listing fails if the sweep renames a directory under it.
    let listing = || cluster.typed("ls -C -R /user/ann").run().stdout;
    wait_until("the trash is empty", || listing() == b"/user/ann/.Trash\n/user/ann/kept\n");
    wait_until("one replica is left", || cluster.process("datanode-0").replicas().len() == 1);
    assert_eq!(cluster.cat("/user/ann/kept"), b"ann");
}

#[test]
fn the_trash_is_private_and_keeps_every_version_of_a_name() {
    let cluster = cluster(&[]);
    for version in ["one", "two"] {
        cluster.as_user("ann", "put - f").stdin(version).ok();
        cluster.assert_allowed("ann", &["rm f"]);
    }
    assert_eq!(cluster.as_user("ann", "cat .Trash/Current/user/ann/f*").ok(), "onetwo");
    cluster.assert_denied("bob", &[("ls /user/ann/.Trash", "permission denied")]);
}

#[test]
fn with_the_trash_off_a_delete_is_permanent() {
    let cluster = cluster(&[("DFS_TRASH_KEEP", "0")]);
    cluster.assert_allowed("ann", &["put - f"]);
    assert_eq!(cluster.as_user("ann", "rm f").ok(), "Deleted f\n");
    assert_eq!(cluster.tree("/user"), ["/user/ann"]);
}
