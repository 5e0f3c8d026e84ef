//! Many files of CSV or JSON as one table.

use super::*;

const CSV: &str = "format: csv";

fn read_two(keys: &str, first: &str, second: &str) -> Result<Vec<String>> {
    Directory::of(&[("/a", first.as_bytes()), ("/b", second.as_bytes())]).read(keys)
}

#[test]
fn columns_are_matched_by_name_and_widened() {
    assert_eq!(read_two(CSV, "a,b\n1,2\n", "B;c;a\n007;x;0.5\n").unwrap(), ["1.0|2|NULL", "0.5|007|x"]);
    assert_eq!(read_two(CSV, "a,b\n", "b\n2025-03-01\n").unwrap(), ["NULL|2025-03-01"]);
    assert_eq!(read_two("format: jsonl", "{\"a\":1}", "{\"b\":true,\"a\":0.5}").unwrap(), ["1.0|NULL", "0.5|true"]);
    let (renaming, picking) =
        ("format: csv, header: true, columns: [min, max]", "format: csv, header: true, columns: [c]");
    assert_eq!(read_two(renaming, "lo,hi\n1,2\n", "hi,lo\n4,3\n").unwrap(), ["1|2", "3|4"]);
    assert_eq!(read_two(picking, "a,b\n1,2\n", "a,b,c\n1,2,3\n").unwrap(), ["NULL", "3"]);
    assert_eq!(read_two(picking, "a,c\n1,2\n", "a,b\n1,2\n").unwrap(), ["2", "NULL"]);

    assert_says(read_two(picking, "a,b\n1,2\n", "a,b\n1,2\n"), &["no file has `c`"]);
    assert_says(read_two(renaming, "lo,hi\n1,2\n", "lo,top\n3,4\n"), &["/a", "/b", "\"lo,top\"", "`skip: 1`"]);
    assert_says(read_two(CSV, "ann,Oslo\nbob,Rome\n", "eve,Bern\n"), &["/a", "/b", "`header: false`"]);
}

#[test]
fn a_column_that_only_the_last_of_many_files_has_is_null_in_the_others() {
    let names: Vec<String> = (0..300).map(|number| format!("/{number:03}")).collect();
    for (keys, early, last) in [(CSV, "a\n1\n", "a,b\n1,2\n"), ("format: jsonl", "{\"a\":1}", "{\"a\":1,\"b\":2}")] {
        let files: Vec<_> =
            names.iter().map(|name| (&**name, if name == "/299" { last } else { early }.as_bytes())).collect();
        assert_eq!(Directory::of(&files).read(keys).unwrap()[298..], ["1|NULL", "1|2"]);
    }
}

#[test]
fn a_foreign_part_never_loses_its_first_row() {
    let read = |keys, first: &str, second: &str| {
        Directory::of(&[("/part-0.csv", first.as_bytes()), ("/part-1.csv", second.as_bytes())]).read(keys)
    };
    for first in ["ann,1\nbob,2\n", "ann,Oslo\nbob,Rome\n", "ann,2024\n", "ann,\nbob,2\n"] {
        assert_says(read(CSV, first, ""), &["/part-0.csv", "header"]);
    }
    assert_says(read(CSV, "US,yes\nUS,no\n", "US,yes\n"), &["`header: false`"]);
    assert_eq!(read(CSV, "name,n\nann,1\n,\n", "").unwrap(), ["ann|1", "NULL|NULL"]);
    assert_eq!(read(CSV, "name,city\nann,Oslo\n", "name,city\n").unwrap(), ["ann|Oslo"]);
    assert_eq!(read("format: csv, header: false", "ann,1\n", "bob,2\n").unwrap(), ["ann|1", "bob|2"]);
}

#[test]
fn a_jobs_own_parts_are_read_back_exactly() {
    let rows = query(
        "SELECT * FROM (VALUES (' 12', 1.5::float, decode('00ff', 'hex'), 'a;b\"\n'), (NULL, NULL, NULL, NULL)) t(s, f, b, q)",
    );
    for (format, header) in [("csv", false), ("csv", true), ("jsonl", false)] {
        let keys = format!("format: {format}");
        let part = write(&format!("{keys}, header: {header}"), &rows).unwrap();
        let written = WrittenFormat { schema: rows.schema(), header, delimiter: b',', quoted: true, encoding: None };
        let mut dir =
            Directory { written: Some(written), ..Directory::of(&[("/part-r-0", &part), ("/part-r-1", b"")]) };
        assert_eq!(dir.read(&keys).unwrap(), lines(std::slice::from_ref(&rows)), "{keys}");
        assert_eq!(types(&dir.infer_schema(&keys).unwrap())[..3], ["Utf8View", "Float32", "Binary"]);
        dir.files.remove(0);
        assert_eq!(dir.infer_schema(&keys).unwrap().columns.len(), 4);
    }
    let schema = query("SELECT 1 AS n, 'x' AS rest").schema();
    let written = Some(WrittenFormat { schema, header: false, delimiter: b'\t', quoted: false, encoding: None });
    let dir = Directory { written, ..Directory::of(&[("/part-r-0", b"1\t\"a\tb\n"), ("/z", b"rest,n\nc,2.5\n")]) };
    assert_eq!(dir.read(CSV).unwrap(), ["1.0|\"a\tb", "2.5|c"]);
}
