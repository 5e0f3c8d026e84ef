//! Which files a source's paths match.

use crate::cluster::Cluster;

const LINES: &str = "SELECT line FROM input";

impl Cluster {
    /// Each file holds its own path.
    fn put_files(&self, root: &str, names: &[&str]) {
        for name in names {
            self.write_local(&format!("{root}/{name}"), name);
        }
        self.dfs(&["put", root, "/"]).ok();
    }
}

#[test]
fn each_file_is_read_once_and_no_hidden_one_at_all() {
    let cluster = Cluster::start();
    let visible = ["_day=mon/c.txt", "a.txt", "x/y/z/d.txt"];
    let hidden = ["b.txt._COPYING_", ".e.txt", "_temporary/0/f.txt", "x/_g.txt"];
    cluster.put_files("t", &[&visible[..], &hidden].concat());
    for path in ["/t", "'/t/**/*.txt'", "'/t/**'", "[/t, /t/a.txt, '/t/*/y']"] {
        assert_eq!(cluster.select(&format!("path: {path}"), LINES).1, visible, "{path}");
    }
    assert_eq!(cluster.select("path: /t", "SELECT line FROM input WHERE _day = 'mon'").1, visible[..1]);
    cluster.assert_unreadable("path: '/t/*/0/*.txt'", &["no such file"]);
    assert_eq!(cluster.select("path: /t/_temporary", LINES).1, [hidden[2]]);

    cluster.put_files("g", &["r[1].txt", "r1.txt"]);
    cluster.assert_unreadable("path: '/g/r[1].txt'", &["ambiguous"]);
}

#[test]
fn a_job_does_not_read_its_last_output_unless_it_names_it() {
    let cluster = Cluster::start();
    cluster.put_files("t", &["a"]);
    let copying =
        |from: &str, to: &str| format!("input: '{from}'\nsql: {LINES}\noutput: {{path: {to}, overwrite: true}}");
    cluster.run_job(&copying("/t", "/t/out"));
    for input in ["/t", "/t/*", "/t/*/part-*"] {
        cluster.job("run", &copying(input, "/t/out"), &[]).fails_with(&["/t/out", "counted again"]);
    }
    cluster.run_job(&copying("/t/out/part-*", "/t/out"));
    assert_eq!(cluster.rows("/t/out"), ["a"]);
}

#[test]
fn a_table_with_a_transaction_log_is_read_by_that_log_or_refused() {
    let cluster = Cluster::start();
    cluster.run_job("sql: SELECT 1 AS n\noutput: {path: /one, format: parquet}");
    for (table, data, log, kind) in [
        ("delta", "day=1", "_delta_log/00000000000000000000.json", "Delta Lake"),
        ("hudi", "2026/01", ".hoodie/hoodie.properties", "Hudi"),
        ("iceberg", "data/day=1", "metadata/v1.metadata.json", "Iceberg"),
        ("hive", "delta_0000001_0000001_0000", "_orc_acid_version", "Hive"),
    ] {
        cluster.put_files(table, &[log]);
        cluster.dfs(&["mkdir", "-p", &format!("/{table}/{data}")]).ok();
        cluster.dfs(&["cp", "/one/part-*", &format!("/{table}/{data}/a.parquet")]).ok();
        for path in [format!("/{table}"), format!("/{table}/{data}/*.parquet")] {
            cluster.assert_unreadable(&format!("path: '{path}', format: parquet"), &[kind, "live rows"]);
        }
    }
    assert_eq!(cluster.csv_of("SELECT n FROM '/delta/day=1/a.parquet'"), ["n", "1"]);

    let entry = |name: &str| format!("\n{{\"path\":\"hdfs://host/stream/{name}\",\"action\":\"add\"}}");
    cluster.write_local("stream/_spark_metadata/9.compact", format!("v1{}{}", entry("a"), entry("k=1/b%20b")));
    cluster.write_local("stream/_spark_metadata/10", format!("v1{}", entry("c")));
    cluster.put_files("stream", &["a", "k=1/b b", "c", "uncommitted"]);
    cluster.put("/stream/k=1/uncommitted", "uncommitted", &[]);
    for whole in ["/stream", "/stream/*"] {
        assert_eq!(cluster.select(&format!("path: '{whole}'"), LINES).1, ["a", "c", "k=1/b b"], "{whole}");
    }
    for partition in ["/stream/k=1", "/stream/*/*"] {
        assert_eq!(cluster.select(&format!("path: '{partition}'"), LINES).1, ["k=1/b b"], "{partition}");
    }
}
