//! A spec's bytes as text.

use dfs_job_spec::MAX_SPEC_BYTES;
use dfs_types::{Error, Result};

/// Reads UTF-8, or the UTF-16 that a byte order mark announces.
pub fn spec_text(bytes: &[u8]) -> Result<String> {
    let invalid = |reason| Err(Error::InvalidJob { reason });
    if bytes.len() > MAX_SPEC_BYTES {
        return invalid(format!("a spec holds at most {MAX_SPEC_BYTES} bytes"));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.lines().position(|line| line.contains('\0') || (is_malformed && line.contains('\u{fffd}'))) {
        Some(index) => invalid(format!("line {}: the text is not UTF-8; save the spec as UTF-8", index + 1)),
        None => Ok(text.into_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf_16_with_its_mark_is_read_and_other_encodings_are_named() {
        let utf_16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        assert_eq!(spec_text(&utf_16("\u{feff}name: é")).unwrap(), "name: é");
        assert!(spec_text(&utf_16("name: e")).unwrap_err().to_string().starts_with("line 1: the text is not UTF-8"));
        assert!(spec_text(b"input: /a\nname: \xE9").unwrap_err().to_string().starts_with("line 2: "));
    }
}
