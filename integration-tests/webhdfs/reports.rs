//! What WebHDFS tells of a file's bytes and blocks, and of the cluster.

use super::*;

#[test]
fn checksums_are_written_as_hdfs_writes_them() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    for (data, algorithm, bytes) in [
        (&b""[..], "MD5-of-0MD5-of-0CRC32", "00000000000000000000000070bc8f4b72a86921468bf8e8441dce51"),
        (b"hello\n", "MD5-of-0MD5-of-512CRC32C", "0000020000000000000000002b559725e23eb93541b0675b41e25ab3"),
        (&[0; 1500], "MD5-of-1MD5-of-512CRC32C", "000002000000000000000001e75b5b2d410bb61c1dd063f34db44633"),
    ] {
        upload(&cluster, "/f", "overwrite=true&blocksize=512", data);
        let expected = json!({ "algorithm": algorithm, "bytes": format!("{bytes}00000000"), "length": 28 });
        assert_eq!(transfer(&cluster, "GET", "/f?op=GETFILECHECKSUM", b"").json()["FileChecksum"], expected);
    }
}

#[test]
fn the_older_form_of_block_locations_adds_the_last_block() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    upload(&cluster, "/f", "blocksize=512", &random_bytes(1100));
    upload(&cluster, "/empty", "", b"");
    let file = &cluster.get("/webhdfs/v1/f?op=GET_BLOCK_LOCATIONS&offset=512&length=1")["LocatedBlocks"];
    let outline = |at: &Value| json!([at["startOffset"], at["block"]["numBytes"], at["locations"][0]["hostName"]]);
    let blocks: Vec<_> = file["locatedBlocks"].as_array().unwrap().iter().map(outline).collect();
    assert_eq!(blocks, [json!([512, 512, "127.0.0.1"])]);
    assert_eq!(outline(&file["lastLocatedBlock"]), json!([1024, 76, "127.0.0.1"]));
    assert_eq!(json!([file["fileLength"], file["isUnderConstruction"]]), json!([1100, false]));
    let empty = &cluster.get("/webhdfs/v1/empty?op=GET_BLOCK_LOCATIONS")["LocatedBlocks"];
    assert_eq!(json!([empty["locatedBlocks"], empty["lastLocatedBlock"]]), json!([[], null]));
}

#[test]
fn a_client_that_probes_the_server_gets_true_answers() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    let get = |target: &str| cluster.get(&format!("/webhdfs/v1{target}"));
    upload(&cluster, "/f", "", b"abc");
    let (defaults, file) = (&get("?op=GETSERVERDEFAULTS")["FsServerDefaults"], get("/f?op=GETFILESTATUS"));
    assert!(
        ["blockSize", "replication"].iter().all(|field| defaults[field] == file["FileStatus"][field]),
        "{defaults}"
    );
    assert_eq!(get("/f?op=GETFILELINKSTATUS"), file);
    assert_eq!(get("?op=GETDELEGATIONTOKEN"), json!({ "Token": null }));

    assert!(boolean(&cluster, "PUT", "/d?op=MKDIRS&permission=1770"));
    let acl = json!({ "owner": USER, "group": "supergroup", "permission": "1770", "stickyBit": true, "entries": [] });
    assert_eq!(get("/d?op=GETACLSTATUS")["AclStatus"], acl);

    let space = wait_for("a heartbeat counts the file", || {
        let status = get("?op=GETSTATUS");
        Some(["used", "remaining", "capacity"].map(|field| status["FsStatus"][field].as_u64().unwrap()))
            .filter(|[used, ..]| *used > 0)
    });
    assert!(space.is_sorted(), "{space:?}");
}

#[test]
fn the_trashes_that_exist_are_listed() {
    let cluster = Cluster::start_with(&["--datanodes", "1"]);
    let roots = |query: &str| {
        let answer = call(&cluster, "GET", &format!("?op=GETTRASHROOTS&{query}")).json();
        answer["Paths"].as_array().unwrap().iter().map(|root| root["path"].clone()).collect::<Value>()
    };
    assert_eq!(roots("allusers=true"), json!([]));
    for path in ["/user/ann/.Trash", "/user/bob/.Trash", "/user/eve"] {
        assert!(boolean(&cluster, "PUT", &format!("{path}?op=MKDIRS")));
    }
    assert_eq!([roots("user.name=ann"), roots("user.name=eve")], [json!(["/user/ann/.Trash"]), json!([])]);
    assert_eq!(roots("allusers=true"), json!(["/user/ann/.Trash", "/user/bob/.Trash"]));
}
