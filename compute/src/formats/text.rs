//! Charsets, and decoded records: valid UTF-8, or raw bytes under `encoding: binary`.

use std::ops::Range;

use bytes::Bytes;
use encoding_rs::Encoding;

use crate::error::{Result, fatal};

/// The value of the `encoding` option.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Charset {
    Text(&'static Encoding),
    /// Raw bytes, which are neither validated nor converted. Their columns are `BinaryView`.
    Binary,
}

impl Charset {
    pub(super) fn named(label: Option<&str>) -> Result<Self> {
        match label.unwrap_or("utf-8") {
            "binary" => Ok(Self::Binary),
            label => Encoding::for_label_no_replacement(label.as_bytes()).map(Self::Text).ok_or_else(|| {
                fatal!("unknown `encoding` {label:?}; use a label such as utf-8, gbk or windows-1252, or `binary`")
            }),
        }
    }

    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Text(encoding) => encoding.name(),
            Self::Binary => "binary",
        }
    }

    /// The encoding, if it is UTF-16 or another in which line ends can only be found after decoding.
    pub(super) fn needs_transcoding(self) -> Option<&'static Encoding> {
        match self {
            Self::Text(encoding) if !encoding.is_ascii_compatible() => Some(encoding),
            _ => None,
        }
    }
}

/// Decoded records, with one span for each. The span is empty if the record could not be decoded.
pub(super) struct Text {
    pub(super) bytes: Bytes,
    pub(super) spans: Vec<Range<usize>>,
}

pub(super) fn undecodable(encoding: &'static Encoding) -> String {
    let name = encoding.name();
    format!("the text is not valid {name}; set `encoding` to the one that the file was saved in, or check `format`")
}
