//! `dfs sql`, and queries that other distributed engines have answered wrongly.

use super::{SMALL_BLOCKS, counter, sorted};
use crate::cluster::Cluster;

fn numbers(range: impl Iterator<Item = usize>) -> String {
    range.map(|n| format!("{n}\n")).collect()
}

impl Cluster {
    fn sql(&self, query: &str, flags: &[&str]) -> String {
        self.dfs(&[&["sql", query], flags].concat()).ok()
    }

    /// The sorted rows of a job with these sources and this query.
    pub(super) fn query_rows(&self, sources: &str, query: &str) -> Vec<String> {
        self.run_job(&format!("{sources}\nsql: {query}\nreducers: 3\noutput: {{path: /out, overwrite: true}}"));
        sorted(self.rows("/out"))
    }
}

#[test]
fn a_result_prints_in_each_format_and_leaves_nothing_behind() {
    let cluster = Cluster::start();
    cluster.dfs(&["mkdir", "/shop"]).ok();
    cluster.put("/shop/a.csv", "id,name\n10,\"a, \"\"b\"\"\"\n2,\n", &[]);
    cluster.put("/shop/b.csv", "name,id\n\"\",3\n\u{1b}[2J,4\n", &[]);
    let query = "SELECT * FROM '/shop' ORDER BY id";
    let table = [
        "| id | name   |",
        "|----|--------|",
        "|  2 | NULL   |",
        "|  3 |        |",
        "|  4 | ?[2J   |",
        "| 10 | a, \"b\" |",
    ];
    assert_eq!(cluster.sql(query, &[]).lines().collect::<Vec<_>>(), table);
    let query = "SELECT * FROM '/shop/*.csv' WHERE id <> 4 ORDER BY id";
    assert_eq!(cluster.sql(query, &["--format", "csv"]), "id,name\n2,\n3,\"\"\n10,\"a, \"\"b\"\"\"\n");
    assert_eq!(cluster.sql("SELECT 1 AS a, 'x,y' AS b", &["--format", "tsv"]), "a\tb\n1\tx,y\n");
    assert_eq!(cluster.sql("SELECT 1 AS a, 'x' AS b", &["--format", "json"]), "{\"a\":1,\"b\":\"x\"}\n");
    assert_eq!(cluster.tree("/").iter().find(|path| path.contains(".dfs-sql")), None);
}

#[test]
fn many_parts_have_one_header_and_a_table_shows_only_the_first_rows() {
    let cluster = Cluster::start();
    cluster.put("/numbers", numbers(0..1500), &SMALL_BLOCKS);
    let query = "SELECT line AS \"two\nlines\" FROM '/numbers'";
    assert_eq!(cluster.sql(query, &["--format", "csv"]), format!("\"two\nlines\"\n{}", numbers(0..1500)));
    let table = cluster.sql(query, &[]);
    assert_eq!(table.lines().count(), 1003);
    assert!(table.ends_with("999 |\nThese are the first 1000 rows. `--format csv` prints all, in full.\n"), "{table}");
}

#[test]
fn under_a_limit_most_splits_are_never_read() {
    let cluster = Cluster::start_with(&["--slots", "1"]);
    cluster.put("/numbers", numbers(0..50_000), &[]);
    let rows = cluster.sql("SELECT * FROM '/numbers' LIMIT 5", &["--format", "csv", "--source", "split_size=1k"]);
    assert_eq!(rows.lines().count(), 6);
    assert!(counter(&cluster.get("/api/v1/jobs")[0], "input_records") < 1000);
}

#[test]
fn a_source_takes_the_keys_of_a_spec_and_mistakes_get_one_line() {
    let cluster = Cluster::start();
    cluster.put("/prices.txt", "Prices\nname;price\ntea;1.50\n", &[]);
    let keys = ["--source", "format=csv", "--source", "delimiter=;", "--source", "skip=1", "--format", "csv"];
    assert_eq!(cluster.sql("SELECT price FROM '/prices.txt'", &keys), "price\n1.50\n");
    cluster.dfs(&["sql", "SELECT * FROM '/prices.txt'", "--source", "delimeter=;"]).fails_with(&["`delimiter`"]);
    cluster.dfs(&["sql", "SELECT lien FROM '/prices.txt'"]).fails_with(&["did you mean `line`"]);
    cluster.dfs(&["sql", "SELECT * FROM '/nowhere'"]).fails_with(&["/nowhere", "no such file"]);
    cluster.dfs(&["sql", "SELECT line::int FROM '/prices.txt'"]).fails_with(&["Prices"]);
    cluster.dfs(&["sql", "DROP TABLE t"]).fails_with(&["must be a query"]);
}

#[test]
fn null_keys_never_match_whether_the_table_is_cached_or_shuffled() {
    let cluster = Cluster::start();
    cluster.put("/keys", "1,x\n,y\n", &[]);
    for key in ["cache", "tables"] {
        let sources = format!("input: &keys {{path: /keys, format: csv, columns: [k int, v]}}\n{key}: {{b: *keys}}");
        let join =
            |kind| cluster.query_rows(&sources, &format!("SELECT a.v, b.v AS w FROM input a {kind} JOIN b USING (k)"));
        assert_eq!(join("INNER"), ["x\tx"]);
        assert_eq!(join("LEFT"), ["x\tx", "y\t"]);
        assert_eq!(join("FULL"), ["\ty", "x\tx", "y\t"]);
    }
}

#[test]
fn not_in_sees_every_file_of_both_sides() {
    let cluster = Cluster::start();
    cluster.dfs(&["mkdir", "/a", "/b"]).ok();
    for (path, range) in [("/a/1", 1..5), ("/a/2", 5..9), ("/a/3", 9..13), ("/b/1", 1..3), ("/b/2", 3..5)] {
        cluster.put(path, numbers(range), &[]);
    }
    let source = |path| format!("{{path: {path}, format: csv, columns: [x int], null_value: N, split_size: 4}}");
    let sources = format!("tables: {{a: {}, b: {}}}", source("/a"), source("/b"));
    let query = "SELECT x FROM a WHERE x NOT IN (SELECT x FROM b)";
    assert_eq!(cluster.query_rows(&sources, query), sorted((5..13).map(|n| n.to_string()).collect()));
    cluster.put("/b/3", "N\n", &[]);
    assert_eq!(cluster.query_rows(&sources, query), [""; 0]);
}

#[test]
fn no_task_reads_another_tasks_split() {
    let cluster = Cluster::start_with(&["--slots", "1"]);
    cluster.dfs(&["mkdir", "/in"]).ok();
    (0..8).for_each(|file| cluster.put(&format!("/in/{file}"), numbers(file * 100 + 1..=file * 100 + 100), &[]));
    let sources = "input: {path: /in, format: csv, columns: [x int], split_size: 400}";
    assert_eq!(cluster.query_rows(sources, "SELECT sum(x) FROM input"), ["320400"]);
    assert_eq!(counter(&cluster.get("/api/v1/jobs")[0], "input_records"), 800);
    let above_average = cluster.query_rows(sources, "SELECT x FROM input WHERE x > (SELECT avg(x) FROM input)");
    assert_eq!(above_average, Vec::from_iter((401..=800).map(|n| n.to_string())));
}

#[test]
fn volatile_functions_are_evaluated_once_however_the_work_is_split() {
    let cluster = Cluster::start();
    cluster.put("/numbers", numbers(0..2000), &["--block-size", "2048"]);
    let (source, all) = ("input: /numbers", sorted((0..2000).map(|n| n.to_string()).collect()));
    let halves = "SELECT line FROM t WHERE r < 0.8 UNION ALL SELECT line FROM t WHERE r >= 0.8";
    assert_eq!(cluster.query_rows(source, "SELECT line FROM input ORDER BY random()"), all);
    assert_eq!(cluster.query_rows(source, &format!("WITH t AS (SELECT line, random() AS r FROM input) {halves}")), all);
    let ids = cluster.query_rows(source, "SELECT (SELECT uuid()) FROM input");
    assert_eq!(ids, vec![ids[0].clone(); 2000]);

    let drawing = r#"{run: 'sed "s/$/\t$$/"', columns: [line, pid]}"#;
    let matching = "SELECT a.line FROM input a JOIN input b USING (line, pid)";
    cluster.run_job(&format!("{source}\nmap: {drawing}\nreduce: {matching}\noutput: /matched"));
    assert_eq!(sorted(cluster.rows("/matched")), all);
}
