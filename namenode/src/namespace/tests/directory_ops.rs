//! Making, moving and removing names.

use super::*;

#[test]
fn a_refused_edit_names_its_cause_and_changes_nothing() {
    let mut cluster = Fixture::new();
    cluster.write("/d/file", &[10]);
    cluster.write("/other", &[]);
    cluster.edit(mkdir("/empty", false)).unwrap();
    cluster.create("/open");
    let before = walk(&cluster.state.namespace, &DfsPath::root());

    for (change, message) in [
        (mkdir("/a/b", false), "/a: no such file or directory"),
        (mkdir("/other", true), "/other: already exists"),
        (mkdir("/d/file/x/y", true), "/d/file: is not a directory"),
        (Change::Create(new_file("/other")), "/other: already exists"),
        (Change::Create(new_file("/open")), "/open: writer is writing this file"),
        (Change::Create(NewFile { overwrite: true, ..new_file("/empty") }), "/empty: is a directory"),
        (Change::Create(NewFile { overwrite: true, ..new_file("/") }), "/: is a directory"),
        (delete("/d", false), "/d: directory is not empty"),
        (delete("/", true), "the root cannot be deleted"),
        (delete("/other/x", true), "/other/x: no such file"),
        (rename("/missing", to("/x", false), false), "/missing: no such file"),
        (rename("/other", to("/no/x", false), true), "/no: no such file"),
        (rename("/other", to("/d/file", false), true), "/d/file: already exists"),
        (rename("/other", to("/other", true), false), "/other: already exists"),
        (rename("/other", to("/empty", true), false), "/empty: is a directory"),
        (rename("/empty", to("/other", true), false), "/other: is not a directory"),
        (rename("/empty", to("/d", true), false), "/d: directory is not empty"),
        (rename("/d", to("/d/sub", false), true), "inside the source"),
        (rename("/d", to("/d", false), true), "inside the source"),
        (rename("/", to("/empty", false), true), "the root cannot be moved"),
    ] {
        let error = cluster.edit(change).unwrap_err().to_string();
        assert!(error.contains(message), "{error:?} should say {message:?}");
        assert_eq!(walk(&cluster.state.namespace, &DfsPath::root()), before);
    }
}

#[test]
fn a_rename_moves_into_a_directory_or_replaces_atomically() {
    let mut cluster = Fixture::new();
    cluster.write("/d/old", &[10]);
    cluster.write("/new", &[20]);
    cluster.edit(rename("/new", to("/d", false), true)).unwrap();
    cluster.edit(rename("/d/new", to("/d/new", false), true)).unwrap();
    assert_eq!(paths(&cluster), ["/d", "/d/new", "/d/old"]);

    cluster.edit(rename("/d/new", to("/d/old", true), false)).unwrap();
    assert_eq!(paths(&cluster), ["/d", "/d/old"]);
    assert_eq!((status(&cluster, "/d/old").length, cluster.state.namespace.blocks().count()), (20, 1));
}

#[test]
fn a_home_is_made_at_its_owners_first_write() {
    let mut cluster = Fixture::new();
    assert!(cluster.edit(mkdir("/user/bob/x", false)).is_err());
    assert!(cluster.edit(mkdir("/user/ann/x/y", false)).is_err());
    cluster.edit(Change::Create(NewFile { parents: false, ..new_file("/user/ann/x") })).unwrap();
    let owners = ["/", "/user", "/user/ann", "/user/ann/x"].map(|text| status(&cluster, text).owner);
    assert_eq!(owners, ["root", "root", "ann", "ann"]);
    assert_eq!((status(&cluster, "/").mode, status(&cluster, "/user/ann/x").group.as_str()), (0o755, "supergroup"));
}

#[test]
fn a_large_directory_lists_in_order_and_is_freed_in_batches() {
    let mut cluster = Fixture::new();
    let mut names: Vec<_> = (0..2 * FREE_BATCH).map(|n| format!("/big/{n}{}", "é".repeat(n % 20))).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut names);
    let files: Vec<_> = names.iter().map(|name| cluster.create(name)).collect();
    for name in names.split_off(FREE_BATCH + 700) {
        cluster.edit(delete(&name, false)).unwrap();
    }
    names.sort();
    assert_eq!(paths(&cluster)[1..], names);
    assert_eq!(cluster.state.namespace.list(&path("/big"), Some("\u{10FFFF}"), &cluster.user).unwrap().entries, []);

    cluster.edit(delete("/big", true)).unwrap();
    assert!(paths(&cluster).is_empty() && !cluster.state.namespace.pending_deletes.is_empty());
    assert!(files.iter().all(|file| matches!(cluster.state.namespace.layout(file), Err(Error::NotFound { .. }))));
    cluster.edit(Change::FreeDeleted).unwrap();
    let namespace = &cluster.state.namespace;
    assert!(namespace.pending_deletes.is_empty() && namespace.open_files.iter().next().is_none());
    assert_eq!((namespace.tree().file_count(), namespace.tree().directory_count()), (0, 1));
}
