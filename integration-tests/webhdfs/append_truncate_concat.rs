//! APPEND, TRUNCATE and CONCAT.

use super::*;

#[track_caller]
fn append(cluster: &Cluster, path: &str, body: &[u8]) {
    let response = transfer(cluster, "POST", &format!("{path}?op=APPEND"), body);
    assert_eq!(response.status, 200, "{}", response.json());
}

#[test]
fn a_file_is_appended_to_truncated_and_concatenated() {
    let (cluster, data) = (Cluster::start(), random_bytes(3000));
    upload(&cluster, "/d/f", "blocksize=1024", b"");
    for piece in [&data[..700], &[], &data[700..1024], &data[1024..]] {
        append(&cluster, "/d/f", piece);
    }
    assert_eq!(download(&cluster, "/d/f", ""), data);

    assert!(boolean(&cluster, "POST", "/d/f?op=TRUNCATE&newlength=2048"));
    assert!(!boolean(&cluster, "POST", "/d/f?op=TRUNCATE&newlength=1100"));
    wait_until("the cut is made", || boolean(&cluster, "POST", "/d/f?op=TRUNCATE&newlength=1100"));
    upload(&cluster, "/d/g", "blocksize=512", &data[1100..1700]);
    upload(&cluster, "/d/h", "blocksize=1024", &data[1700..1800]);
    assert_eq!(call(&cluster, "POST", "/d/f?op=CONCAT&sources=/d/g,/d/h").status, 200);
    append(&cluster, "/d/f", &data[1800..]);
    assert_eq!((names(&cluster, "/d"), download(&cluster, "/d/f", "")), (vec!["f".to_owned()], data));
}

#[test]
fn a_change_that_cannot_be_made_is_refused_at_the_first_step() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    upload(&cluster, "/d/f", "", b"abc");
    upload(&cluster, "/g", "", b"d");
    for (target, status, exception, words) in [
        ("/no?op=APPEND", 404, "FileNotFoundException", "does not exist: /no"),
        ("/d?op=APPEND", 404, "FileNotFoundException", "Path is not a file"),
        ("/d/f?op=APPEND&user.name=bob", 403, "AccessControlException", "permission denied for bob"),
        ("/d/f?op=TRUNCATE", 400, "IllegalArgumentException", "parameter \"newlength\""),
        ("/d/f?op=TRUNCATE&newlength=-1", 400, "IllegalArgumentException", "parameter \"newlength\""),
        ("/d/f?op=TRUNCATE&newlength=4", 400, "IllegalArgumentException", "it has only 3"),
        ("/d/f?op=CONCAT&sources=/g", 400, "IllegalArgumentException", "in another directory"),
        ("/d/f?op=CONCAT&sources=/d/f", 400, "IllegalArgumentException", "named twice"),
    ] {
        assert_refused(call(&cluster, "POST", target), status, exception, words);
    }
    assert_eq!(cluster.cat("/{d/f,g}"), b"abcd");
}
