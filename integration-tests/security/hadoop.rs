//! Tokens in the form that Hadoop's clients hold. `compat` has the tests in which those clients use them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use dfs_hadoop_wire::vlong::take_vlong;

use crate::cluster::{Cluster, Transport};
use crate::command::dfs;
use crate::http;

fn take_field(bytes: &mut &[u8]) -> String {
    let length = take_vlong(bytes).unwrap() as usize;
    String::from_utf8_lossy(bytes.split_off(..length).unwrap()).into_owned()
}

/// What Java would send as `delegation=`, by each token's kind and service.
fn read_tokens(file: &Path) -> BTreeMap<String, String> {
    let (bytes, mut tokens) = (fs::read(file).unwrap(), BTreeMap::new());
    let mut rest = bytes.strip_prefix(b"HDTS\0").unwrap();
    for _ in 0..take_vlong(&mut rest).unwrap() {
        let (_alias, start) = (take_field(&mut rest), rest);
        let [_identifier, _password, kind, service] = [(); 4].map(|()| take_field(&mut rest));
        tokens.insert(format!("{kind} {service}"), BASE64_URL_SAFE_NO_PAD.encode(&start[..start.len() - rest.len()]));
    }
    assert_eq!(rest, [0]);
    tokens
}

#[test]
fn a_token_file_is_private_and_labelled_for_each_way_to_name_the_cluster() {
    let dir = tempfile::tempdir().unwrap();
    let typed = |line: &str| dfs(&shlex::split(line).unwrap()).current_dir(dir.path());
    let create = |flags: &str| typed(&format!("token create ann --secret-file key {flags}"));
    let labels = |file: &str| Vec::from_iter(read_tokens(&dir.path().join(file)).into_keys());
    typed("secret create key").ok();

    let token = create("--hadoop-file one --address 127.0.0.1").ok();
    assert_eq!(
        labels("one"),
        [
            "HDFS_DELEGATION_TOKEN 127.0.0.1:8020",
            "SWEBHDFS delegation 127.0.0.1:9870",
            "WEBHDFS delegation 127.0.0.1:9870"
        ]
    );
    assert_eq!(fs::metadata(dir.path().join("one")).unwrap().mode() & 0o777, 0o600);
    typed("token export --hadoop-file group --nameservice ns --address hdfs://127.0.0.1:9000").token(&token).ok();
    assert_eq!(
        labels("group"),
        [
            "HDFS_DELEGATION_TOKEN 127.0.0.1:9000",
            "HDFS_DELEGATION_TOKEN ha-hdfs:ns",
            "SWEBHDFS delegation ha-swebhdfs:ns",
            "WEBHDFS delegation ha-webhdfs:ns"
        ]
    );

    create("--hadoop-file one --nameservice ns").fails_with(&["one", "exists"]);
    typed("token export --hadoop-file new --nameservice ns").fails_with(&["no token to export"]);
    for (flags, cause) in [
        ("--hadoop-file new", "--address"),
        ("--nameservice ns", "--hadoop-file"),
        ("--hadoop-file new --address http://127.0.0.1", "scheme"),
    ] {
        assert!(create(flags).run().stderr.contains(cause), "{flags}");
    }
    assert!(!dir.path().join("new").exists());
}

#[test]
fn webhdfs_takes_hadoops_form_of_a_token_until_the_token_is_revoked() {
    let cluster = Cluster::start_secured(Transport::Plain, &["--datanodes", "1"], &[]);
    let file = cluster.local("ann.tokens");
    let ann = cluster.token(&["ann", "--hadoop-file", file.to_str().unwrap(), "--nameservice", "ns"]);
    cluster.typed("put - notes").stdin("mine").token(&ann).ok();
    let delegation = &read_tokens(&file)["WEBHDFS delegation ha-webhdfs:ns"];
    let open = || http::get(&format!("{}/webhdfs/v1/user/ann/notes?op=OPEN&delegation={delegation}", cluster.url()));
    assert_eq!(http::get(open().header("location")).body, b"mine");

    cluster.typed("token revoke --user ann").ok();
    let refusal = open();
    let message = refusal.json()["RemoteException"]["message"].to_string();
    assert!(refusal.status == 403 && message.contains("InvalidToken") && message.contains("revoked"), "{message}");
}
