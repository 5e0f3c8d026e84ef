//! Files whose columns differ, read as one table.

use super::*;

fn table(keys: &str, files: &[&str]) -> Result<Vec<String>> {
    Directory::of(files.iter().map(|row| in_groups(&format!("SELECT {row}")))).read(keys)
}

#[test]
fn columns_are_matched_by_name_and_widened() {
    let files = ["1::int id, NULL note, NULL::int city", "'b' note, 3000000000 \"ID\", 'Oslo' city", "true more"];
    assert_eq!(
        table(PARQUET, &files).unwrap(),
        [
            "id bigint|note text|city text|more boolean",
            "1|NULL|NULL|NULL",
            "3000000000|b|Oslo|NULL",
            "NULL|NULL|NULL|true"
        ]
    );
    assert_eq!(table(PARQUET, &["1 n", "2.5::double n"]).unwrap(), ["n double", "1.0", "2.5"]);
    assert_says(table(PARQUET, &["9007199254740993 n", "2.5::double n"]), &["/t/0, row 1", "9007199254740993", "`n`"]);
}

#[test]
fn the_last_of_many_files_counts_too() {
    let mut files = vec![in_groups("SELECT 1 a"); 150];
    files.push(in_groups("SELECT 1 a, 2 b"));
    assert_eq!(Directory::of(files).read(PARQUET).unwrap().pop().unwrap(), "1|2");
}

#[test]
fn fields_are_matched_by_name_at_any_depth() {
    assert_eq!(
        table(PARQUET, &["{lat: 1, lon: 2} p", "{lon: 3, height: 4} p"]).unwrap()[1..],
        ["{lat: 1, lon: 2, height: NULL}", "{lat: NULL, lon: 3, height: 4}"]
    );
    let files = ["[{a: 1::int}] l, map(['k'], [{x: 1}]) m", "[{b: 'z', a: 3000000000}] l, map(['k'], [{y: 2}]) m"];
    assert_eq!(
        table(PARQUET, &files).unwrap(),
        [
            r#"l struct<"a" bigint, "b" text>[]|m map(text, struct<"x" bigint, "y" bigint>)"#,
            "[{a: 1, b: NULL}]|{k: {x: 1, y: NULL}}",
            "[{a: 3000000000, b: z}]|{k: {x: NULL, y: 2}}"
        ]
    );
}

#[test]
fn a_conflict_names_both_files_and_columns_settles_it() {
    let files = ["0 id", "1 id, 7 zip", "2 id, '007' zip"];
    assert_says(table(PARQUET, &files), &["`zip` is bigint in /t/1, but text in /t/2", "`columns`"]);
    assert_eq!(table("format: parquet, columns: [zip text]", &files).unwrap(), ["zip text", "NULL", "7", "007"]);
    assert_eq!(table("format: parquet, columns: [id]", &files).unwrap(), ["id bigint", "0", "1", "2"]);
    assert_says(table(PARQUET, &["{a: 1} p", "{b: 1} p", "{c: 1} p", "{b: 'x'} p"]), &["in /t/1", "in /t/3"]);
    assert_says(table("format: parquet, columns: [n int]", &["2.5::double n"]), &["/t/0, row 1", "declares"]);
}

#[test]
fn a_listed_column_that_no_file_has_is_refused() {
    for columns in ["[id, nmae]", "[id, nmae text]", "[id int, nmae text]"] {
        let read = table(&format!("format: parquet, columns: {columns}"), &["1 id", "2 id, 'b' AS name"]);
        assert_says(read, &["no file has `nmae`", "`name`"]);
    }
}

#[test]
fn a_widened_column_still_rules_out_row_groups() {
    let narrow = in_groups("SELECT value::int AS n FROM range(30) ORDER BY n");
    let format = Directory::of([narrow.clone(), in_groups("SELECT 1 n")]).format(PARQUET).unwrap();
    let filter = Filter::new(&format, &col("n").gt(lit(25i64))).unwrap();
    let scan = Scan::new(format, vec![0], filter).unwrap();
    assert_eq!(lines(&scanned(&scan, "/f", &narrow, WHOLE, WHOLE).unwrap()).len(), 10);
}
