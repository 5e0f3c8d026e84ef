//! `words`, which cuts text at runs of ASCII white space. The words point into the lines' own buffers.

#![expect(unsafe_code, reason = "Arrow would check the UTF-8 of each word, which costs more than finding it")]

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, ByteView, ListArray, StringViewArray};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::error::Result;

use crate::views::{INLINE_BYTES, view};

/// The bytes scanned at a time, one for each bit of a mask. Masks avoid a mispredicted branch at the end of each word.
const STRIDE: usize = 64;
/// An estimate, used only to size the first allocation.
const USUAL_WORD_BYTES: usize = 6;

pub(super) fn words(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let lines = arguments[0].as_string_view();
    let mut views = Vec::with_capacity(lines.lengths().map(|length| length as usize).sum::<usize>() / USUAL_WORD_BYTES);
    let mut counts = Vec::with_capacity(lines.len());
    for (line, &line_view) in lines.iter().zip(lines.views()) {
        let before = views.len();
        let line = line.unwrap_or_default().as_bytes();
        let line_view = ByteView::from(line_view);
        let (buffer, start) = match line.len() {
            ..=INLINE_BYTES => (line, 0),
            _ => (&lines.data_buffers()[line_view.buffer_index as usize][..], line_view.offset as usize),
        };
        find_words(buffer, start..start + line.len(), |word| views.push(view(buffer, line_view.buffer_index, word)));
        counts.push(views.len() - before);
    }
    // SAFETY: each word is part of a line, in that line's buffer or inline, and is cut from it beside ASCII bytes.
    let words = unsafe { StringViewArray::new_unchecked(views.into(), lines.data_buffers().to_vec().into(), None) };
    let field = Field::new_list_field(DataType::Utf8View, true);
    let offsets = OffsetBuffer::from_lengths(counts);
    Ok(Arc::new(ListArray::try_new(field.into(), offsets, Arc::new(words), lines.nulls().cloned())?))
}

fn find_words(buffer: &[u8], line: Range<usize>, mut found: impl FnMut(Range<usize>)) {
    let mut unfinished = None;
    for at in line.clone().step_by(STRIDE) {
        let inside = non_blanks(&buffer[at..]) & (u64::MAX >> STRIDE.saturating_sub(line.end - at));
        let follows_inside = inside << 1 | u64::from(unfinished.is_some());
        let mut starts = set_bits(inside & !follows_inside, at);
        for end in set_bits(!inside & follows_inside, at) {
            found(unfinished.take().or_else(|| starts.next()).unwrap_or(end)..end);
        }
        unfinished = unfinished.or_else(|| starts.next());
    }
    if let Some(start) = unfinished {
        found(start..line.end);
    }
}

/// A bit for each of the first bytes that is not white space. The compiler turns this into vector instructions.
fn non_blanks(bytes: &[u8]) -> u64 {
    /// Moves the lowest bit of each of eight bytes into the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut flags = bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [b' '; STRIDE];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    });
    for byte in &mut flags {
        *byte = u8::from((*byte != b' ') & ((byte.wrapping_sub(b'\t') > b'\r' - b'\t') | (*byte == b'\x0B')));
    }
    let eights = flags.as_chunks().0.iter().map(|&eight| u64::from_le_bytes(eight).wrapping_mul(GATHER) >> 56);
    eights.rev().fold(0, |mask, bits| mask << 8 | bits)
}

/// The positions of the set bits, lowest first, plus `base`.
fn set_bits(mut mask: u64, base: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (mask != 0).then(|| base + mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        place
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const LINE: &str = "(([a-zé中\u{a0}\u{b}\u{8}\u{e}]{0,16}|x{60,140})[ \t\r\n\u{c}]{0,2}){0,12}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn words_agree_with_the_standard_library(lines in prop::collection::vec(prop::option::of(LINE), 0..8)) {
            let cut = words(&[Arc::new(StringViewArray::from(lines.clone()))]).unwrap();
            cut.to_data().validate_full().unwrap();
            for (line, words) in lines.iter().zip(cut.as_list::<i32>().iter()) {
                let words = words.as_ref().map(|words| words.as_string_view().iter().flatten().collect::<Vec<_>>());
                prop_assert_eq!(words, line.as_ref().map(|line| line.split_ascii_whitespace().collect()));
            }
        }
    }
}
