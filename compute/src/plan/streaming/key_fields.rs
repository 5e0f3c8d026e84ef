//! The `-k` options of Hadoop's `KeyFieldBasedPartitioner` and `KeyFieldBasedComparator`, and its plain hash of a key.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::error::{Result, fatal};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct KeyFields {
    separator: String,
    spans: Vec<Span>,
}

/// `-kF[.C][nr][,F[.C][nr]]`. Fields and bytes count from 1. In `to`, 0 stands for the last.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Span {
    from: (usize, usize),
    to: (usize, usize),
    numeric: bool,
    reverse: bool,
}

impl KeyFields {
    pub(super) fn parse(options: &str, separator: &str) -> Result<Self> {
        let mut spans = Vec::new();
        let mut letters = String::new();
        let mut words = options.split_whitespace();
        while let Some(word) = words.next() {
            let span = match word {
                "-n" | "-r" | "-nr" => {
                    letters += word;
                    continue;
                }
                "-k" => words.next(),
                _ => word.strip_prefix("-k"),
            };
            // Refuse a word such as `-rn`. Hadoop ignores it, and so silently sorts in the wrong order.
            let malformed = || fatal!("`{word}` in `{options}` is none of -n, -r, -nr and -kF[.C][nr][,F[.C][nr]]");
            spans.push(span.and_then(Span::parse).ok_or_else(malformed)?);
        }
        if spans.is_empty() && !letters.is_empty() {
            spans.extend(Span::parse("1"));
        }
        for span in spans.iter_mut().filter(|span| !span.numeric && !span.reverse) {
            (span.numeric, span.reverse) = (letters.contains('n'), letters.contains('r'));
        }
        Ok(Self { separator: separator.to_owned(), spans })
    }

    pub(super) fn hash(&self, key: &[u8]) -> i32 {
        let key = String::from_utf8_lossy(key);
        match self.spans[..] {
            [] => key.encode_utf16().fold(0, |hash, unit| mix(hash, unit.into())),
            _ => self.spans.iter().filter_map(|span| self.pick(span, key.as_bytes())).fold(0, hash_bytes),
        }
    }

    /// Appends bytes whose order is the order of the keys.
    pub(super) fn rank(&self, key: &[u8], rank: &mut Vec<u8>) {
        if self.spans.is_empty() {
            rank.extend(key);
        }
        for span in &self.spans {
            let start = rank.len();
            let picked = self.pick(span, key);
            rank.push(picked.is_some().into());
            match picked {
                Some(number) if span.numeric => rank_number(number, rank),
                Some(bytes) => rank_bytes(bytes, rank),
                None => {}
            }
            if span.reverse {
                invert(&mut rank[start..]);
            }
        }
    }

    fn pick<'k>(&self, Span { from, to, .. }: &Span, key: &'k [u8]) -> Option<&'k [u8]> {
        let start = Some(self.field(key, from.0)?.start.saturating_add(from.1 - 1)).filter(|&at| at < key.len())?;
        let end = match self.field(key, to.0) {
            Some(field) if to.1 == 0 => field.end,
            Some(field) => field.start.saturating_add(to.1),
            None => key.len(),
        };
        Some(&key[start..end.clamp(start, key.len())])
    }

    fn field(&self, key: &[u8], number: usize) -> Option<Range<usize>> {
        let end_from = |start| memchr::memmem::find(&key[start..], self.separator.as_bytes()).map(|at| start + at);
        let start =
            (0..number.checked_sub(1)?).try_fold(0, |start, _| Some(end_from(start)? + self.separator.len()))?;
        Some(start..end_from(start).unwrap_or(key.len()))
    }
}

impl Span {
    fn parse(text: &str) -> Option<Self> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^([0-9]+)(?:\.([0-9]+))?[nr]*(?:,([0-9]+)(?:\.([0-9]+))?[nr]*)?$").expect("it is valid")
        });
        let parts = FORM.captures(text)?;
        let number = |group, default| parts.get(group).map_or(Some(default), |digits| digits.as_str().parse().ok());
        let (from, to) = ((number(1, 1)?, number(2, 1)?), (number(3, 0)?, number(4, 0)?));
        (from.0 > 0 && from.1 > 0).then(|| Self { from, to, numeric: text.contains('n'), reverse: text.contains('r') })
    }
}

/// Hadoop's byte hash. For a `Text`, `start` is 1.
pub(super) fn hash_bytes(start: i32, bytes: &[u8]) -> i32 {
    bytes.iter().fold(start, |hash, byte| mix(hash, byte.cast_signed().into()))
}

fn mix(hash: i32, next: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(next)
}

/// Appends escaped bytes and a terminator, so that a prefix sorts before any longer text, whatever follows it.
fn rank_bytes(bytes: &[u8], rank: &mut Vec<u8>) {
    for &byte in bytes {
        rank.push(byte);
        rank.extend((byte == 0).then_some(1));
    }
    rank.extend([0, 0]);
}

/// Encodes a decimal of any length: its sign, the length of its whole part, then its digits. Any other byte ends the
/// number.
fn rank_number(text: &[u8], rank: &mut Vec<u8>) {
    let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (negative, text) = text.strip_prefix(b"-").map_or((false, text), |rest| (true, rest));
    let (whole, rest) = text.split_at(digits(text));
    let fraction = rest.strip_prefix(b".").map_or(&[][..], |rest| &rest[..digits(rest)]);
    let whole = &whole[whole.iter().position(|&digit| digit != b'0').unwrap_or(whole.len())..];
    let fraction = &fraction[..fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)];
    let negative = negative && !(whole.is_empty() && fraction.is_empty());
    rank.push((!negative).into());
    let start = rank.len();
    rank.extend((whole.len() as u32).to_be_bytes().iter().chain(whole).chain(fraction).chain(&[0]));
    if negative {
        invert(&mut rank[start..]);
    }
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(options: &str) -> KeyFields {
        KeyFields::parse(options, ".").unwrap()
    }

    fn rank(options: &str, key: &str) -> Vec<u8> {
        let mut rank = Vec::new();
        fields(options).rank(key.as_bytes(), &mut rank);
        rank
    }

    #[test]
    fn hashes_are_hadoops() {
        let keys = ["", "a", "hello world", "é", "中文"];
        assert_eq!(keys.map(|key| hash_bytes(1, key.as_bytes())), [1, 128, 1923188771, -1017, 16892895]);
        assert_eq!(keys.map(|key| fields("-k1,1").hash(key.as_bytes())), [0, 97, 1794106052, -1978, -870610786]);
        assert_eq!(fields("").hash("é".as_bytes()), 0xE9);
        assert_eq!(fields("-k2,2 -k9,9 -k1,1").hash(b"b.a.x"), 97 * 31 + 98);
    }

    #[test]
    fn a_span_takes_the_bytes_that_sort_would() {
        for (options, expected) in [
            ("-k2,2", Some("cde")),
            ("-k 2", Some("cde.f")),
            ("-k1,2", Some("ab.cde")),
            ("-k2,7", Some("cde.f")),
            ("-k2.2,2.2", Some("d")),
            ("-k1.2,2.0", Some("b.cde")),
            ("-k3,1", Some("")),
            ("-k4,4", None),
        ] {
            let fields = fields(options);
            assert_eq!(fields.pick(&fields.spans[0], b"ab.cde.f"), expected.map(str::as_bytes), "{options}");
        }
    }

    #[test]
    fn keys_rank_as_the_options_say() {
        for (options, ascending) in [
            ("", &["", "B", "a", "a\0", "ab", "é"][..]),
            ("-r", &["b", "ab", "a\0", "a", ""]),
            ("-n", &["-100", "-9.5", "-9.25", "-9", "0", "0.05", ".5", "2", "010", "99999999999999999999999"]),
            ("-k2,2nr -k1,1", &["a.10", "a.9", "b.9", "a.-1", "z"]),
            ("-r -k1,1 -k2,2n", &["b.9", "b.10", "a", "a.1"]),
        ] {
            let ranks: Vec<_> = ascending.iter().map(|key| rank(options, key)).collect();
            assert!(ranks.is_sorted_by(|a, b| a < b), "{options}");
        }
        for same in ["-0", "00.0", "x", "+5"] {
            assert_eq!(rank("-n", same), rank("-n", "0"), "{same}");
        }
        assert_eq!(rank("-k1,1", "a.x"), rank("-k1,1", "a.y"));
    }

    #[test]
    fn options_that_mean_nothing_are_refused() {
        for options in ["-k", "-k0", "-k1.0", "-k1,", "-k2x", "-rn", "k1,1"] {
            assert!(KeyFields::parse(options, "\t").is_err(), "{options}");
        }
    }
}
