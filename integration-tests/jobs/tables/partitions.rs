//! `key=value` directories: written, read, pruned and replaced.

use crate::cluster::Cluster;
use crate::jobs::counter;

fn write_spec(values: &str, keys: &str) -> String {
    format!("sql: |\n  SELECT * FROM (VALUES {values}) AS t(day, place, n)\noutput: {{path: /t, format: csv, {keys}}}")
}

#[test]
fn any_value_names_a_directory_and_comes_back_as_a_column() {
    let cluster = Cluster::start();
    let values = "('01', 'a/b: 5%', 1), ('01', '../北京', 2), (NULL, 'x=*', 3), ('01', 'a/b: 5%', 4)";
    let report = cluster.run_job(&write_spec(values, "partition_by: [day, place]"));
    assert_eq!(counter(&report, "output_records"), 4);
    assert_eq!(
        cluster.files_below("/t"),
        [
            "_SUCCESS",
            "day=01/place=..%2F北京/part-m-00000",
            "day=01/place=a%2Fb%3A 5%25/part-m-00000",
            "day=__HIVE_DEFAULT_PARTITION__/place=x%3D%2A/part-m-00000",
        ]
    );
    assert_eq!(cluster.cat("/t/day=01/place=a*/*"), b"1\n4\n");
    let all = "SELECT * FROM input";
    let rows = cluster.select("path: /t, format: csv, columns: [n]", all).1;
    assert_eq!(rows, ["1,01,a/b: 5%", "2,01,../北京", "3,,x=*", "4,01,a/b: 5%"]);
    assert_eq!(cluster.select("path: /t/day=01/*京, format: csv, columns: [n]", all).1, ["2,../北京"]);
    assert_eq!(cluster.select("path: /t/day=0*/*京, format: csv, columns: [day int, n]", all).1, ["2,1,../北京"]);

    let long = write_spec("('1', repeat('x', 300), 1)", "partition_by: [place], overwrite: true");
    cluster.job("run", &long, &[]).fails_with(&["`partition_by`", "255 bytes"]);
}

#[test]
fn a_pruned_partition_is_never_read() {
    let cluster = Cluster::start();
    for day in 1..=3 {
        cluster.write_local(&format!("t/day=2026-01-0{day}/log"), format!("line {day}\n"));
    }
    cluster.write_local("t/day=2026-01-04/log.gz", "not gzip");
    cluster.dfs(&["put", "t", "/"]).ok();
    cluster.assert_unreadable("path: /t", &["/t/day=2026-01-04/log.gz", "not gzip"]);

    let middle = "SELECT line FROM input WHERE date_part('day', day) IN (2, 3) AND line <> 'line 3'";
    for (keys, tasks) in [("path: /t", 1), ("path: /t, split_size: 7", 2)] {
        let (report, rows) = cluster.select(keys, middle);
        assert_eq!(rows, ["line 2"]);
        assert_eq!((counter(&report, "input_records"), counter(&report, "map_tasks")), (2, tasks));
    }
    assert_eq!(
        cluster.select("path: /t, split_size: 7", "SELECT count(*) FROM input WHERE day < '2000-01-01'").1,
        ["0"]
    );
}

#[test]
fn a_partition_is_replaced_by_its_value_however_it_is_spelt() {
    let cluster = Cluster::start();
    let (spark, iso) = ("day=2026-01-31 10%3A00%3A00", "day=2026-01-31T10%3A00%3A00");
    let nearly = "day=2026-01-31 10%3A00%3A00.5";
    for directory in [spark, iso, nearly] {
        cluster.write_local(&format!("t/{directory}/place=01/old"), "n\n0\n");
    }
    cluster.dfs(&["put", "t", "/"]).ok();
    let hours = "SELECT count(*) FROM input GROUP BY day HAVING day = TIMESTAMP '2026-01-31 10:00:00'";
    assert_eq!(cluster.select("path: /t, format: csv", hours).1, ["2"]);

    let values = "(TIMESTAMP '2026-01-31 10:00:00', 1, 5), (TIMESTAMP '2026-01-31 10:00:00.5', 2, 6), \
                  (TIMESTAMP '2026-02-01 00:00:00.25', 1, 7)";
    cluster.run_job(&write_spec(values, "partition_by: [day, place], overwrite: partitions"));
    let mut files = cluster.files_below("/t");
    files.sort();
    assert_eq!(
        files,
        [
            "_SUCCESS".to_owned(),
            format!("{nearly}/place=01/old"),
            format!("{nearly}/place=2/part-m-00000"),
            format!("{spark}/place=01/part-m-00000"),
            format!("{iso}/place=01"),
            "day=2026-02-01 00%3A00%3A00.25/place=1/part-m-00000".to_owned(),
        ]
    );
    assert_eq!(cluster.select("path: /t, format: csv", "SELECT n FROM input WHERE place = 1").1, ["0", "5", "7"]);
}

#[test]
fn overwriting_partitions_leaves_the_others_alone() {
    let cluster = Cluster::start();
    let replacing = "partition_by: [day, place], overwrite: partitions";
    cluster.run_job(&write_spec("(1, 'a', 10), (1, 'b', 11), (2, 'a', 12)", replacing));
    cluster.run_job(&write_spec("(1, 'b', 20), (3, 'c', 21)", replacing));
    let table = || cluster.select("path: /t, format: csv, columns: [n]", "SELECT * FROM input").1;
    assert_eq!(table(), ["10,1,a", "12,2,a", "20,1,b", "21,3,c"]);

    for keys in ["[day]", "[place, day]"] {
        let otherwise = write_spec("(1, 'a', 30)", &format!("partition_by: {keys}, overwrite: partitions"));
        cluster.job("run", &otherwise, &[]).fails_with(&["/t/day=1", "does not fit"]);
    }
    cluster.job("run", &write_spec("(1, 'a', 30)", "overwrite: partition"), &[]).fails_with(&["`partitions`"]);
    cluster.run_job(&write_spec("(1, 'a', 30)", "partition_by: day, overwrite: true"));
    assert_eq!(cluster.files_below("/t"), ["_SUCCESS", "day=1/part-m-00000"]);
}

#[test]
fn json_files_are_one_table_too() {
    let cluster = Cluster::start();
    cluster.write_local("t/m=1/a.jsonl", r#"{"id":1,"m":1}"#);
    cluster.write_local("t/m=2/a.jsonl", r#"{"id":2}"#);
    cluster.dfs(&["put", "t", "/"]).ok();
    assert_eq!(cluster.csv_of("SELECT id FROM '/t' WHERE m = 2"), ["id", "2"]);
    cluster.put("/t/m=2/b.jsonl", r#"{"ID":3}"#, &[]);
    cluster.assert_unreadable("path: /t, format: jsonl", &["/t/m=2/b.jsonl has `ID`", "/t/m=1/a.jsonl has `id`"]);
}
