//! JSON Lines.

use super::*;

const JSONL: &str = "format: jsonl";

#[test]
fn keys_become_columns_in_any_order_and_missing_ones_are_null() {
    let file = "\u{feff}{\"id\":1,\"city\":\"\\u5317\\u4eac\"}\r\n\r\n { \"city\" : \"a\\\"b\", \"id\" : 2, \"ok\": true}\n{\"id\":null}";
    assert_eq!(read(JSONL, file).unwrap(), ["1|北京|NULL", "2|a\"b|true", "NULL|NULL|NULL"]);
    assert_eq!(read("format: jsonl, columns: [ok, id text, gone date]", file).unwrap()[1], "true|2|NULL");
}

#[test]
fn every_value_comes_out_as_it_went_in() {
    let file = concat!(
        r#"{"zip":"007","n":"42","price":1.50,"big":123456789012345678901234567890,"user":{"a":[1, 2.0]},"s":"{}"}"#,
        "\n",
        r#"{"zip":"é\n","n":null,"price":10.25,"big":-1,"user":"nobody","s":""}"#,
        "\n",
    );
    assert_eq!(write(JSONL, &whole(JSONL, file)).unwrap(), file);
}

#[test]
fn whole_numbers_and_fractions_share_a_column_unless_one_would_be_rounded() {
    let format = infer_schema(JSONL, "/f", b"{\"a\":10,\"b\":9007199254740993}\n{\"a\":2.5e-1,\"b\":0.5}").unwrap();
    assert_eq!(types(&format), ["Float64", "Utf8View"]);
    let later = |file: &str| batches(&format, "/f", file.as_bytes(), WHOLE, WHOLE).map(|batches| lines(&batches));
    assert_eq!(later("{\"a\":1200}").unwrap(), ["1200.0|NULL"]);
    for file in ["{\"a\":9007199254740993}", "{\"a\":\"1\"}", "{\"a\":1e999}", "{\"c\":1}"] {
        assert_says(later(file), &["/f, byte 0", "`columns`"]);
    }
}

#[test]
fn strings_are_typed_only_as_times_and_as_the_doubles_that_json_lacks() {
    let file = concat!(
        r#"{"t":"2025-03-01T08:00:00.000+05:00","d":"2025-03-01","f":"NaN","n":"9","p":"n/a"}"#,
        "\n",
        r#"{"t":"2025-03-01T07:00:00Z","d":"","f":1e-05,"n":"10","p":3}"#,
    );
    assert_eq!(
        read("format: jsonl, null_value: n/a", file).unwrap(),
        ["2025-03-01T03:00:00Z|2025-03-01|NaN|9|NULL", "2025-03-01T07:00:00Z|NULL|0.00001|10|3"]
    );
    let format = infer_schema(JSONL, "/f", file.as_bytes()).unwrap();
    assert_eq!(format.untyped().map(|(_, name, _)| name).collect::<Vec<_>>(), ["n", "p"]);
}

#[test]
fn the_bare_nan_and_infinity_of_python_are_doubles() {
    let file = concat!(r#"{"x": NaN, "s": "a \" NaN"}"#, "\n", r#"{"x": -Infinity}"#, "\n", r#"{"x": 1.5}"#);
    assert_eq!(read(JSONL, file).unwrap(), ["NaN|a \" NaN", "-inf|NULL", "1.5|NULL"]);
}

#[test]
fn a_key_that_only_the_last_records_have_is_a_column() {
    let file = format!("{}{{\"b\":2}}\n", format!("{{\"a\":\"{}\"}}\n", "x".repeat(2000)).repeat(1200));
    assert_eq!(lines(&[whole(JSONL, file).slice(1200, 1)]), ["NULL|2"]);
}

#[test]
fn what_is_not_one_object_on_each_line_is_a_bad_record() {
    for line in ["[{\"a\":1}]", "{", "{\"a\":1} {\"a\":2}", "{\"a\":1},", "{'a':1}"] {
        let file = format!("{{\"a\":0}}\n{line}\n{{\"a\":3}}");
        assert_refused(JSONL, &file, &["/f, byte 8", "one whole JSON object"]);
        assert_eq!(read("format: jsonl, bad_records: skip", &file).unwrap(), ["0", "3"], "{line}");
    }
    assert_refused(JSONL, "{\"a\":1,\"a\":2}", &["\"a\" is there twice"]);
    assert_refused(JSONL, "{\"a\":\"\\ud800\"}", &["/f, byte 0", "no character"]);
    assert_refused("format: jsonl, columns: [userid int]", "{\"userId\":1}", &["`userId`"]);
}

#[test]
fn sql_values_are_written_as_json_has_them() {
    let rows = query(
        "SELECT DATE '2026-01-31' AS \"a\"\"b\", [1, NULL] AS l, {x: 'y'} AS s, 'NaN'::double AS f, NULL AS n, 1 > 0 AS t",
    );
    let line = r#"{"a\"b":"2026-01-31","l":[1,null],"s":{"x":"y"},"f":"NaN","n":null,"t":true}"#;
    assert_eq!(write(JSONL, &rows).unwrap(), format!("{line}\n"));
    assert_says(write(JSONL, &whole("encoding: binary", b"\xFF")), &["not UTF-8"]);
}
