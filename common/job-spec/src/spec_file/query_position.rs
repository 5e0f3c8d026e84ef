//! Finds the line of a spec that holds a position in one of its queries.

use serde::{Deserialize, Serialize};

use super::outline::{Kind, nodes};

/// A position in a query, as YAML has unfolded and unquoted it. Both numbers count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueryPosition {
    pub line: u64,
    pub column: u64,
}

impl QueryPosition {
    /// The line in the text of a spec. `step` names the query as errors do: `sql`, or `map, step 2`.
    ///
    /// Folding and escapes move characters about but keep the words in order, so this counts the occurrences of the
    /// word at the position.
    pub fn line_in_spec(self, text: &str, step: &str) -> Option<usize> {
        let (key, number) = step.split_once(", step ").unwrap_or((step, "1"));
        let mut steps = nodes(text).filter(|node| node.key == key && !matches!(node.kind, Kind::Key | Kind::List));
        let node = steps.nth(number.parse::<usize>().ok()?.checked_sub(1)?)?;
        let query = node.scalar()?;
        let offset = self.offset_in(query)?;
        let word = first_word(&query[offset..])?;
        let earlier = query[..offset].matches(word).count();
        let written = node.bytes.clone()?;
        let (found, _) = text.get(written.clone())?.match_indices(word).nth(earlier)?;
        Some(text[..written.start + found].matches('\n').count() + 1)
    }

    fn offset_in(self, query: &str) -> Option<usize> {
        let lines_before = query.split_inclusive('\n').take(self.line.checked_sub(1)? as usize);
        let start: usize = lines_before.map(str::len).sum();
        let (within, _) = query[start..].char_indices().nth(self.column.checked_sub(1)? as usize)?;
        Some(start + within)
    }
}

/// The name or number that `text` starts with, or else its first character.
fn first_word(text: &str) -> Option<&str> {
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    Some(&text[..end.max(text.chars().next()?.len_utf8())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_is_found_in_every_style_of_scalar() {
        for (text, step, (line, column), expected) in [
            ("input: /a\nsql: |\n  SELECT n,\n    é, n\n  FROM t", "sql", (2, 6), Some(4)),
            ("sql: >\n  SELECT n,\n  n\n  FROM t", "sql", (1, 11), Some(3)),
            ("sql: SELECT n,\n  n\n  FROM t", "sql", (1, 11), Some(2)),
            ("{\n\"sql\": \"SELECT x,\\n x\"\n}", "sql", (2, 2), Some(2)),
            ("map:\n- SELECT n\n- {run: cat}\n- SELECT n\nreduce: SELECT n", "map, step 3", (1, 8), Some(4)),
            ("map:\n- SELECT n\nreduce: SELECT n", "reduce", (1, 8), Some(3)),
            ("sql: SELECT n", "sql", (0, 0), None),
            ("sql: SELECT n", "sql", (7, 1), None),
        ] {
            assert_eq!(QueryPosition { line, column }.line_in_spec(text, step), expected, "{text}");
        }
    }
}
