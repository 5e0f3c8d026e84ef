//! `ls` and `fsck`.

use super::cluster;
use crate::cluster::Cluster;

fn filled_cluster() -> Cluster {
    let cluster = cluster();
    cluster.dfs(&["mkdir", "d", "empty"]).ok();
    cluster.dfs(&["put", "tree", "t"]).ok();
    cluster.put("d/big.txt", [b'.'; 3000], &[]);
    cluster.put("d/b.txt", "one\ntwo", &[]);
    cluster.put("a.txt", "hello\n", &[]);
    cluster
}

#[test]
fn the_long_format_is_hadoops() {
    let cluster = filled_cluster();
    let group = cluster.dfs(&["ls", "--json", "a.txt"]).json()[0]["group"].as_str().unwrap().to_owned();
    let ls = |arguments: &[&str]| {
        let mut text = cluster.dfs(&[&["ls"], arguments].concat()).ok();
        for entry in cluster.dfs(&["ls", "--json", "-R", "/"]).json().as_array().unwrap() {
            let time = chrono::DateTime::from_timestamp_millis(entry["modified"].as_i64().unwrap()).unwrap();
            text = text.replace(&time.format("%F %R").to_string(), "TIME");
        }
        text.replace(&format!("ada {group} "), "ada staff ")
    };
    assert_eq!(
        ls(&[]),
        "Found 4 items\n\
         -rw-r--r--   3 ada staff          6 TIME a.txt\n\
         drwxr-xr-x   - ada staff          0 TIME d\n\
         drwxr-xr-x   - ada staff          0 TIME empty\n\
         drwxr-xr-x   - ada staff          0 TIME t\n"
    );
    assert_eq!(
        ls(&["-R", "t"]),
        "drwxr-xr-x   - ada staff          0 TIME t/sub\n\
         -rw-r--r--   3 ada staff          3 TIME t/sub/y\n\
         -rw-r--r--   3 ada staff          2 TIME t/x\n"
    );
    assert_eq!(ls(&["-h", "/user/ada/d/big.txt"]), "-rw-r--r--   3 ada staff      2.9 K TIME /user/ada/d/big.txt\n");
    assert_eq!(ls(&["-d", "d"]), "drwxr-xr-x   - ada staff          0 TIME d\n");
    assert_eq!(ls(&["empty"]), "");
}

#[test]
fn globs_orders_and_path_styles_are_hadoops() {
    let cluster = filled_cluster();
    let url = format!("{}/user/ada/d", cluster.manifest.hdfs);
    for (arguments, expected) in [
        (&["-S", "d"][..], "d/big.txt d/b.txt"),
        (&["-S", "-r", "d"], "d/b.txt d/big.txt"),
        (&["-r"], "t empty d a.txt"),
        (&["-t"], "a.txt d t empty"),
        (&["-t", "-r"], "empty t d a.txt"),
        (&["*.txt"], "a.txt"),
        (&["[dt]"], "d/b.txt d/big.txt t/sub t/x"),
        (&["d/{b,big}.tx?"], "d/b.txt d/big.txt"),
        (&["/user/*/t/*/y"], "/user/ada/t/sub/y"),
        (&["-d", &url], &url),
    ] {
        let listed = cluster.dfs(&[&["ls", "-C"], arguments].concat()).ok();
        assert_eq!(listed.lines().collect::<Vec<_>>().join(" "), expected, "{arguments:?}");
    }

    cluster.dfs(&["ls", "z*"]).fails_with(&["/user/ada/z*", "no such file"]);
    cluster.dfs(&["ls", "d/[b"]).fails_with(&["[b"]);
    let partly = cluster.dfs(&["ls", "-C", "a.txt", "nope", "t/sub"]).run();
    assert_eq!((partly.code, partly.text()), (Some(1), "a.txt\nt/sub/y\n"));
}

#[test]
fn fsck_counts_a_tree_and_shows_where_blocks_lie() {
    let cluster = cluster();
    cluster.dfs(&["put", "--replication", "1", "tree", "/t"]).ok();
    let report = cluster.dfs(&["fsck", "--json", "/t"]).json();
    assert_eq!([&report["directories"], &report["files"], &report["bytes"], &report["blocks"]], [2, 2, 5, 2]);
    assert_eq!((&report["health"], &report["details"]), (&"healthy".into(), &serde_json::json!([])));

    let address = cluster.process("datanode-0").url().replace("http://", "");
    assert_eq!(cluster.dfs(&["fsck", "--blocks", "/t"]).ok().matches(&address).count(), 2);
    assert_eq!(cluster.dfs(&["fsck", "/nope"]).run().code, Some(2));
}
