//! `trash ls` and `trash restore`, and the routes that the web UI has for them.

use super::cluster;
use crate::http;

#[test]
fn a_deleted_folder_comes_back_whole_after_a_file_of_it_was_deleted() {
    let mut cluster = cluster();
    cluster.assert_silent(&["put tree /proj", "chmod 750 /proj"]);
    cluster.typed("rm /proj/x").ok();
    cluster.typed("rm -r /proj").ok();
    cluster.kill("namenode-0");
    cluster.restart("namenode-0");
    let listed = cluster.typed("trash ls").ok();
    let columns = |line: &str| line.split_whitespace().skip(2).take(3).collect::<Vec<_>>().join(" ");
    assert_eq!(listed.lines().skip(1).map(columns).collect::<Vec<_>>(), ["3 /proj/ deleted", "2 /proj/x deleted"]);

    cluster.assert_prints(&[("trash restore /proj", "Restored /proj\n"), ("stat %a /proj", "750\n")]);
    assert_eq!(cluster.tree("/proj"), ["/proj/sub", "/proj/sub/y"]);
    cluster.assert_silent(&["put a.txt /proj/x"]);
    cluster.assert_fails(&[("trash restore /proj/x", "move it away"), ("trash restore /never", "is not in the trash")]);

    let older = cluster.typed("trash ls --json /proj/x").json()[0]["location"].take();
    cluster.typed("rm /proj/x").ok();
    cluster.dfs(&["trash", "restore", "/proj/x", "--from", older.as_str().unwrap()]).ok();
    assert_eq!(cluster.cat("/proj/x"), b"x\n");
}

#[test]
fn the_routes_list_restore_and_empty_the_trash() {
    let cluster = cluster();
    cluster.assert_silent(&["put a.txt b.txt /"]);
    cluster.typed("rm /a.txt /b.txt").ok();
    let page = cluster.get("/api/v1/trash?offset=1");
    assert_eq!((page["total"].as_u64(), page["entries"][0]["path"].as_str()), (Some(2), Some("/a.txt")));
    let call = |method, route: &str| http::request(method, &format!("{}/api/v1/trash{route}", cluster.url()), &[], b"");
    assert_eq!(call("POST", "/restore?path=/a.txt").json()["length"], 6);
    assert_eq!(call("DELETE", "").status, 200);
    assert_eq!(call("POST", "/restore?path=/b.txt").status, 404);
}

#[test]
fn removing_everything_in_a_home_leaves_its_trash() {
    let cluster = cluster();
    cluster.assert_silent(&["put a.txt b.txt ."]);
    cluster.typed("rm a.txt").ok();
    cluster.typed("rm -r *").ok();
    cluster.typed("trash restore a.txt b.txt").ok();
    assert_eq!(cluster.cat("*.txt"), b"hello\none\ntwo");
}
