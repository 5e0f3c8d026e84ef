//! Hadoop's glob syntax. Brace groups may span levels, so they are expanded first; the result is matched name by name.

use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::Chars;

use dfs_types::{Error, Result};

/// The limit on a glob's size after its groups are expanded.
const MAX_TOKENS: usize = 1_000_000;
const MAX_NESTING: usize = 32;

/// One alternative of a glob, free of groups.
pub(super) struct PathPattern {
    pub(super) absolute: bool,
    pub(super) names: Vec<NamePattern>,
}

#[derive(Clone)]
pub(super) struct NamePattern(Vec<Token>);

#[derive(Clone, PartialEq)]
enum Token {
    Char(char),
    /// `?` is the negated empty set.
    Set {
        negated: bool,
        ranges: Vec<RangeInclusive<char>>,
    },
    Star,
}

type Alternatives = Vec<Vec<Token>>;
type Parsed<T> = Result<T, &'static str>;

pub(super) fn parse(glob: &str) -> Result<Vec<PathPattern>> {
    let invalid = |reason: &str| Error::InvalidPath { path: glob.to_owned(), reason: reason.to_owned() };
    let path = match glob.strip_prefix("hdfs://") {
        Some(rest) => rest.find('/').map_or("/", |slash| &rest[slash..]),
        None if glob.is_empty() => return Err(invalid("a path cannot be empty")),
        None => glob,
    };
    let alternatives = sequence(&mut path.chars().peekable(), 0).map_err(invalid)?;
    Ok(alternatives.iter().filter(|tokens| !tokens.is_empty()).map(|tokens| split_into_names(tokens)).collect())
}

fn split_into_names(tokens: &[Token]) -> PathPattern {
    let slash = Token::Char('/');
    let names = tokens.split(|token| *token == slash).filter(|name| !name.is_empty());
    PathPattern { absolute: tokens[0] == slash, names: names.map(|name| NamePattern(name.to_vec())).collect() }
}

/// Reads to the end of the glob or, inside a group, to the end of one of its choices.
fn sequence(chars: &mut Peekable<Chars>, nesting: usize) -> Parsed<Alternatives> {
    let mut alternatives = vec![Vec::new()];
    while let Some(c) = chars.next_if(|c| nesting == 0 || !matches!(c, ',' | '}')) {
        let token = match c {
            '{' => {
                alternatives = product(&alternatives, &group(chars, nesting + 1)?)?;
                continue;
            }
            '[' => set(chars)?,
            '?' => Token::Set { negated: true, ranges: Vec::new() },
            '*' => Token::Star,
            _ => Token::Char(unescape(c, chars)?),
        };
        check_size(alternatives.len() * (alternatives[0].len() + 1))?;
        alternatives.iter_mut().for_each(|tokens| tokens.push(token.clone()));
    }
    Ok(alternatives)
}

fn group(chars: &mut Peekable<Chars>, nesting: usize) -> Parsed<Alternatives> {
    if nesting > MAX_NESTING {
        return Err("its groups are nested too deeply");
    }
    let mut choices = Vec::new();
    loop {
        choices.extend(sequence(chars, nesting)?);
        check_size(size(&choices))?;
        if chars.next().ok_or("a `{` is never closed")? == '}' {
            return Ok(choices);
        }
    }
}

fn product(heads: &Alternatives, tails: &Alternatives) -> Parsed<Alternatives> {
    check_size(size(heads).saturating_mul(tails.len()).saturating_add(size(tails).saturating_mul(heads.len())))?;
    Ok(heads.iter().flat_map(|head| tails.iter().map(|tail| [&head[..], tail].concat())).collect())
}

fn size(alternatives: &Alternatives) -> usize {
    alternatives.iter().map(|tokens| tokens.len() + 1).sum()
}

fn check_size(tokens: usize) -> Parsed<()> {
    if tokens > MAX_TOKENS { Err("its groups spell out too many paths") } else { Ok(()) }
}

fn set(chars: &mut Peekable<Chars>) -> Parsed<Token> {
    let negated = chars.next_if(|c| matches!(c, '^' | '!')).is_some();
    let member = |chars: &mut Peekable<Chars>| match chars.next().ok_or("a `[` is never closed")? {
        '[' => Err("a set cannot hold a bare `[`"),
        c => unescape(c, chars),
    };
    let mut ranges = Vec::new();
    // A `]` that comes first is a member, and so is a `-` that comes last.
    while ranges.is_empty() || chars.next_if_eq(&']').is_none() {
        let low = member(chars)?;
        let is_range = chars.clone().nth(1) != Some(']') && chars.next_if_eq(&'-').is_some();
        let high = if is_range { member(chars)? } else { low };
        if high < low {
            return Err("a range in a set runs backwards");
        }
        ranges.push(low..=high);
    }
    Ok(Token::Set { negated, ranges })
}

fn unescape(c: char, chars: &mut Peekable<Chars>) -> Parsed<char> {
    if c == '\\' { chars.next().ok_or("it ends with a `\\`") } else { Ok(c) }
}

impl NamePattern {
    /// The one name that this matches, if it has no wildcard.
    pub(super) fn literal(&self) -> Option<String> {
        self.0.iter().map(|token| if let Token::Char(c) = token { Some(*c) } else { None }).collect()
    }

    /// Whether this is `**`.
    pub(super) fn is_two_stars(&self) -> bool {
        self.0 == [Token::Star, Token::Star]
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        let mut tokens = self.0.iter();
        let mut rest = name.chars();
        // On a mismatch only the latest star need take one more character, which keeps the worst case quadratic.
        let mut after_star = None;
        loop {
            let matched = match tokens.next() {
                Some(Token::Star) => {
                    after_star = Some((tokens.clone(), rest.clone()));
                    true
                }
                Some(Token::Char(expected)) => rest.next() == Some(*expected),
                Some(Token::Set { negated, ranges }) => {
                    rest.next().is_some_and(|c| ranges.iter().any(|range| range.contains(&c)) != *negated)
                }
                None if rest.as_str().is_empty() => return true,
                None => false,
            };
            if !matched {
                let Some((star_tokens, star_rest)) = &mut after_star else { return false };
                if star_rest.next().is_none() {
                    return false;
                }
                (tokens, rest) = (star_tokens.clone(), star_rest.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(glob: &str, path: &str) -> bool {
        let names: Vec<_> = path.split('/').collect();
        parse(glob).unwrap().iter().any(|pattern| {
            pattern.names.len() == names.len() && pattern.names.iter().zip(&names).all(|(p, name)| p.matches(name))
        })
    }

    #[test]
    fn globs_match_as_hadoops_do() {
        for (glob, hits, misses) in [
            ("*", &[".hidden", "a"][..], &["a/b"][..]),
            ("**.csv", &[".csv", "a.csv.csv"], &["d/a.csv", "a.CSV", "a.csv2"]),
            ("?表", &["报表"], &["表", "报报表"]),
            ("[a-cx]", &["b", "x"], &["d", "-"]),
            ("[^a][!b]", &["ba"], &["aa", "bb"]),
            ("[]a-]", &["]", "a", "-"], &["b"]),
            ("{a,b{1,2*},c/d}.t", &["a.t", "b1.t", "b22.t", "c/d.t"], &["b.t", "c.t"]),
            ("x{,y}", &["x", "xy"], &["y"]),
            ("a,b}", &["a,b}"], &["a"]),
            (r"\*\{\\", &[r"*{\"], &[r"a{\"]),
            ("hdfs://[::1]:8020/t/*", &["t/a"], &["t"]),
            (&"*a".repeat(50), &[&"a".repeat(255)], &[&format!("{}b", "a".repeat(254))]),
        ] {
            hits.iter().for_each(|path| assert!(matches(glob, path), "{glob} should match {path}"));
            misses.iter().for_each(|path| assert!(!matches(glob, path), "{glob} should not match {path}"));
        }
    }

    #[test]
    fn broken_and_explosive_globs_are_refused() {
        for glob in ["", "[a", "[]", "{a,b", "[a[b]", "[z-a]", "a\\", &"{a,b}".repeat(40), &"{".repeat(100_000)] {
            assert!(matches!(parse(glob), Err(Error::InvalidPath { .. })), "{glob}");
        }
    }
}
