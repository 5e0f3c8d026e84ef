//! Quotes bare `NaN` and `Infinity`, as Spark writes them. Python and DuckDB leave them bare, which is not valid JSON.

use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::{Captures, Regex};

use crate::formats::text::Text;

pub(in crate::formats) fn quote_non_finite(text: Text) -> Text {
    static STRING_OR_BARE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|(NaN|-?Infinity)"#).expect("it is a constant"));
    if [&b"NaN"[..], b"Infinity"].iter().all(|word| memmem::find(&text.bytes, word).is_none()) {
        return text;
    }
    let quoted =
        |found: &Captures| found.get(1).map_or_else(|| found[0].to_vec(), |_| [b"\"", &found[0], b"\""].concat());
    let mut bytes = Vec::with_capacity(text.bytes.len());
    let mut spans = Vec::with_capacity(text.spans.len());
    for span in &text.spans {
        let start = bytes.len();
        bytes.extend_from_slice(&STRING_OR_BARE.replace_all(&text.bytes[span.clone()], quoted));
        spans.push(start..bytes.len());
    }
    Text { bytes: bytes.into(), spans }
}
