//! Error messages for an invalid spec, in the user's terms: the line, the key, and the cause.

use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{Error as YamlError, ExternalMessageSource, UserMessageFormatter};

use super::outline::{Kind, Node, abbreviate, nodes};
use crate::suggestion::suggestion;

const CURLY_QUOTES: [char; 8] = ['“', '”', '„', '‘', '’', '‚', '«', '»'];
const QUOTE_IT: &str = "put the value in quotes, or on lines of its own after `|`";

pub(super) fn describe(error: &YamlError, text: &str) -> String {
    if let Some(stray) = text.lines().zip(1..).find_map(|(line, number)| stray_character(line, number, error)) {
        return stray;
    }
    let Some(at) = error.location().filter(|at| at.line() > 0) else { return user_message(error) };
    let cause = match error.original_error() {
        YamlError::SerdeUnknownField { field, expected, .. } => unknown("key", field, expected),
        YamlError::SerdeUnknownVariant { variant, expected, .. } => unknown("value", variant, expected),
        YamlError::DuplicateMappingKey { key: Some(key), .. } => format!("the key `{}` is set twice", abbreviate(key)),
        YamlError::ExternalMessage { source, .. } if let ExternalMessageSource::Parser(syntax) = &**source => {
            let line = text.lines().nth(at.line() as usize - 1).unwrap_or_default();
            format!("{}: `{}`", syntax_hint(syntax.kind(), line).unwrap_or(&syntax.info()), abbreviate(line.trim()))
        }
        YamlError::Budget { .. } => "the spec nests or repeats too much".to_owned(),
        other => match node_at(text, (at.line(), at.column()), other) {
            Some(node) => wrong_value(other, &node),
            None => user_message(other),
        },
    };
    format!("line {}: {cause}", at.line())
}

fn unknown(what: &str, name: &str, valid: &[&str]) -> String {
    let name = abbreviate(name);
    match name.split_once([':', '=']).filter(|(key, _)| valid.contains(&key.trim())) {
        Some((key, value)) => format!("write `{name}` as `{}: {}`", key.trim(), value.trim()),
        None => format!("unknown {what} `{name}`{}", suggestion(&name, valid)),
    }
}

/// Finds the node that an error is about. serde locates a wrong value at its key. Any other error at a map's first key
/// is about the map, which starts there too.
fn node_at(text: &str, place: (u64, u64), error: &YamlError) -> Option<Node> {
    let is_the_key = |node: &Node| matches!(node.kind, Kind::Key) && (node.line, node.column) == place;
    if matches!(error, YamlError::SerdeInvalidType { .. } | YamlError::SerdeInvalidValue { .. })
        && let Some(value) = nodes(text).skip_while(|node| !is_the_key(node)).nth(1)
    {
        return Some(value);
    }
    let so_far = nodes(text).take_while(|node| (node.line, node.column) <= place);
    so_far
        .reduce(|earlier, node| if (earlier.line, earlier.column) == (node.line, node.column) { earlier } else { node })
}

fn wrong_value(error: &YamlError, Node { key, kind, .. }: &Node) -> String {
    let found = match kind {
        Kind::Unquoted(value) if value.is_empty() || value == "~" => "nothing".to_owned(),
        Kind::Unquoted(value) => format!("`{}`", abbreviate(value)),
        Kind::Quoted(value) => format!("the text \"{}\"", abbreviate(value)),
        Kind::List => "a list".to_owned(),
        Kind::Map => "keys and values; if it is text with `: ` or `{` in it, put it in quotes".to_owned(),
        Kind::Key => "that".to_owned(),
    };
    match expectation(error) {
        _ if key.is_empty() => format!("a spec is made of lines such as `input: /path`, not {found}"),
        Some(expected) => format!("`{key}` takes {expected}, not {found}"),
        None => format!("`{key}`: {}", user_message(error)),
    }
}

fn expectation(error: &YamlError) -> Option<&str> {
    let expected = match error {
        YamlError::InvalidBooleanStrict { .. } => "boolean",
        YamlError::NullIntoString { .. } | YamlError::TaggedScalarCannotDeserializeIntoString { .. } => "a string",
        YamlError::ExternallyTaggedEnumExpectedScalarOrMapping { .. } => "one word",
        YamlError::InvalidScalar { ty: expected, .. } | YamlError::Unexpected { expected, .. } => expected,
        YamlError::SerdeInvalidType { expected, .. } | YamlError::SerdeInvalidValue { expected, .. } => expected,
        _ => return None,
    };
    Some(match expected {
        "boolean" | "a boolean" => "`true` or `false`",
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number from 0 up",
        "floating point" | "f64" => "a number",
        "string scalar" => "a single value",
        "a string" => "text",
        "sequence start" | "a sequence" => "a list",
        _ if expected.starts_with("a nonzero") => "a whole number from 1 up",
        _ if expected.contains("mapping") || expected.starts_with("struct ") => "keys and values",
        _ => expected,
    })
}

fn user_message(error: &YamlError) -> String {
    serde_saphyr::MessageFormatter::format_message(&UserMessageFormatter, error.original_error()).replace('\n', " ")
}

fn syntax_hint(kind: &ErrorKind, line: &str) -> Option<&'static str> {
    use ErrorKind::*;
    Some(match kind {
        _ if line.trim_start_matches(' ').starts_with('\t') => "it is indented with a tab, and YAML takes only spaces",
        TabNotAllowed | TabInBlockIndentation | TabInIndentation | TabInPlainScalar => {
            "YAML takes no tab here, only spaces"
        }
        MappingValueNotAllowed | InvalidColonPlacement => {
            "a key is indented too far or follows a line with no `: `, or a value holds `: ` and so needs quotes"
        }
        SimpleKeyExpected | InvalidSimpleKey => "a key needs a colon and a space after it",
        ExpectedBlockMappingKey | ExpectedBlockSequenceEntry | InvalidIndentation => {
            "it is not indented as the lines above it are"
        }
        UnknownQuotedScalarEscape => "in double quotes a backslash starts an escape, so use single quotes",
        UnknownAnchor | MissingAnchorOrAliasName | UnexpectedCharacter { .. } => QUOTE_IT,
        InvalidTrailingSingleQuotedScalar | InvalidTrailingDoubleQuotedScalar => {
            "text goes on after the closing quote; write the value on lines of its own after `|`"
        }
        _ => return None,
    })
}

/// The name of a character that looks like a space, or like nothing, and that YAML takes for a letter.
fn invisible(c: char) -> Option<String> {
    let name = match c {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => "a no-break space",
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => "an invisible character",
        _ if c.is_whitespace() && !c.is_ascii() => "an unusual space",
        _ => return None,
    };
    Some(format!("{name} (U+{:04X})", u32::from(c)))
}

/// Reports an invisible character in a line's indentation or beside a key. YAML fails on that line or the next.
fn stray_character(line: &str, number: u64, error: &YamlError) -> Option<String> {
    let is_near = error.location().is_some_and(|at| at.line().abs_diff(number) <= 1);
    let (at, name) = line.char_indices().filter(|_| is_near).find_map(|(at, c)| {
        let before = line[..at].trim_end();
        let after = &line[at + c.len_utf8()..];
        let is_structural = before.is_empty() || before.ends_with([':', '-', ',', '{', '[']) || after.starts_with(':');
        Some((at, invisible(c).filter(|_| is_structural)?))
    })?;
    let place = match line[..at].trim() {
        "" => "at the start of the line".to_owned(),
        before => format!("after `{}`", abbreviate(before)),
    };
    Some(format!("line {number}: there is {name} {place}; retype it as a plain space, or remove it"))
}

/// Reports curly quotes or invisible characters pasted around a value, which YAML would silently make part of it.
pub(super) fn pasted_value(text: &str) -> Option<String> {
    nodes(text).find_map(|Node { line, key, kind, .. }| {
        let value = match &kind {
            Kind::Unquoted(value) => value,
            Kind::Key => key.rsplit('.').next()?,
            _ => return None,
        };
        let (first, last) = (value.chars().next()?, value.chars().next_back()?);
        if let Some(name) = invisible(first).or_else(|| invisible(last)) {
            return Some(format!(
                "line {line}: `{key}` has {name} beside it or its value; remove it, or quote the value"
            ));
        }
        let curly = "which YAML takes for part of it; type straight ones";
        CURLY_QUOTES
            .contains(&first)
            .then(|| format!("line {line}: `{key}` has curly quotes in {}, {curly}", abbreviate(value)))
    })
}
