//! A job's output reads back as it was written, with no key to say how.

use crate::cluster::Cluster;
use crate::jobs::sorted;

/// Values that inference would take for others, and a row of NULLs.
const ROWS: &str = r#"SELECT * FROM (VALUES
    ('1', 2::int, 1.50::decimal(9,2), 2::double, TIMESTAMP '9999-12-31 23:59:59.999999', ' a;"b" ', 'x'::bytea),
    (NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    ('2', 10, -3, 'NaN', TIMESTAMP '0001-01-01 00:00:00', 'n/a', NULL)) AS t(code, n, price, x, t, note, bytes)"#;

fn write_spec(query: &str, output: &str) -> String {
    format!("sql: {}\noutput: {{{output}}}", serde_json::Value::from(query))
}

#[test]
fn every_row_and_type_comes_back() {
    let cluster = Cluster::start();
    let typed = |table: &str| {
        let query =
            format!("SELECT *, arrow_typeof(n), arrow_typeof(price), code || 'x' FROM {table} AS t ORDER BY t.n");
        cluster.csv_of(&query).split_off(1)
    };
    let expected = typed(&format!("({ROWS})"));
    assert_eq!(expected.len(), 3);
    for (name, keys) in [
        ("csv", "format: csv"),
        ("odd", "format: csv, delimiter: ';', header: true, encoding: gbk, compression: gzip"),
        ("json", "format: jsonl"),
        ("text", "format: text"),
    ] {
        cluster.run_job(&write_spec(ROWS, &format!("path: /{name}, {keys}")));
        assert_eq!(typed(&format!("'/{name}'")), expected, "{keys}");
    }
    assert_eq!(cluster.files_below("/csv"), ["_SUCCESS", "part-m-00000"]);
    assert_eq!(cluster.select("path: /csv, format: csv", "SELECT count(*), max(n) FROM input").1, ["3,10"]);
    assert_eq!(cluster.select("path: /text", "SELECT count(line) FROM input").1, ["3"]);

    cluster.dfs(&["cp", "/csv", "/copy"]).ok();
    cluster.dfs(&["cp", "-p", "/copy/part-m-00000", "/alone"]).ok();
    for path in ["/csv/part-*", "/copy", "/alone"] {
        assert_eq!(typed(&format!("'{path}'")), expected, "{path}");
    }
    cluster.run_job("cache: {c: {path: /csv, format: csv}}\nsql: SELECT count(*), sum(price) FROM c\noutput: /cached");
    assert_eq!(cluster.rows("/cached"), ["3\t-1.50"]);
}

#[test]
fn nested_values_come_back_from_json_with_their_types() {
    let cluster = Cluster::start();
    let rows = r#"SELECT [1.50, NULL] AS l, MAP {'k': ['NaN'::double]} AS m,
        {'a "b"': {t: TIMESTAMP '9999-12-31 00:00:00'}, select: [{n: {x: 1}}]} AS s"#;
    cluster.run_job(&write_spec(rows, "path: /nested, format: jsonl"));
    let parts = r#"SELECT l[1] * 2, isnan(m['k'][1]), s['a "b"']['t'], json_extract(s, '$.select[0].n') FROM input"#;
    let expected = r#"3.00,true,9999-12-31T00:00:00,"{""x"":1}""#;
    assert_eq!(cluster.select("path: /nested, format: jsonl", parts).1, [expected]);
}

#[test]
fn an_output_of_no_rows_still_has_its_columns() {
    let cluster = Cluster::start();
    for format in ["jsonl", "csv"] {
        cluster.run_job(&write_spec("SELECT 1 AS n WHERE false", &format!("path: /{format}, format: {format}")));
        let keys = format!("path: /{format}, format: {format}");
        assert_eq!(cluster.select(&keys, "SELECT count(*), sum(n) FROM input").1, ["0,"]);
    }
}

#[test]
fn a_part_record_covers_only_its_own_unchanged_part() {
    let cluster = Cluster::start();
    let replacing = "path: /t, format: csv, partition_by: day, overwrite: partitions";
    cluster.run_job(&write_spec("SELECT '1' AS day, 'a' AS k, 'b' AS v", replacing));
    cluster.run_job(&write_spec("SELECT '2' AS day, 'd' AS v, 7 AS more, 'c' AS k", replacing));
    cluster.put("/t/day=1/theirs.csv", "v,k\nf,e\n", &[]);
    let rows = sorted(cluster.csv_of("SELECT k, v, more, day LIKE '2' AS late FROM '/t'"));
    assert_eq!(rows, ["a,b,,false", "c,d,7,true", "e,f,,false", "k,v,more,late"]);

    cluster.dfs(&["append", "-", "/t/day=1/part-m-00000"]).stdin("g,h\n").ok();
    cluster.assert_unreadable("path: /t, format: csv", &["/t/day=1/part-m-00000", "has changed", "`columns`"]);
    let named = "path: '/t/day=1/part-*', format: csv, columns: [k, v]";
    assert_eq!(cluster.select(named, "SELECT * FROM input").1, ["a,b", "g,h"]);
}
