//! Text columns that point into a buffer rather than copy from it, made without checking each value a second time.

#![expect(unsafe_code, reason = "Arrow would check the UTF-8 of each value, which costs more than finding it")]

use std::cell::OnceCell;
use std::ops::Range;

use bytes::Bytes;
use datafusion::arrow::array::{BinaryViewArray, NullBufferBuilder, StringViewArray, make_view};
use datafusion::arrow::buffer::Buffer;
use encoding_rs::Encoding;

use crate::error::Result;

/// A value up to this long is stored inline in its view.
pub(crate) const INLINE_BYTES: usize = 12;

/// The view of a span of buffer `index`. An inline view is built without branching on its length, which is hard to
/// predict.
#[inline]
pub(crate) fn view(buffer: &[u8], index: u32, span: Range<usize>) -> u128 {
    let length = span.end - span.start;
    match buffer[span.start..].first_chunk() {
        Some(&head) if length <= INLINE_BYTES => {
            (u128::from_le_bytes(head) << 32 | length as u128) & (u128::MAX >> (8 * (INLINE_BYTES - length)))
        }
        _ => make_view(&buffer[span.clone()], index, span.start as u32),
    }
}

/// A column whose values are spans of `bytes`, and NULL where there is no span.
pub(crate) fn binary_column(bytes: &Bytes, spans: impl Iterator<Item = Option<Range<usize>>>) -> BinaryViewArray {
    assert!(i32::try_from(bytes.len()).is_ok(), "a batch of records is far smaller than 2 GiB");
    let mut nulls = NullBufferBuilder::new(0);
    let mut longest = 0;
    let views = spans.map(|span| {
        nulls.append(span.is_some());
        let span = span.unwrap_or_default();
        longest = longest.max(bytes[span.clone()].len());
        view(bytes, 0, span)
    });
    let views: Vec<u128> = views.collect();
    // Short values alone must not keep all the records in memory.
    let buffers = (longest > INLINE_BYTES).then(|| Buffer::from(bytes.clone()));
    // SAFETY: every span lies in `bytes`, which is buffer 0 if any view refers to it, and has a bit in `nulls`.
    unsafe { BinaryViewArray::new_unchecked(views.into(), buffers.into_iter().collect(), nulls.finish()) }
}

/// A batch's records, whose UTF-8 is validated once however many columns are built from them.
pub(crate) struct Utf8Checked<'a> {
    pub(crate) bytes: &'a Bytes,
    is_text: OnceCell<bool>,
}

impl<'a> Utf8Checked<'a> {
    pub(crate) fn new(bytes: &'a Bytes) -> Self {
        Self { bytes, is_text: OnceCell::new() }
    }
}

/// As [`binary_column`], for text.
pub(crate) fn text_column(
    Utf8Checked { bytes, is_text }: &Utf8Checked,
    spans: impl Iterator<Item = Option<Range<usize>>>,
) -> Result<StringViewArray> {
    let is_boundary = |at: usize| bytes.get(at).is_none_or(|byte| byte & 0xC0 != 0x80);
    let mut is_text = *is_text.get_or_init(|| Encoding::utf8_valid_up_to(bytes) == bytes.len());
    let check = |span: &Option<Range<usize>>| {
        is_text &= span.as_ref().is_none_or(|span| is_boundary(span.start) && is_boundary(span.end));
    };
    let column = binary_column(bytes, spans.inspect(check));
    // SAFETY: UTF-8 that is cut between characters is UTF-8.
    Ok(if is_text { unsafe { column.to_string_view_unchecked() } } else { column.to_string_view()? })
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::Array;

    use super::*;

    #[test]
    fn every_span_gives_its_text_or_an_error() {
        let text = "aé中 and then enough to need a buffer é";
        let bytes = Bytes::from_static(text.as_bytes());
        for span in (0..=text.len()).flat_map(|end| (0..end).map(move |start| start..end)) {
            let column = text_column(&Utf8Checked::new(&bytes), [None, Some(span.clone())].into_iter()).ok();
            column.iter().for_each(|column| column.to_data().validate_full().unwrap());
            let values = column.as_ref().map(|column| column.iter().collect::<Vec<_>>());
            assert_eq!(values, text.get(span).map(|value| vec![None, Some(value)]));
        }
    }
}
