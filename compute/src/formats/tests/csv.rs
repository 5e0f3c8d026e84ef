//! CSV as people and programs save it.

use super::*;

const CSV: &str = "format: csv";

#[test]
fn a_csv_saved_in_other_ways_gives_the_clean_files_rows_with_no_key() {
    let clean = ["1|北京", "2|a,\"b\"", "3|NULL", "4|"];
    let plain = "id,city\n1,北京\n2,\"a,\"\"b\"\"\"\n3,\n4,\"\"\n";
    let with = |delimiter: &str| plain.replace(',', delimiter).replace(&format!("a{delimiter}"), "a,");
    let marked = || "\u{feff}".encode_utf16().chain(with("\t").encode_utf16()).collect::<Vec<_>>().into_iter();
    let texts = [
        plain.to_owned(),
        format!("\u{feff}{}", plain.trim_end().replace('\n', "\r\n")),
        format!("\n{}  \n", plain.replace('\n', "\r\r")),
        with(";"),
        with("\t"),
        with("|"),
        format!("sep=;\n{}", with(";")),
        format!("Cities\n{plain}"),
        format!("\u{feff}Cities, by id\nAs of today\n\n{}", with(";")),
        format!("Cities,\n,\n{plain},\n , \n"),
        plain.replace("\"\"b\"\"", "\\\"b\\\""),
        plain.replace("id,city", "\"id\", \"city\" ").replace(",\"a", ", \"a").replace("\n1,", "\n 1 ,"),
    ];
    let utf16 = [marked().flat_map(u16::to_le_bytes).collect(), marked().flat_map(u16::to_be_bytes).collect()];
    for file in texts.map(String::into_bytes).into_iter().chain(utf16) {
        let shown = String::from_utf8_lossy(&file);
        assert_eq!(read(CSV, &file).expect(&shown), clean, "{shown}");
        assert_eq!(whole(CSV, &file).schema().field(1).name(), "city", "{shown}");
    }
    for (keys, file) in [
        ("skip: 2", format!("Cities, by id\n\n{plain}").as_bytes()),
        ("encoding: gbk", &encoding_rs::GBK.encode(plain).0),
        ("delimiter: ';', null_value: NA", "id;city\n1;北京\n2;a,\"b\"\n3;NA\n4;\n".as_bytes()),
        ("escape: '^'", plain.replace("\"\"b\"\"", "^\"b^\"").as_bytes()),
        ("columns: [id int, city]", plain.as_bytes()),
        ("columns: [id int, city]", with(";").split_once('\n').unwrap().1.as_bytes()),
        ("header: true, columns: [id int, city]", "CITY,x,id\n北京,,1\n\"a,\"\"b\"\"\",,2\n,,3\n\"\",,4".as_bytes()),
    ] {
        assert_eq!(read(&format!("{CSV}, {keys}"), file).expect(keys), clean, "{keys}");
    }
    assert_eq!(read(CSV, "Sales,,\nExported:,today,\n,,\na,b,c\n1,2,3\n").unwrap(), ["1|2|3"]);
}

#[test]
fn quotes_are_read_as_their_writer_meant_them() {
    assert_eq!(read(CSV, "n,s\n1,\"a \\\"big\\\" one, really\"\n").unwrap(), ["1|a \"big\" one, really"]);
    assert_eq!(read(CSV, "n,s\n1,\"C:\\dir\\\"\n2,\"a\\\\b\"\n").unwrap(), ["1|C:\\dir\\", "2|a\\\\b"]);
    assert_eq!(
        read(CSV, "n\ts\n1\t12\" single\n2\t\"Heroes\" live\n").unwrap(),
        ["1|12\" single", "2|\"Heroes\" live"]
    );
    assert_eq!(read("format: csv, quote: none", "n,s\n1,\"a\"\n").unwrap(), ["1|\"a\""]);
    let either = "n\ts\n1\t\"Heroes\n2\t12\"\n";
    assert_refused(CSV, either, &["/f", "`quote`"]);
    assert_eq!(read("format: csv, quote: '\"'", either).unwrap(), ["1|Heroes\n2\t12"]);
    assert_refused(CSV, "n,s\n1,\"Heroes\" live\n", &["/f, byte 4", "`quote: none`", "`escape`"]);
    for file in ["n,s\n1,\"a\n2,b\n", "n,s\n1,\"a\n2,b\n3,\"c\"\n"] {
        assert_refused("format: csv, bad_records: skip", file, &["/f, byte 4", "quote"]);
    }
}

#[test]
fn detection_changes_nothing_about_a_consistent_file() {
    for (file, rows) in [
        ("a;b,c\n1;2,3\n", &["1;2|3"][..]),
        ("k, v\n a , x \n", &[" a | x "]),
        ("note\na;b\nc;d\n", &["a;b", "c;d"]),
        ("n\n1\n\n2\n", &["1", "NULL", "2"]),
        ("a,b\n\"\",\"\"\n", &["|"]),
        ("country,2024,2025\nPeru,7,8\n", &["Peru|7|8"]),
        (",0,1\n0,5,6\n", &["0|5|6"]),
    ] {
        assert_eq!(read(CSV, file).expect(file), rows);
    }
    assert_eq!(read("format: csv, delimiter: ','", "a;b\n1;2\n").unwrap(), ["1;2"]);
    assert_eq!(read("format: csv, header: true", "1,2\n3,4\n").unwrap(), ["3|4"]);
    assert_eq!(read("format: csv, header: false", "a;1\nb;2\n").unwrap(), ["a|1", "b|2"]);
}

#[test]
fn what_is_ambiguous_names_the_key_that_settles_it() {
    assert_refused(CSV, "a;b|c\n1;2|3\n", &["/f", "`delimiter`"]);
    assert_refused(CSV, "name\nSmith, John\nDoe, Jane\n", &["/f, byte 5", "`skip`"]);
    assert_refused(CSV, "Cities,\nname,land\nOslo,Norway\n", &["/f, byte 0", "`skip`"]);
    for file in ["Sales, March\n\nname,n\nAnn,3\n", "name,,\nAnn,a,b\n", "Sales,,\nBy:,Bo,\n,,\nname,a,b\nAnn,c,d\n"] {
        assert_refused(CSV, file, &["looks like a title", "`skip: 0`"]);
    }
    assert_eq!(read("format: csv, skip: 0", "name,\nAnn,x\nBob,3\n").unwrap(), ["Ann|x", "Bob|3"]);
    for (columns, file) in [("l, h", "lo,hi\n1,2\n"), ("id, name, city", "id,city,fullname\nx,Rome,Bob\n")] {
        assert_refused(&format!("format: csv, columns: [{columns}]"), file, &["looks like a header", "`header`"]);
    }
    assert_refused(CSV, "ann,1990\nbob,1985\n", &["/f, byte 0", "\"ann,1990\"", "`header: false`"]);
    assert_refused(CSV, b"id,city\n1,\xB1\xB1\xBE\xA9\n", &["/f, byte 8", "`encoding`"]);
    assert_refused("", b"\xFF\xFEa\0", &["/f, byte 0", "`encoding: utf-16le`"]);
    assert_refused("format: csv, columns: [id int]", "1\nx\n", &["/f, byte 2", "\"x\"", "`columns`"]);
    assert_refused("format: csv, columns: [id int]", "1\n2147483648\n", &["/f, byte 2", "`columns`"]);
    assert_refused(CSV, "id,id\n", &["`id`", "`columns`"]);
    assert_refused("header: true", "", &["`header` needs `format: csv`"]);
    assert_refused("format: csv, quote: none, escape: x", "", &["`escape`"]);
}

/// Over a MiB of plain rows, so that the sample shows no quote, and then these values.
fn with_late_values(values: &[String]) -> (String, usize) {
    let plain = format!("n,s\n{}", format!("0,{}\n", "x".repeat(1021)).repeat(1100));
    let late = values.iter().map(|value| format!("1,\"{}\"\n2,plain\n", value.replace('"', "\"\"")));
    (plain.clone() + &late.collect::<String>(), plain.len())
}

/// The rows from `start` on, read as two ranges that meet at `edge`.
fn read_across(format: &Arc<InputFormat>, file: &Bytes, start: usize, edge: usize) -> Result<Vec<String>> {
    let scan = Scan::new(format.clone(), vec![0, 1], Filter::default())?;
    let mut batches = Vec::new();
    for range in [start as u64..edge as u64, edge as u64..file.len() as u64] {
        let source = Box::new(Memory { bytes: file.clone(), step: 1000 });
        let mut reader = block_on(scan.clone().open(source, &"/f".parse()?, range))?;
        while let Some(rows) = block_on(reader.next())? {
            batches.push(rows.batch);
        }
    }
    Ok(lines(&batches))
}

#[test]
fn a_late_line_break_in_quotes_is_read_wherever_the_file_is_split() {
    let values = ["top\r\n8,fake", "\n", "a\n\n\"b\",\nc\n", "3,x\n4,y\n", ",\n,", "\"\n\""].map(str::to_owned);
    let (file, start) = with_late_values(&values);
    let (format, file) = (infer_schema(CSV, "/f", file.as_bytes()).unwrap(), Bytes::from(file));
    let rows: Vec<String> = values.iter().flat_map(|value| [format!("1|{value}"), "2|plain".to_owned()]).collect();
    for edge in start + 1..file.len() {
        assert_eq!(read_across(&format, &file, start, edge).unwrap(), rows, "at {}", edge - start);
    }
}

#[test]
fn a_long_value_is_read_across_a_split_or_refused_but_never_taken_for_rows() {
    let (prose, rows) = ("some words\n".repeat(20_000), "3,like a row\n".repeat(20_000));
    let (file, start) = with_late_values(std::slice::from_ref(&prose));
    let format = infer_schema(CSV, "/f", file.as_bytes()).unwrap();
    assert_eq!(
        read_across(&format, &file.into(), start, start + 50).unwrap(),
        [format!("1|{prose}"), "2|plain".into()]
    );
    let (file, start) = with_late_values(&[rows]);
    assert_says(read_across(&format, &file.into(), start, start + 50), &["/f, byte", "`multiline: true`"]);
}
