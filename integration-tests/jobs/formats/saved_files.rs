//! Awkward files give the clean file's rows, or an error that names the file, the place and the key.

use crate::cluster::Cluster;
use crate::jobs::{SMALL_BLOCKS, counter, sorted};

#[test]
fn records_that_end_near_a_blocks_edge_or_span_many_blocks_are_read_once() {
    let cluster = Cluster::start();
    for length in [15, 16, 17] {
        let lines: Vec<String> = (0..100).map(|n| format!("{n:0width$}", width = length - 1)).collect();
        cluster.put(&format!("/{length}"), lines.join("\n") + "\n", &SMALL_BLOCKS);
        assert_eq!(cluster.select(&format!("path: /{length}"), "SELECT line FROM input").1, lines);
    }
    cluster.put("/long", format!(r#"{{"text":"{}"}}"#, "x".repeat(4989)), &SMALL_BLOCKS);
    let (report, rows) = cluster.select("path: /long, format: jsonl", "SELECT length(text) FROM input");
    assert_eq!((rows, counter(&report, "map_tasks")), (vec!["4989".to_owned()], 10));
}

#[test]
fn a_quoted_line_break_at_a_blocks_edge_is_kept() {
    let cluster = Cluster::start();
    // The first block ends at each byte of the quoted value in turn.
    for padding in 500..508 {
        cluster.write_local(&format!("slid/{padding}"), format!("6,{}\n7,\"x\r\ny\"\n", "a".repeat(padding)));
    }
    cluster.dfs(&[&["put"][..], &SMALL_BLOCKS, &["slid", "/"]].concat()).ok();
    let csv = "format: csv, columns: [id int, note text]";
    let hex = "SELECT encode(note, 'hex') FROM input WHERE id = 7";
    assert_eq!(cluster.select(&format!("path: /slid, {csv}"), hex).1, ["780d0a79"; 8]);

    cluster.put("/fake", format!("6,{}\n7,\"top\n8,fake\"\n", "a".repeat(503)), &SMALL_BLOCKS);
    assert_eq!(cluster.select(&format!("path: /fake, {csv}, multiline: true"), "SELECT id FROM input").1, ["6", "7"]);

    let (plain, late) = (format!("1,{}\n", "x".repeat(1021)).repeat(1100), "2,\"top\n3,fake\n\"\n".repeat(20_000));
    cluster.put("/late", plain + &late, &[]);
    let counts = "SELECT id, count(*), max(length(note)) FROM input GROUP BY id";
    let (report, rows) = cluster.select(&format!("path: /late, {csv}, split_size: 100001"), counts);
    assert!(rows == ["1,1100,1021", "2,20000,11"] && counter(&report, "map_tasks") > 10, "{rows:?} {report}");
}

#[test]
fn a_spreadsheets_csv_keeps_its_names_its_characters_and_its_zeros() {
    let cluster = Cluster::start();
    cluster.write_local("codes/a.csv", "\u{feff}code,city\r\n\"042\",Oslo\r\n\r\n");
    cluster.write_local("codes/b.csv", "city,code\nRome,7");
    cluster.dfs(&["put", "codes", "/"]).ok();
    assert_eq!(cluster.select("path: /codes, format: csv", "SELECT code, city FROM input").1, ["042,Oslo", "7,Rome"]);

    cluster.put("/gbk", b"1,\xB1\xB1\xBE\xA9\n", &[]);
    let gbk = "path: /gbk, format: csv, columns: [id int, city text]";
    assert_eq!(cluster.select(&format!("{gbk}, encoding: gbk"), "SELECT * FROM input").1, ["1,北京"]);
    cluster.assert_unreadable(gbk, &["/gbk, byte 0", "`encoding`"]);
    cluster.run_job("input: {path: /gbk, encoding: binary}\noutput: /bytes");
    assert_eq!(cluster.cat("/bytes/part-*"), cluster.cat("/gbk"));

    cluster.put("/book.xlsx", "PK", &[]);
    cluster.assert_unreadable("path: /book.xlsx, format: csv", &["/book.xlsx", "save it as CSV"]);
}

#[test]
fn a_spreadsheets_numbers_count_as_numbers_and_come_out_as_they_went_in() {
    let (cluster, prices) = (Cluster::start(), "path: /prices, format: csv");
    cluster.put("/prices", "id,price\n1,12.5\n2,1300.25\n3,7\n4,-2\n5,\n", &[]);
    let figures = "SELECT max(price), sum(price), count(*) FILTER (WHERE price > 8) FROM input";
    assert_eq!(cluster.select(prices, figures).1, ["1300.25,1317.75,2"]);
    let cheapest = format!("input: {{{prices}}}\nmap: SELECT id, price AS p FROM input WHERE price < 20\n");
    for (rest, printed) in [
        ("reduce: SELECT p FROM input GROUP BY p\noutput: {format: csv, excel: true,", "\u{feff}-2\n7\n12.5\n"),
        ("reduce: SELECT p FROM input ORDER BY p LIMIT 2\noutput: {format: jsonl,", "{\"p\":-2}\n{\"p\":7}\n"),
        ("reduce: {run: cat}\noutput: {", "1\t12.5\n3\t7\n4\t-2\n"),
    ] {
        cluster.run_job(&format!("{cheapest}{rest} path: /out, overwrite: true}}"));
        assert_eq!(String::from_utf8(cluster.cat("/out/part-*")).unwrap(), printed);
    }
    cluster.run_job(&format!("{cheapest}output: {{path: /by-price, partition_by: [p]}}"));
    assert!(cluster.tree("/by-price").contains(&"/by-price/p=7".to_owned()));
}

#[test]
fn a_column_that_changes_type_far_down_names_its_place_and_the_remedy() {
    let cluster = Cluster::start();
    let numbers = format!("n,pad\n{}", format!("1,{}\n", "x".repeat(997)).repeat(1100));
    cluster.put("/late", format!("{numbers}n/a,x\n"), &[]);
    let late = "path: /late, format: csv";
    cluster.assert_unreadable(late, &[&format!("/late, byte {}", numbers.len()), "\"n/a\"", "`columns`"]);
    let count = "SELECT count(*) FROM input";
    assert_eq!(cluster.select(&format!("{late}, header: true, columns: [n text]"), count).1, ["1101"]);
    let (report, rows) = cluster.select(&format!("{late}, bad_records: skip"), count);
    assert_eq!((rows, counter(&report, "bad_records")), (vec!["1100".to_owned()], 1));
    assert!(report["bad_record_samples"][0].as_str().unwrap().contains("n/a"), "{report}");
}

#[test]
fn a_file_of_no_bytes_has_no_rows_even_with_no_columns_given() {
    let cluster = Cluster::start();
    cluster.put("/empty", "", &[]);
    for format in ["csv", "jsonl", "parquet", "sequence"] {
        assert_eq!(cluster.select(&format!("path: /empty, format: {format}"), "SELECT count(*) FROM input").1, ["0"]);
    }
}

#[test]
#[ignore = "slow: it stores 2,000 files"]
fn two_thousand_one_line_files_take_a_few_local_tasks() {
    let cluster = Cluster::start_with(&["--datanodes", "2"]);
    cluster.dfs(&["mkdir", "/in"]).ok();
    for hundred in (0..20).map(|hundred| format!("in/{hundred}")) {
        (0..100).for_each(|n| cluster.write_local(&format!("{hundred}/{n}"), format!("{}\n", n % 4)));
        cluster.dfs(&["put", "--replication", "1", &hundred, "/in"]).ok();
    }
    let (report, rows) = cluster.select("path: /in", "SELECT line, count(*) FROM input GROUP BY line");
    assert_eq!(rows, sorted((0..4).map(|n| format!("{n},500")).collect()));
    let tasks = counter(&report, "map_tasks");
    assert!(tasks <= 5 && counter(&report, "data_local_tasks") == tasks, "{report}");
}
