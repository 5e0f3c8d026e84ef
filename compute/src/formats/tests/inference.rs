//! The types that values get, and the columns that get none.

use super::*;
use crate::type_names::type_name;

/// A file whose column `v` holds these values, which are set apart by spaces and slashes.
fn file(values: &str) -> String {
    format!("k;v\n{}", values.split(" / ").map(|value| format!("x;{value}\n")).collect::<String>())
}

#[track_caller]
fn typed(keys: &str, values: &str) -> String {
    let rows = whole(&format!("format: csv, {keys}"), file(values)).project(&[1]).unwrap();
    format!("{}: {}", type_name(rows.column(0).data_type()), lines(&[rows]).join(" / "))
}

/// Why `v` may not be compared, if it may not.
fn doubt(values: &str) -> Option<String> {
    match &infer_schema("format: csv", "/f", file(values).as_bytes()).unwrap().columns[1].untyped {
        Some(Untyped::Mixed { reason, .. }) => Some(reason.clone()),
        _ => None,
    }
}

#[test]
fn values_are_read_as_their_writers_meant_them() {
    for (values, read) in [
        (" 9 / 100  /  ", "bigint: 9 / 100 / NULL"),
        ("\"\" / \"7\"", "bigint: NULL / 7"),
        ("1e-05 / 0.5 / 1.0E10 / inf", "double: 0.00001 / 0.5 / 10000000000.0 / inf"),
        ("7 / 7.0 / 0.10000000000000001", "double: 7.0 / 7.0 / 0.1"),
        ("1.50 / -10.25", "decimal(38,2): 1.50 / -10.25"),
        ("89014103211118510721 / 1", "decimal(38,0): 89014103211118510721 / 1"),
        ("1,5 / 2,25", "double: 1.5 / 2.25"),
        ("1.234,50 / 7,00", "decimal(38,2): 1234.50 / 7.00"),
        ("1,234.5 / 12", "double: 1234.5 / 12.0"),
        ("True / FALSE", "boolean: true / false"),
        ("0001-01-01 / 9999-12-31", "date: 0001-01-01 / 9999-12-31"),
        ("12/31/2025 / 3/1/2026", "date: 2025-12-31 / 2026-03-01"),
        ("31.12.2025", "date: 2025-12-31"),
        ("1-Mar-2026 / 31-Dec-2025", "date: 2026-03-01 / 2025-12-31"),
        ("2025-03-01 08:00:00 / 9999-12-31", "timestamp: 2025-03-01T08:00:00 / 9999-12-31T00:00:00"),
        ("12/31/2025 1:05 PM", "timestamp: 2025-12-31T13:05:00"),
        ("2025-03-01T08:00+05:00 / 2025-03-01 07:00:00-03", "timestamptz: 2025-03-01T03:00:00Z / 2025-03-01T10:00:00Z"),
        ("2025-03-01 08:00:00.123456789", "timestamp(9): 2025-03-01T08:00:00.123456789"),
    ] {
        assert_eq!(typed("", values), read);
    }
}

#[test]
fn a_key_wins() {
    for (keys, values, read) in [
        ("decimal: ','", "1,234 / 1.234", "double: 1.234 / 1234.0"),
        ("decimal: '.'", "1,234 / 12", "bigint: 1234 / 12"),
        ("decimal: '.'", "1,5", "text: 1,5"),
        ("date_format: '%d/%m/%Y'", "3/1/2026", "date: 2026-01-03"),
        ("date_format: M/d/yy", "3/1/26", "date: 2026-03-01"),
        ("date_format: yyyyMMdd", "20260301", "date: 2026-03-01"),
        ("date_format: 'dd.MM.yyyy HH.mm'", "01.03.2026 08.30", "timestamp: 2026-03-01T08:30:00"),
        ("date_format: '%d/%m/%Y'", "12/31/2025", "text: 12/31/2025"),
        ("null_value: \\N", "\\N /  / 9 / 10", "bigint: NULL / NULL / 9 / 10"),
        ("null_value: [n/a, '-']", "9 /  n/a / -", "bigint: 9 / NULL / NULL"),
        ("null_value: -999", "9 / -999", "bigint: 9 / NULL"),
        ("columns: [k, v text]", " 9 / True", "text:  9 / True"),
        ("columns: [k, v double]", " 1,5 / 007", "double: 1.5 / 7.0"),
        ("columns: [k, v date]", "31.12.2025 / 1.3.2026", "date: 2025-12-31 / 2026-03-01"),
    ] {
        assert_eq!(typed(keys, values), read, "{keys}");
    }
    assert_refused("format: csv, columns: [k, v date]", file("3/1/2026"), &["`v`", "3/1/2026", "`date_format`"]);
    assert_refused("format: csv, date_format: '%d/%m'", "", &["`date_format`"]);
}

#[test]
fn what_no_type_would_leave_unchanged_stays_text_and_says_why() {
    for (values, words) in [
        ("9 / 100 / n/a / 25", &["\"n/a\" (/f, byte 14)", "`null_value`"][..]),
        ("1.5 / #DIV/0! / #DIV/0!", &["#DIV/0!"]),
        ("9 / 10 / ask Ann", &["ask Ann"]),
        ("042 / 7", &["\"042\""]),
        ("1.10 / 1.1", &["\"1.1\""]),
        ("9007199254740993 / 0.5", &["\"0.5\""]),
        ("1e3 / 7", &["\"1e3\""]),
        ("$9 / $10", &["\"$9\""]),
        ("12 / 1,234", &["\"1,234\"", "`decimal`"]),
        ("1.234 / 12", &["\"1.234\"", "`decimal`"]),
        ("9 / 2.500", &["\"2.500\"", "`decimal`"]),
        ("9 / 2 500", &["\"2 500\"", "`decimal`"]),
        ("3/1/2026 / 4/2/2026", &["\"3/1/2026\"", "`date_format`"]),
        ("31/12/25", &["`date_format`"]),
        ("2025-03-01 08:00 / 2025-03-01 08:00Z", &["holds dates"]),
        ("08:00+05:00 / 07:00-03:00", &["holds dates"]),
        ("Wednesday, December 31, 2025 / Thu, 1 Jan 2026", &["holds dates"]),
        ("Mar 2025 / Jan 2026", &["holds dates"]),
        ("12/2025 / 01/2026", &["holds dates"]),
        ("12/31/2025 8:00:00 AM EST", &["holds dates"]),
        ("9:30:00 / 100:15:00", &["holds dates"]),
        ("9,50 kr / 100,00 kr", &["holds numbers"]),
        ("9,00,000 / 12,00,000", &["holds numbers"]),
        ("9:05 / 10:00", &["holds dates"]),
    ] {
        assert_eq!(typed("", values), format!("text: {values}"));
        assert_says(doubt(values).map_or(Ok(values), |reason| Err(fatal!("{reason}"))), words);
    }
    for values in [
        "Alien / 1984 / Brazil",
        "00501 / 10001",
        "08:30 / 17:00",
        "10.0.0.1 / 10.0.0.10",
        "2025-09 / 2025-10",
        "12 Elm / Mars 3",
        "n/a",
    ] {
        assert_eq!((typed("", values), doubt(values)), (format!("text: {values}"), None));
    }
    let lists = infer_schema("format: csv", "/f", b"k,v\nx,\"1,5\"\n").unwrap();
    assert!(matches!(&lists.columns[1].untyped, Some(Untyped::Mixed { reason, .. }) if reason.contains("`decimal`")));
}

#[test]
fn a_later_value_that_its_type_would_change_is_a_bad_record() {
    for (first, later) in [
        ("7", "007"),
        ("7", "7.5"),
        ("7", "1,234"),
        ("1.50", "1.555"),
        ("0.5", "9007199254740993"),
        ("2025-03-01", "2025-03-01 08:00"),
        ("2025-03-01 08:00", "2025-03-01 08:00Z"),
        ("2025-03-01 08:00", "2025-03-01 08:00:00.0000001"),
        ("12/31/2025", "31/12/2025"),
    ] {
        let format = infer_schema("format: csv", "/f", file(first).as_bytes()).unwrap();
        assert_says(
            batches(&format, "/f", file(later).as_bytes(), WHOLE, WHOLE),
            &[later, "`v`", "/f, byte 4", "`columns`"],
        );
    }
}
