//! Encodes and decodes rows without running a process.

use std::num::NonZeroUsize;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, ListArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, Int64Type, Schema};

use super::stdout_decoder::LineBuffer;
use super::*;
use crate::error::Result;

const CLOSED: StdoutDecoder = StdoutDecoder::Columns { open_ended: false };

fn pairs(separator: &str, key_fields: usize, padded: bool) -> StdoutDecoder {
    StdoutDecoder::Pairs { separator: separator.into(), key_fields: NonZeroUsize::new(key_fields).unwrap(), padded }
}

/// Decodes `lines` and prints them with `|` between the two columns. A NULL second column omits the `|`.
fn round_trip(stdout_decoder: &StdoutDecoder, second: DataType, lines: &[u8]) -> Result<String> {
    let schema = Schema::new(vec![Field::new("a", DataType::Utf8View, true), Field::new("b", second, true)]);
    let printed = StdinEncoder::Pairs("|".into()).encode(&stdout_decoder.decode(lines.to_vec(), &Arc::new(schema))?)?;
    Ok(String::from_utf8_lossy(&printed).into_owned())
}

#[test]
fn lines_are_cut_into_key_and_value_as_in_hadoop() {
    let text = |rule, lines: &str| round_trip(&rule, DataType::Utf8View, lines.as_bytes()).unwrap();
    assert_eq!(text(pairs("\t", 1, false), "k\tv\tw\nsolo\r\nk\t\r\rlast"), "k|v\tw\nsolo\nk|\n\nlast\n");
    assert_eq!(text(pairs("::", 2, true), "a::b::c::d\na::b\n\n"), "a::b|c::d\na::b|\n|\n");
}

#[test]
fn declared_columns_are_typed_and_a_line_that_does_not_fit_is_named() {
    assert_eq!(round_trip(&CLOSED, DataType::Int64, b"x\t07\n\t\n").unwrap(), "x|7\n\n");
    assert_eq!(
        round_trip(&StdoutDecoder::Columns { open_ended: true }, DataType::BinaryView, b"x\t\xE9\tz").unwrap(),
        "x|\u{fffd}\tz\n"
    );
    for (line, expected) in [
        (&b"x"[..], "its line \"x\" has 1 tab-separated fields, and `columns` has 2"),
        (b"x\t1\t2", "has 3 tab-separated fields"),
        (b"x\t1\nx\t1.5", "it wrote \"1.5\" as `b`, which `columns` declares as Int64"),
        (b"caf\xE9\t1", "as `a`, which is not valid UTF-8"),
    ] {
        let message = round_trip(&CLOSED, DataType::Int64, line).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_batch_never_ends_inside_a_line_or_its_crlf() {
    let line = "x".repeat(200_000);
    let mut buffer = LineBuffer::default();
    let mut add = |text: &str| {
        buffer.bytes.extend(text.as_bytes());
        buffer.take_lines().unwrap().map(|lines| String::from_utf8(lines).unwrap())
    };
    assert_eq!(add(&format!("{line}\r")), None);
    assert_eq!(add("\nnext"), Some(format!("{line}\r\n")));
    assert_eq!(add(&format!("{line}\r")), None);
    assert_eq!(add("more"), Some(format!("next{line}\r")));
    buffer.bytes.resize(65 << 20, b'x');
    assert!(buffer.take_lines().unwrap_err().to_string().contains("over 64 MiB"));
}

#[test]
fn a_value_that_would_shift_columns_or_rows_is_refused() {
    let encode = |first: &str, last: &str| {
        let text = |value| Arc::new(StringArray::from(vec![value])) as ArrayRef;
        let null = Arc::new(Int64Array::from(vec![None]));
        let list = Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(1), Some(2)])]));
        let columns = [("first", text(first)), ("null", null), ("list", list), ("last", text(last))];
        StdinEncoder::Columns.encode(&RecordBatch::try_from_iter(columns).unwrap()).map_err(|error| error.to_string())
    };
    assert_eq!(encode("a", "b\tc").unwrap(), b"a\t\t[1, 2]\tb\tc\n");
    for (first, last, column) in [("a\tb", "c", "`first`"), ("a\rb", "c", "`first`"), ("a", "b\nc", "`last`")] {
        assert!(encode(first, last).unwrap_err().contains(column));
    }
}

#[test]
fn a_log_keeps_its_end_and_says_what_it_left_out() {
    let mut log = StderrLog::default();
    (0..100_000).for_each(|number| log.push(format!("{number:07}").as_bytes()));
    let text = String::from_utf8(log.snapshot_if_changed().unwrap()).unwrap();
    assert!(text.starts_with("[537856 earlier bytes left out]\n0067232\n") && text.ends_with("\n0099999\n"));
    assert_eq!(log.snapshot_if_changed(), None);
}
