//! Text and keyvalue, and what CSV shares with them.

use datafusion::arrow::array::StringViewArray;

use super::*;

/// The lines of `text` with their offsets, found without any splitting.
fn expected_lines(text: &str) -> Vec<String> {
    let mut rest = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut lines = Vec::new();
    while !rest.is_empty() {
        let (line, after) = rest.split_at(rest.find(['\r', '\n']).unwrap_or(rest.len()));
        lines.push(format!("{line}|{}", if lines.is_empty() { 0 } else { text.len() - rest.len() }));
        rest = after.strip_prefix("\r\n").or(after.get(1..)).unwrap_or_default();
    }
    lines
}

proptest! {
    #![proptest_config(seeded(400))]
    #[test]
    fn every_line_is_read_exactly_once(
        text in "\u{feff}?(([a-c é中🦀]{0,9}|x{40,700})(\n|\r\n|\r|\n\n)){0,12}[a-cé中]{0,5}",
        split in prop_oneof![1..20u64, 20..1200u64],
        step in 1..600u64,
    ) {
        let format = infer_schema("with: [_offset]", "/f", b"").unwrap();
        prop_assert_eq!(lines(&batches(&format, "/f", text.as_bytes(), split, step).unwrap()), expected_lines(&text));
    }

    #[test]
    fn csv_reads_back_what_it_wrote(
        rows in prop::collection::vec(prop::collection::vec(prop::option::of("[a,\"\r\n é]{0,6}"), 2), 1..6),
        step in 1..30u64,
    ) {
        let format = infer_schema("format: csv, columns: 'a text, b text'", "/f", b"").unwrap();
        let column = |index: usize| Arc::new(rows.iter().map(|row| row[index].clone()).collect::<StringViewArray>()) as _;
        let batch = RecordBatch::try_new(format.schema(), vec![column(0), column(1)]).unwrap();
        let file = write("format: csv", &batch).unwrap();
        let read = batches(&format, "/f", &file, u64::MAX, step).unwrap();
        prop_assert_eq!(concat_batches(&format.schema(), &read).unwrap(), batch);
    }
}

#[test]
fn a_key_ends_at_the_first_tab() {
    assert_eq!(read("format: keyvalue", "a\tb\tc\nsolo\n\tv").unwrap(), ["a|b\tc", "solo|", "|v"]);
    assert_eq!(read("format: keyvalue, columns: [k, n int], with: _file", "a\t07").unwrap(), ["a|7|f"]);
}

#[test]
fn skipping_drops_only_the_bad_records() {
    let file = b"1,a\nx,b\n3\n4,\xFF\n5,\"e\"e\n6,f\n";
    assert_eq!(read("format: csv, columns: [id int, name text], bad_records: skip", file).unwrap(), ["1|a", "6|f"]);
}

#[test]
fn output_never_shifts_a_column_or_runs_a_formula() {
    let row = |csv: &str| {
        let format = infer_schema("format: csv, columns: 'a text, n int, b text'", "/f", b"").unwrap();
        batches(&format, "/f", csv.as_bytes(), 99, 99).unwrap().remove(0)
    };
    assert_eq!(write("", &row("x,,\"y\tz\"")).unwrap(), "x\t\ty\tz\n");
    assert!(write("", &row("\"x\ty\",1,z")).unwrap_err().to_string().contains("`format: csv`"));
    assert!(write("", &row("x,1,\"y\nz\"")).is_err());
    assert_eq!(write("format: csv, header: true", &row("=1+1,-2,@")).unwrap(), "a,n,b\n=1+1,-2,@\n");
    assert_eq!(write("format: csv, excel: true", &row("=1+1,-2,@")).unwrap(), "\u{feff}'=1+1,-2,'@\n");
    assert_eq!(write("encoding: gbk", &row("北京,1,")).unwrap(), &b"\xB1\xB1\xBE\xA9\t1\t\n"[..]);
    assert!(write("encoding: latin1", &row("北京,1,")).unwrap_err().to_string().contains("`encoding`"));
}

#[test]
fn binary_passes_every_byte_through() {
    let file = b"\xFF\xFEa\t\x80\n\xB1\xB1\t1\n";
    for keys in ["encoding: binary", "encoding: binary, format: keyvalue"] {
        assert_eq!(write("", &whole(keys, file)).unwrap(), &file[..]);
    }
    let csv = b"id,name\n1,\"\xFF\"\"\"\n";
    assert_eq!(write("format: csv, header: true", &whole("encoding: binary, format: csv", csv)).unwrap(), &csv[..]);
    let typed = "encoding: binary, format: csv, columns: [id int, name text], bad_records: skip";
    assert_eq!(read(typed, b"01,a\n\xFF,b\n3,\xFF\n").unwrap(), ["1|a"]);
}

#[test]
fn a_wide_source_is_read_in_short_batches_and_a_wider_one_is_refused() {
    let header = |width: usize| (0..width).map(|n| format!("c{n}")).collect::<Vec<_>>().join(",");
    let format = infer_schema(&format!("format: jsonl, columns: '{}'", header(2000)), "/f", b"").unwrap();
    let scan = Scan::new(format, vec![0], Filter::default()).unwrap();
    let batches = scanned(&scan, "/f", "{}\n".repeat(1000).as_bytes(), WHOLE, WHOLE).unwrap();
    assert_eq!(batches.iter().map(RecordBatch::num_rows).collect::<Vec<_>>(), [524, 476]);
    assert_refused("format: csv", header(10_001), &["/f, byte 0", "at most 10000 columns"]);
}

#[test]
fn a_batch_of_long_lines_is_small_however_much_arrives_at_once() {
    let file = format!("{}\n", "x".repeat(1023)).repeat(600);
    let format = infer_schema("format: text", "/f", file.as_bytes()).unwrap();
    let batches = batches(&format, "/f", file.as_bytes(), WHOLE, WHOLE).unwrap();
    assert_eq!(batches.iter().map(RecordBatch::num_rows).collect::<Vec<_>>(), [256, 256, 88]);
}
