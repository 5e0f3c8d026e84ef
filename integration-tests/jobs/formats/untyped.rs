//! Numbers and dates that were read as text are never compared as text, unless the user says so.

use super::select_spec;
use crate::cluster::Cluster;

#[test]
fn a_value_that_keeps_a_column_from_its_type_is_named_wherever_the_column_is_compared() {
    let (cluster, prices) = (Cluster::start(), "path: /prices, format: csv");
    cluster.put("/prices", "qty,price\n1,9\n2,100\n3,#DIV/0!\n4,25\n", &[]);
    let cause = ["`price`", "\"#DIV/0!\" (/prices, byte 20)", "`null_value`", "`columns`"];
    for query in [
        "SELECT max(price) FROM input",
        "SELECT sum(price) FROM input",
        "SELECT qty * price FROM input",
        "SELECT qty FROM input WHERE price = 9",
        "SELECT qty FROM input ORDER BY price",
        "SELECT max(nullif(price, '#DIV/0!')) FROM input",
        "WITH t AS (SELECT price AS p FROM input GROUP BY 1) SELECT p FROM t ORDER BY 1",
        "SELECT min(p) FROM (SELECT '5' AS p UNION ALL SELECT price FROM input)",
        "SELECT max(p) FROM (SELECT unnest(array_agg(lower(price))) AS p FROM input)",
        "SELECT a.qty FROM input a JOIN input b ON a.price < b.price",
        "SELECT rank() OVER (ORDER BY price) FROM input",
        "SELECT max(p) FROM (SELECT lag(price) OVER (ORDER BY qty) AS p FROM input)",
        "SELECT 1 WHERE EXISTS (SELECT 1 FROM input WHERE price BETWEEN '1' AND '2')",
    ] {
        cluster.job("run", &select_spec(prices, query), &[]).fails_with(&cause);
    }
    for rest in ["reduce: SELECT max(p) FROM input", "shuffle: {by: qty, sort: p}"] {
        let spec = format!("input: {{{prices}}}\nmap: SELECT qty, price AS p FROM input\n{rest}\noutput: /never");
        cluster.job("run", &spec, &[]).fails_with(&cause);
    }
    for (keys, query, row) in [
        ("", "SELECT price FROM input WHERE price = '#DIV/0!' ORDER BY qty", "#DIV/0!"),
        ("", "SELECT max(CAST(price AS text)), max(TRY_CAST(price AS int)) FROM input", "9,100"),
        ("columns: [price text]", "SELECT max(price) FROM input", "9"),
        ("null_value: '#DIV/0!'", "SELECT max(price), sum(qty * price) FROM input", "100,309"),
    ] {
        assert_eq!(cluster.select(&format!("{prices}, {keys}"), query).1, [row], "{query}");
    }
    cluster.put("/counts", "a\t9\nb\t10\n", &[]);
    let counts = select_spec("path: /counts, format: keyvalue", "SELECT max(value) FROM input");
    cluster.job("run", &counts, &[]).fails_with(&["`value`", "`columns`"]);
}

#[test]
fn values_that_come_after_the_sample_are_checked_as_they_are_read() {
    let (cluster, late) = (Cluster::start(), "path: /late, format: csv");
    let early = format!("n,word,pad\n{}", format!(",,{}\n", "x".repeat(997)).repeat(2200));
    cluster.put("/late", format!("{early}10,b,x\n9,a,x\n"), &[]);
    for keys in [late, &format!("{late}, bad_records: skip")] {
        let place = format!("/late, byte {}", early.len());
        cluster.job("run", &select_spec(keys, "SELECT max(n) FROM input"), &[]).fails_with(&[&place, "`n`", "\"10\""]);
    }
    cluster.job("run", &select_spec(late, "SELECT sum(n) FROM input"), &[]).fails_with(&["`n`", "`columns`"]);
    assert_eq!(cluster.select(late, "SELECT count(n), max(word) FROM input").1, ["2,b"]);
    assert_eq!(cluster.select(&format!("{late}, columns: [n int]"), "SELECT max(n) FROM input").1, ["10"]);

    let lines = format!("{{\"a\":\"{}\"}}\n", "x".repeat(991)).repeat(1300);
    cluster.put("/log", format!("{lines}{{\"b\":1}}\n{lines}"), &[]);
    assert_eq!(cluster.select("path: /log, format: jsonl", "SELECT count(*), count(a) FROM input").1, ["2601,2600"]);
    cluster.assert_unreadable("path: /log, format: jsonl", &["/log, byte 1300000", "\"b\"", "`columns`"]);
}

#[test]
fn a_column_with_no_values_takes_any_type() {
    let cluster = Cluster::start();
    cluster.put("/header", "n,s\n", &[]);
    cluster.put("/blank", "n,s\n,a\n", &[]);
    let figures = "SELECT sum(n), avg(n + 1), max(n), max(upper(s)), count(*) FROM input";
    assert_eq!(cluster.select("path: /header, format: csv", figures).1, [",,,,0"]);
    assert_eq!(cluster.select("path: /blank, format: csv", figures).1, [",,,A,1"]);
}

#[test]
fn a_number_inside_json_is_not_ordered_as_text() {
    let (cluster, nested) = (Cluster::start(), "path: /nested, format: jsonl");
    cluster.put("/nested", "{\"o\":{\"n\":9,\"s\":\"b\"}}\n{\"o\":{\"n\":10,\"s\":\"a\"}}\n", &[]);
    let parts = "FROM (SELECT json_extract(o, '$.n') AS n, json_extract(o, '$.s') AS s FROM input)";
    cluster.job("run", &select_spec(nested, &format!("SELECT max(n) {parts}")), &[]).fails_with(&["`$.n`", "CAST"]);
    let allowed = format!("SELECT max(n::int), max(n::text), max(s) {parts} WHERE n > 5");
    assert_eq!(cluster.select(nested, &allowed).1, ["10,9,b"]);
}
