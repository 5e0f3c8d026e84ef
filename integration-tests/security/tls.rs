//! TLS on every HTTP port, and what happens when the two sides disagree about it.

use crate::certificates::{AUTHORITY, Authority};
use crate::cluster::{Cluster, Transport};
use crate::command::dfs;
use crate::http;

#[test]
fn a_group_serves_files_and_jobs_over_tls_alone_and_outlives_its_leader() {
    let mut cluster = Cluster::start_secured(Transport::Tls, &["--namenodes", "3", "--datanodes", "2"], &[]);
    let ann = cluster.token(&["ann"]);
    cluster.typed("put - words").stdin("b\na\nb\n").token(&ann).ok();
    for process in &cluster.manifest.processes {
        let health = format!("{}/healthz", process.url());
        assert_eq!(http::get(&health).status, 200, "{health}");
        let plain = http::get(&health.replace("https:", "http:"));
        assert!(plain.status == 403 && plain.json()["message"].as_str().unwrap().contains("only TLS"), "{health}");
    }
    // The followers forward this, with the token.
    for namenode in cluster.url().split(',') {
        let first = http::get_with(&ann, &format!("{namenode}/webhdfs/v1/user/ann/words?op=OPEN"));
        assert!(first.header("location").starts_with("https://"));
        assert_eq!(http::get(first.header("location")).body, b"b\na\nb\n");
    }

    cluster.kill(&cluster.leader());
    let query = "SELECT line, count(*) AS n FROM 'words' GROUP BY line ORDER BY line";
    assert_eq!(cluster.dfs(&["sql", "--format", "csv", query]).token(&ann).ok(), "line,n\na,1\nb,2\n");
}

#[test]
fn a_client_talks_only_to_a_server_that_its_ca_signed() {
    let cluster = Cluster::start_secured(Transport::Tls, &["--datanodes", "1"], &[]);
    Authority::new().certify("127.0.0.1", &cluster.local("stranger"));
    cluster.typed("ls / --tls-ca stranger/ca.pem").fails_with(&["certificate"]);
    let by_another_name = cluster.url().replace("127.0.0.1", "localhost");
    cluster.dfs(&["ls", "/", "--namenode", &by_another_name]).fails_with(&["certificate", "localhost"]);
    let without_tls = cluster.url().replace("https:", "http:");
    dfs(&["ls", "/", "--namenode", &without_tls]).fails_with(&["only TLS", "--tls-ca"]);
    // Giving a CA turns TLS on, whatever the address's scheme.
    cluster.dfs(&["ls", "/", "--namenode", &without_tls]).ok();
    cluster.dfs(&["ls", "-fs", &cluster.manifest.hdfs, "/"]).ok();
}

#[test]
fn a_certificate_that_cannot_work_stops_the_start() {
    let dir = tempfile::tempdir().unwrap();
    AUTHORITY.certify("127.0.0.1", &dir.path().join("right"));
    AUTHORITY.certify("elsewhere.example", &dir.path().join("named"));
    Authority::new().certify("127.0.0.1", &dir.path().join("foreign"));
    for (certificate, key, cause) in [
        ("named/cert.pem", "named/key.pem", "peers that call 127.0.0.1 would refuse"),
        ("foreign/cert.pem", "foreign/key.pem", "would refuse"),
        ("right/cert.pem", "named/key.pem", "named/key.pem: cannot read it as the key of the certificate"),
        ("right/key.pem", "right/key.pem", "right/key.pem: cannot read it as certificates"),
        ("right/cert.pem", "missing", "missing: cannot read it"),
    ] {
        let up = ["up", "--port", "0", "--rpc-port", "0", "--tls-ca", "right/ca.pem"];
        let up = dfs(&[&up[..], &["--tls-cert", certificate, "--tls-key", key]].concat());
        up.current_dir(dir.path()).fails_with(&[cause]);
    }
}
