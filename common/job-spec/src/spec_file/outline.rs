//! The position and key path of each value in a spec, for error messages and for edits to its text.

use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

pub(super) struct Node {
    pub(super) line: u64,
    /// Counted from 1.
    pub(super) column: u64,
    /// The keys that lead to it, such as `input.header`. A key belongs to itself.
    pub(super) key: String,
    pub(super) kind: Kind,
    /// Where a scalar is in the text, with its quotes.
    pub(super) bytes: Option<Range<usize>>,
}

impl Node {
    /// The value of a scalar that is not a key.
    pub(super) fn scalar(&self) -> Option<&str> {
        match &self.kind {
            Kind::Unquoted(value) | Kind::Quoted(value) => Some(value),
            Kind::Key | Kind::List | Kind::Map => None,
        }
    }
}

pub(super) enum Kind {
    Key,
    Unquoted(String),
    Quoted(String),
    List,
    Map,
}

/// A list or a map that has begun.
enum Open {
    List,
    BeforeKey,
    AfterKey(String),
}

/// The nodes in the order of the text, as far as that is valid YAML.
pub(super) fn nodes(text: &str) -> impl Iterator<Item = Node> {
    let mut open: Vec<Open> = Vec::new();
    Parser::new_from_str(text).map_while(Result::ok).filter_map(move |(event, span)| {
        let kind = match (event, open.last_mut()) {
            (Event::Scalar { value, .. }, Some(map @ Open::BeforeKey)) => {
                *map = Open::AfterKey(abbreviate(&value));
                Some(Kind::Key)
            }
            (Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. }, _) => {
                Some(Kind::Unquoted(value.into_owned()))
            }
            (Event::Scalar { value, .. }, _) => Some(Kind::Quoted(value.into_owned())),
            (Event::SequenceStart { .. }, _) => Some(Kind::List),
            (Event::MappingStart { .. }, _) => Some(Kind::Map),
            (Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _) => open.pop().and(None),
            (Event::Alias { .. }, _) => None,
            _ => return None,
        };
        let keys = open.iter().filter_map(|open| if let Open::AfterKey(key) = open { Some(&**key) } else { None });
        let key = keys.collect::<Vec<_>>().join(".");
        match (&kind, open.last_mut()) {
            (Some(Kind::List), _) => open.push(Open::List),
            (Some(Kind::Map), _) => open.push(Open::BeforeKey),
            (Some(Kind::Key), _) => {}
            (_, Some(map @ Open::AfterKey(_))) => *map = Open::BeforeKey,
            _ => {}
        }
        let (line, column) = (span.start.line() as u64, span.start.col() as u64 + 1);
        Some(Node { line, column, key, kind: kind?, bytes: span.byte_range() })
    })
}

/// The start of a text, on one line.
pub(super) fn abbreviate(text: &str) -> String {
    const SHOWN_CHARS: usize = 60;
    let start: String =
        text.trim_end_matches('\n').chars().take(SHOWN_CHARS).map(|c| if c == '\n' { ' ' } else { c }).collect();
    if text.chars().nth(SHOWN_CHARS).is_some() { start + "..." } else { start }
}
